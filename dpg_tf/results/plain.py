"""Reads a table as a program wrote it, several times as fast as one that people have saved."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

_ROWS_AT_ONCE = 2**16
_LONGEST_HEADER = 100_000


class NotPlainError(Exception):
    """The table needs `data.table_file`, which reads more forms and explains faults."""


def plain_header(path: Path) -> list[str]:
    """Parquet's names, or the cells of a CSV file's first line; empty for any other file."""
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".parquet":
                return pq.read_schema(file).names
            line = file.readline(_LONGEST_HEADER).decode("utf-8-sig").rstrip("\r\n")
    except pa.ArrowException, OSError, UnicodeError:
        return []
    is_plain = path.suffix.lower() == ".csv" and "\r" not in line
    return [cell.strip('"') for cell in line.split(",")] if is_plain else []


def plain_chunks(
    path: Path, header: Sequence[str], types: Mapping[int, pa.DataType]
) -> Iterator[pd.DataFrame]:
    """The columns at the places that `types` names. Rows have the numbers that `open_table` gives.

    Raises:
        NotPlainError: At the first chunk with an empty or ragged row, or a cell of another type.
    """
    is_parquet = path.suffix.lower() == ".parquet"
    schema = pa.schema((str(place), kind) for place, kind in types.items())
    start = 1 if is_parquet else 2
    try:
        with path.open("rb") as file:
            if is_parquet:
                names = [header[place] for place in types]
                batches = pq.ParquetFile(file, pre_buffer=False).iter_batches(columns=names)
            else:
                batches = pyarrow.csv.open_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        skip_rows=1, column_names=list(map(str, range(len(header))))
                    ),
                    pyarrow.csv.ParseOptions(ignore_empty_lines=False),
                    pyarrow.csv.ConvertOptions(column_types=schema, include_columns=schema.names),
                )
            for table in _gathered(batches):
                table = table.rename_columns(schema.names).cast(schema)
                if any(pa.types.is_integer(c.type) and c.null_count for c in table.columns):
                    raise NotPlainError
                rows = range(start, start := start + len(table))
                yield table.to_pandas().set_axis(rows).set_axis(list(types), axis=1)
    except pa.ArrowException, OSError, UnicodeError:
        raise NotPlainError from None


def _gathered(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        held.append(batch)
        if (rows := rows + len(batch)) >= _ROWS_AT_ONCE:
            yield pa.Table.from_batches(held)
            held, rows = [], 0
    if rows:
        yield pa.Table.from_batches(held)
