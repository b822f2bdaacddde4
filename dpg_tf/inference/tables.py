"""Writes prediction tables row by row, so that memory does not grow with the video."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dpg_tf.inference.columns import SOURCE, WHOLE_NUMBERS, Row

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("csv", "parquet")

_TEXT = (SOURCE, "subject", "video")


def write_rows(path: Path, names: Sequence[str], rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(names)
        writer.writerows(rows)


def join_rows(path: Path, names: Sequence[str], parts: dict[str, Path]) -> None:
    """One CSV of the CSVs of several sources, by name, with the `source` column added."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow([*names, SOURCE])
        for name, part in parts.items():
            ending = io.StringIO()
            csv.writer(ending, lineterminator="\n").writerow(["", name])
            with part.open(encoding="utf-8") as lines:
                next(lines)
                file.writelines(line[:-1] + ending.getvalue() for line in lines)


def read_intensities(rows: Path) -> "pd.DataFrame":
    """A CSV table without its optional columns, which can be ten times the rest."""
    import pandas as pd

    keys = ("frame", "face_id", "timestamp", "success", SOURCE)
    return pd.read_csv(rows, usecols=lambda name: name in keys or name.endswith("_r"))


def to_parquet(rows: Path, path: Path) -> None:
    """Copies a CSV table, a block at a time."""
    import pyarrow.csv
    import pyarrow.parquet

    with rows.open(encoding="utf-8") as file:
        names = next(csv.reader(file))
    types = {
        name: "string" if name in _TEXT else "int64" if name in WHOLE_NUMBERS else "float64"
        for name in names
    }
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
    converting = pyarrow.csv.ConvertOptions(column_types=types)
    with (
        pyarrow.csv.open_csv(rows, parse_options=parsing, convert_options=converting) as blocks,
        pyarrow.parquet.ParquetWriter(path, blocks.schema) as writer,
    ):
        for block in blocks:
            writer.write_batch(block)
