"""A table's columns as typed groups, and its rows as Arrow record batches."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd

    from dpg_tf.faces.picture import Picture
    from dpg_tf.faces.track import Face
    from dpg_tf.faces.visibility import Quality

SOURCE = "source"


class Estimates(NamedTuple):
    """A model's outputs for some rows, with NaN for the AUs that were not measured."""

    intensities: np.ndarray
    """(rows, M)."""
    asymmetries: np.ndarray | None = None
    """(rows, M): the person's left side minus their right."""
    probabilities: np.ndarray | None = None
    """(rows, M, levels)."""


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that share a type and an origin.

    Attributes:
        kind: int, float or str.
        decimals: To which floats are rounded.
        from_face: Gives one row's cells from the frame's image, the face and its quality.
        from_estimates: Gives all rows' cells from the model's outputs. The cells of a group
            with neither function are handed to `Schema.batch` by name.
    """

    names: Sequence[str]
    kind: type = float
    decimals: int = 4
    from_face: Callable[[Picture, Face, Quality], ArrayLike] | None = None
    from_estimates: Callable[[Estimates], ArrayLike] | None = None


class Schema:
    def __init__(self, groups: Sequence[ColumnGroup]) -> None:
        self._groups = groups
        self._face_names = [name for group in groups if group.from_face for name in group.names]
        types = {int: pa.int64(), float: pa.float64(), str: pa.string()}
        self.arrow = pa.schema((name, types[g.kind]) for g in groups for name in g.names)

    def face_cells(self, image: Picture, face: Face, quality: Quality) -> np.ndarray:
        """All that a row needs of its image, which can then be dropped."""
        return np.hstack([g.from_face(image, face, quality) for g in self._groups if g.from_face])

    def batch(
        self,
        keys: Mapping[str, Any],
        estimates: Estimates,
        face_cells: Sequence[np.ndarray | None] = (),
    ) -> pa.RecordBatch:
        """Rows from the named columns, the model's outputs, and any face's cells."""
        faces = np.full((len(face_cells), len(self._face_names)), np.nan)
        for row, cells in enumerate(face_cells):
            if cells is not None:
                faces[row] = cells
        given = {**dict(zip(self._face_names, faces.T, strict=True)), **keys}
        arrays = []
        for group in self._groups:
            if group.from_estimates:
                columns = np.asarray(group.from_estimates(estimates)).T
            else:
                columns = np.array([np.asarray(given[name]) for name in group.names])
            arrays += _to_arrow(columns, group)
        return pa.RecordBatch.from_arrays(arrays, schema=self.arrow)


def _to_arrow(columns: np.ndarray, group: ColumnGroup) -> list[pa.Array]:
    """NaN becomes null. Numbers go in as buffers, since `pa.array` imports pandas, slowly."""
    if group.kind is str:
        return [pa.array(column, pa.string()) for column in columns]
    values = np.ascontiguousarray(columns, np.int64 if group.kind is int else np.float64)
    values = values.round(group.decimals) + 0  # adding 0 turns -0.0 into 0.0
    valid = np.packbits(~np.isnan(values), axis=-1, bitorder="little")
    kind = pa.from_numpy_dtype(values.dtype)
    return [
        pa.Array.from_buffers(kind, len(column), [pa.py_buffer(bits), pa.py_buffer(column)])
        for bits, column in zip(valid, values, strict=True)
    ]


def with_source(batch: pa.RecordBatch, name: str) -> pa.RecordBatch:
    return batch.append_column(SOURCE, pa.repeat(name, len(batch)))


def core_columns(batch: pa.RecordBatch) -> pa.RecordBatch:
    """What episodes and timelines need. The optional columns can be ten times as many."""
    keys, names = ("frame", "face_id", "timestamp", "success", SOURCE), batch.schema.names
    return batch.select([n for n in names if n in keys or n.endswith("_r") or "visible_" in n])


def row_keys(table: pd.DataFrame, success: np.ndarray) -> dict[str, Any]:
    """For a prediction with a row for each row of a label table."""
    return {**{key: table[key] for key in ("subject", "video", "frame")}, "success": success}
