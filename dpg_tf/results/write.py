"""Writes record batches as they come, so that memory does not grow with the video."""

import csv
from collections.abc import Iterable
from itertools import batched
from pathlib import Path

import numpy as np
import pyarrow as pa

from dpg_tf.results.schema import SOURCE

FORMATS = ("csv", "parquet")

_BATCHES_PER_ROW_GROUP = 256


def write_batches(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Write CSV to a .csv, or else Parquet. Until it is whole, the file has another suffix."""
    partial = path.with_suffix(".partial")
    write = _write_csv if path.suffix.lower() == ".csv" else _write_parquet
    write(partial, schema, batches)
    partial.replace(path)


def _write_csv(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Arrow's own writer gives 1.0 as 1, so that readers would take a column for integers."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(schema.names)
        for batch in batches:
            columns = map(_cells, schema.names, batch.columns, strict=True)
            writer.writerows(zip(*columns, strict=True))


def _cells(name: str, column: pa.Array) -> list[object]:
    if name == SOURCE or not pa.types.is_string(column.type):  # no source's name is a formula
        return column.to_pylist()
    from dpg_tf.data.table import as_cell_text  # imports pandas, which videos do not need

    return as_cell_text(column.to_pandas()).tolist()


def _write_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    import pyarrow.parquet as pq

    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for group in batched(batches, _BATCHES_PER_ROW_GROUP, strict=False):
            writer.write_table(pa.Table.from_batches(group, schema))


def with_source(batch: pa.RecordBatch, name: str) -> pa.RecordBatch:
    """The column is made from buffers, since `pa.repeat` imports pandas, slowly."""
    text = name.encode()
    starts = np.arange(len(batch) + 1, dtype=np.int32) * len(text)
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(text * len(batch))]
    return batch.append_column(SOURCE, pa.Array.from_buffers(pa.string(), len(batch), buffers))
