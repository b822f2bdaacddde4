"""One recording as arrays: its clock, and each face's intensities."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dpg_tf.aus import face_part
from dpg_tf.errors import InputError
from dpg_tf.faces.visibility import VISIBLE
from dpg_tf.results.corrections import FACE_NAME
from dpg_tf.results.events import BLINK, frame_lengths
from dpg_tf.results.read import PREDICTED_ID
from dpg_tf.study.sources import Columns, Source


class Clock:
    """When a recording's frames are shown. Frames that have no row are counted too.

    Attributes:
        lengths: Seconds for which each frame is shown; NaN for photos, which have no time.
        count: The frames from the first row to the last.
        rate: Frames a second, and `end` the time at which the last one ends.
    """

    def __init__(self, frames: np.ndarray, times: np.ndarray) -> None:
        self.frames, self.times = frames, times
        step = np.gcd.reduce(np.diff(frames)) or 1  # a table may hold only every nth frame
        self._numbers = (frames - frames[:1]) // step
        self.count = int(self._numbers[-1]) + 1 if len(frames) else 0
        if len(times) and times[-1] > times[0]:
            self.lengths = frame_lengths(frames, times)
            self.rate = (self.count - 1) / (times[-1] - times[0])
            self.end = times[-1] + self.lengths[-1]
        else:
            self.lengths, self.rate, self.end = np.full(len(times), np.nan), math.nan, math.nan

    def frames_in(self, starts: np.ndarray, ends: np.ndarray, is_cut: bool) -> np.ndarray:
        """The frames with start <= time < end. A recording that was cut short lacks some."""
        if math.isnan(self.rate):
            return np.where(starts <= 0, self.count, 0)
        times, numbers = np.array([starts, ends]), np.r_[self._numbers, self.count]
        following = self.times.searchsorted(times)
        within = np.ceil(np.interp(times, np.r_[self.times, self.end], numbers) - 1e-3)
        before = within.clip(np.r_[0, numbers + 1][following], numbers[following])
        beyond = np.nan_to_num(times - times.clip(self.times[0], self.end), posinf=0, neginf=0)
        lacking = (beyond.clip(None, None if is_cut else 0) * self.rate).round(2)
        return np.diff(before + np.ceil(lacking), axis=0)[0]


@dataclass(eq=False)
class Face:
    """The rows in which one face was found, in order of time.

    Attributes:
        places: Each row's place in the recording's clock.
        values: (AUs, rows), with NaN for what was not measured.
        eye_closure: AU45, whether or not it is among the AUs.
        columns: The table's other columns.
    """

    face_id: int
    name: str
    is_still: bool
    places: np.ndarray
    times: np.ndarray
    values: np.ndarray
    eye_closure: np.ndarray
    columns: Columns


class Recording:
    """It has at least one face, which may have no rows.

    Args:
        columns: From `read_sources`. They are used up.
        aus: The rows of each face's `values`. A combination, such as "AU06+AU12", is as strong as
            its weakest AU.
        min_confidence: The intensities of rows below it count as not measured.
    """

    def __init__(
        self, source: Source, columns: Columns, aus: Sequence[str] = (), min_confidence: float = 0
    ) -> None:
        self.source, self.aus = source, list(aus or source.aus)
        none = np.zeros(0, int)
        frames, ids = columns.pop("frame", none), columns.pop("face_id", None)
        ids = np.zeros_like(frames) if ids is None else ids
        times = columns.pop("timestamp", np.zeros(len(frames)))
        numbers, firsts, places = np.unique(frames, return_index=True, return_inverse=True)
        order = np.lexsort([frames, ids])
        self._check(frames[order], ids[order], times[firsts])
        self.clock = Clock(numbers, times[firsts])
        found = columns.pop("success", np.ones_like(frames)) == 1
        self._min_confidence = min_confidence
        self.faces = [
            self._face(face_id, columns, rows, places[rows])
            for face_id, rows in self._rows_by_face(ids, order, found)
        ]
        columns.clear()

    def _check(self, frames: np.ndarray, ids: np.ndarray, times: np.ndarray) -> None:
        where = self.source.table or self.source.name
        advice = "If it joins several videos, name each row's video in a column `source`."
        if len(twice := np.flatnonzero((np.diff(frames) == 0) & (np.diff(ids) == 0))):
            row = twice[0]
            raise InputError(f"{where}: has face {ids[row]} twice in frame {frames[row]}. {advice}")
        if len(back := np.flatnonzero(np.diff(times) < 0)):
            raise InputError(f"{where}: its time runs backwards at {times[back[0]]:g} s. {advice}")

    def _rows_by_face(
        self, ids: np.ndarray, order: np.ndarray, found: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Rows that only stand for a frame make no face, but --people's ids do, even if unseen."""
        face_ids, starts = np.unique(ids[order], return_index=True)
        any_face = False
        for face_id, rows in zip(face_ids.tolist(), np.split(order, starts)[1:], strict=True):
            if found[rows].any() or len(rows) == len(self.clock.frames):
                any_face = True
                yield face_id, rows[found[rows]]
        if not any_face:
            yield 0, order[:0]

    def _values(self, columns: Columns, rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
        values = np.full((len(names), len(rows)), np.inf)
        for own, name in zip(values, names, strict=True):
            for au in name.split("+"):
                own[:] = (
                    np.minimum(own, columns[f"{au}_r"][rows]) if f"{au}_r" in columns else np.nan
                )
                if (visible := columns.get(f"visible_{face_part(au)}")) is not None:
                    own[visible[rows] < VISIBLE] = np.nan  # --keep-hidden leaves estimates
        if self._min_confidence and "confidence" in columns:
            values[:, columns["confidence"][rows] < self._min_confidence] = np.nan
        return values

    def _face(self, face_id: int, columns: Columns, rows: np.ndarray, places: np.ndarray) -> Face:
        others = {name: column[rows] for name, column in columns.items() if name[:2] != "AU"}
        predicted = set(np.unique(others.get(PREDICTED_ID, face_id)).tolist())
        is_still = bool(predicted) and predicted <= set(self.source.record.still_faces)
        name = next(filter(None, others.get(FACE_NAME, ())), "")
        times, values = self.clock.times[places], self._values(columns, rows, [*self.aus, BLINK])
        return Face(face_id, name, is_still, places, times, values[:-1], values[-1], others)
