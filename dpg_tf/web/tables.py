"""A prediction table's rows, split by input. The latest tables stay in memory."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.data.cells import MAX_ROWS
from dpg_tf.data.header import BOX
from dpg_tf.errors import InputError
from dpg_tf.files import sha256
from dpg_tf.results.boxes import interpolate_boxes
from dpg_tf.results.read import records_by_source, side_file_if_any
from dpg_tf.results.rows import KEYS, read_rows
from dpg_tf.results.schema import SOURCE
from dpg_tf.results.side_file import InputRecord, SideFile, stamp_of

_OTHER_COLUMNS = {*KEYS, *BOX, SOURCE, "calibrated", "pose_Ry"}


@dataclass(frozen=True)
class Input:
    source: str | None
    """Its name in the column `source`, if the table has one."""
    record: InputRecord | None
    places: np.ndarray


@dataclass(frozen=True)
class Table:
    """`inputs` goes by each one's path, or by the table's own where it names none."""

    sha256: str
    side: SideFile | None
    rows: pd.DataFrame
    inputs: dict[Path, Input]


def load_table(path: Path) -> Table:
    return _load(path, stamp_of([path]))


@lru_cache(maxsize=2)
def _load(path: Path, stamp: str) -> Table:
    checksum, side = sha256(path), side_file_if_any(path)
    chunks = []
    for chunk in read_rows(path, _is_wanted):
        chunks.append(_compact(chunk))
        if sum(map(len, chunks)) > MAX_ROWS:
            raise InputError(f"{path}: has over {MAX_ROWS:,} rows. Write a table for each video.")
    rows = pd.concat(chunks, ignore_index=True)
    if "timestamp" not in rows:
        raise InputError(f"{path}: has no timestamps, so it describes no video.")
    sources = rows.pop(SOURCE) if SOURCE in rows else None
    places = {"": rows.index.to_numpy()} if sources is None else rows.groupby(sources).indices
    records = records_by_source(side, list(places)) if side else {}
    inputs = {}
    for name, own in places.items():
        record = records.get(name)
        named = record.path if record else (path.parent / name).resolve() if name else path
        inputs[named] = Input(name or None, record, own)
    return Table(checksum, side, rows, inputs)


def _is_wanted(name: str) -> bool:
    return (
        name in _OTHER_COLUMNS or name.endswith("_r") or name.startswith(("visible_", "x_", "y_"))
    )


def _compact(rows: pd.DataFrame) -> pd.DataFrame:
    """Landmarks become a box, and measures take half the memory."""
    columns = {name: column for name, column in rows.items() if name[:2] not in ("x_", "y_")}
    if {"x_0", "y_0"} <= set(rows) and BOX[0] not in rows:
        x, y = rows.filter(regex="^x_"), rows.filter(regex="^y_")
        left, top = x.min(axis=1), y.min(axis=1)
        columns |= zip(BOX, [left, top, x.max(axis=1) - left, y.max(axis=1) - top], strict=True)
    columns |= {n: own.to_numpy(np.float32) for n, own in columns.items() if n.endswith("_r")}
    return pd.DataFrame(columns)


def boxes_of(rows: pd.DataFrame, record: InputRecord | None) -> np.ndarray:
    """(rows, 4), from the table or else its side file. They are NaN if neither says."""
    boxes = rows.reindex(columns=list(BOX)).to_numpy(float, copy=True)
    if record and BOX[0] not in rows:
        for face_id, own in rows.groupby("face_id").indices.items():
            if keyframes := record.boxes.get(str(face_id)):
                boxes[own] = interpolate_boxes(keyframes, rows["frame"].to_numpy()[own])
    return boxes
