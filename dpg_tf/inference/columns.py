"""The columns of the prediction table, which follow OpenFace 2, and the row for a face."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpg_tf.aus import au_name
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.mesh import head_pose, ibug68
from dpg_tf.faces.track import Face

Row = list[float | None]
"""A table row, with None for an empty cell."""

SOURCE = "source"
WHOLE_NUMBERS = ("frame", "face_id", "success", "calibrated")
AU_DECIMALS = 4

_OPENFACE_AUS = [au_name(n) for n in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)]
_OPENFACE_COLUMNS = [
    *(f"{au}_r" for au in _OPENFACE_AUS),
    *(f"{au}_c" for au in sorted([*_OPENFACE_AUS, "AU28"])),
]


def au_names(aus: Sequence[str], intervals: bool) -> list[str]:
    """Intensities, then all lower bounds, then all upper bounds."""
    kinds = ("r", "low", "high") if intervals else ("r",)
    return [f"{au}_{kind}" for kind in kinds for au in aus]


@dataclass(frozen=True)
class Columns:
    aus: tuple[str, ...]
    intervals: bool = False
    calibrated: bool = False
    box: bool = False
    pose: bool = False
    landmarks: bool = False
    openface: bool = False

    @cached_property
    def names(self) -> list[str]:
        names = ["frame", "face_id", "timestamp", "confidence", "success"]
        names += au_names(self.aus, self.intervals)
        if self.calibrated:
            names += ["calibrated"]
        if self.box:
            names += ["face_x", "face_y", "face_width", "face_height"]
        if self.pose:
            names += ["pose_Rx", "pose_Ry", "pose_Rz"]
        if self.landmarks:
            names += [f"{axis}_{point}" for axis in "xy" for point in range(68)]
        if self.openface:
            names += [name for name in _OPENFACE_COLUMNS if name not in names]
        return names

    def row(self, frame: Frame, face: Face, values: np.ndarray, calibrated: bool) -> Row:
        """`values` are in the order of `au_names`."""
        row: Row = [frame.number, face.face_id, round(frame.timestamp, 6)]
        row += [round(face.confidence, 3), 1, *_rounded(values, AU_DECIMALS)]
        if self.calibrated:
            row += [int(calibrated)]
        if self.box:
            row += _rounded(face.box, 1)
        if self.pose:
            row += _rounded(head_pose(face.mesh), 3)
        if self.landmarks:
            row += _rounded(ibug68(face.mesh).T.ravel(), 2)
        return self._padded(row)

    def faceless_row(self, frame: Frame) -> Row:
        row = self._padded([frame.number, 0, round(frame.timestamp, 6), 0.0, 0])
        if self.calibrated:
            row[self.names.index("calibrated")] = 0
        return row

    def _padded(self, row: Row) -> Row:
        return row + [None] * (len(self.names) - len(row))


def _rounded(values: np.ndarray | Sequence[float], decimals: int) -> list[float]:
    return np.asarray(values, float).round(decimals).tolist()
