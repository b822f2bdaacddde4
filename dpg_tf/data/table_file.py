"""The one reader of users' tables: delimited text, Excel workbooks and Parquet."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from dpg_tf.data.cells import data_rows, note_stray_cells
from dpg_tf.data.delimited import CHUNK_CELLS, HEAD_LINES, DelimitedText
from dpg_tf.data.header import Vocabulary
from dpg_tf.errors import InputError
from dpg_tf.labels import Problems

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", *WORKBOOK_SUFFIXES)
MAX_BYTES = 20 * 10**9


class ParquetTable:
    """A header, and the rows in chunks, as `DelimitedText` gives them. Rows count from 1."""

    def __init__(self, path: Path, vocabulary: Vocabulary) -> None:
        self._path = path
        with self._open() as file:
            self.header: list[str] = file.schema_arrow.names
        self._text = vocabulary.text_places(self.header)

    def chunks(self) -> Iterator[pd.DataFrame]:
        with self._open() as file:
            start = 1
            for batch in file.iter_batches(CHUNK_CELLS // max(len(self.header), 1)):
                columns = {
                    place: (column.cast(pa.string()) if place in self._text else column).to_pandas()
                    for place, column in enumerate(batch.columns)
                }
                yield pd.DataFrame(columns).set_axis(range(start, start := start + len(batch)))

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with self._path.open("rb") as file:
                yield pq.ParquetFile(file)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{self._path}: cannot be read as Parquet: {error}") from None


def open_table(path: Path, vocabulary: Vocabulary) -> DelimitedText | ParquetTable:
    """A table's `header`, and its `chunks()`: rows by their numbers, and columns by position."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_BYTES // 10**9} GB.")
    if path.suffix.lower() == ".parquet":
        return ParquetTable(path, vocabulary)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        text = _worksheet_as_csv(path, vocabulary)
        return DelimitedText(path, vocabulary, opener=lambda _: io.StringIO(text))
    return DelimitedText(path, vocabulary)


def read_cells(path: Path, vocabulary: Vocabulary) -> pd.DataFrame:
    """A whole table without its empty rows, indexed by the rows' numbers.

    Known columns have their standard names, and others their own.
    """
    file, problems = open_table(path, vocabulary), Problems(path)
    names = [vocabulary.name_of(cell) or cell.strip() for cell in file.header]
    chunks = [data_rows(chunk, file.header) for chunk in file.chunks()]
    cells = pd.concat(chunks or [pd.DataFrame(columns=range(len(names)))])
    note_stray_cells(cells, file.header, problems)
    places = {name: place for place, name in enumerate(names) if name}
    twice = {name for place, name in enumerate(names) if name and places[name] != place}
    problems.add(*(f"has several columns named {name}; keep one" for name in sorted(twice)))
    problems.raise_any()
    return cells[list(places.values())].set_axis(list(places), axis=1)


def read_worksheets(path: Path) -> dict[str, list[list[Any]]]:
    """The rows of each worksheet, by its name."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            return {
                sheet.name: workbook.get_sheet_by_name(
                    sheet.name, load_merged_cells=False
                ).to_python(skip_empty_area=False)
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
            }
    except (CalamineError, OSError) as error:
        raise InputError(f"{path}: cannot be read as a workbook: {error}") from None


def _worksheet_as_csv(path: Path, vocabulary: Vocabulary) -> str:
    """The worksheet whose header names the most known columns. As text, it reads like its CSV."""
    sheets = read_worksheets(path)
    known = {
        name: max((vocabulary.count_known(map(str, row)) for row in rows[:HEAD_LINES]), default=0)
        for name, rows in sheets.items()
    }
    best = [name for name in sheets if 0 < known[name] == max(known.values())]
    if len(best) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, best))} each hold a table; "
            "join them in one sheet, or save one as a file of its own."
        )
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        map(as_text, row) for name in best for row in sheets[name]
    )
    return text.getvalue()


def as_text(cell: object) -> str:
    if isinstance(cell, float):  # as every number in a workbook is, so subject 7 would be "7.0"
        return str(cell).removesuffix(".0")
    return str(cell).replace("\n", " ")  # so that lines are numbered as the rows are
