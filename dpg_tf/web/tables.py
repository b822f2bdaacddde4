"""A prediction table's rows, split by input. The latest tables stay in memory."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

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
    rows = pd.concat(map(_compact, read_rows(path, _is_wanted)), ignore_index=True)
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
    x, y = rows.filter(regex=r"^x_\d"), rows.filter(regex=r"^y_\d")
    rows = rows.drop(columns=[*x, *y])
    if len(x.columns) and len(y.columns) and BOX[0] not in rows:
        left, top = x.min(axis=1), y.min(axis=1)
        rows[list(BOX)] = np.c_[left, top, x.max(axis=1) - left, y.max(axis=1) - top]
    return rows.astype({name: np.float32 for name in rows if name.endswith("_r")})


def boxes_of(rows: pd.DataFrame, record: InputRecord | None) -> np.ndarray:
    """(rows, 4), from the table or else its side file. They are NaN if neither says."""
    boxes = rows.reindex(columns=list(BOX)).to_numpy(float, copy=True)
    if record and BOX[0] not in rows:
        for face_id, own in rows.groupby("face_id").indices.items():
            if keyframes := record.boxes.get(str(face_id)):
                boxes[own] = interpolate_boxes(keyframes, rows["frame"].to_numpy()[own])
    return boxes
