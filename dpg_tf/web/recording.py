"""One video's rows with its corrections, as the page shows them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import ASSUMED_FPS
from dpg_tf.faces.track import FaceTracker
from dpg_tf.labels import naming_source
from dpg_tf.results.corrections import BASELINE, FACE_NAME, Edit, corrections_file_of, resolve_edits
from dpg_tf.results.events import DEFAULT_LEVEL, find_episodes, frame_lengths, shortest
from dpg_tf.web.footage import Footage
from dpg_tf.web.tables import boxes_of, load_table

# As in static/video/recording.js.
_EXCLUDED, _BASELINE, _HIDDEN = 1, 2, 4
_DROPPED = -1


class Recording:
    """A frame's `index` is its place in `frames` and `times`. A `row` is one face in one frame.

    Args:
        name: The input's key in `Table.inputs`.
        edits: All those of the table.
        path: Where the footage is, if that is known.

    Attributes:
        predicted: The table's own rows, also those without a face.
        indices, predicted_ids, boxes, confidence: For each row.
        values: By AU, for each row.
        faces: By corrected id, the rows of each face that was not dropped.
    """

    def __init__(self, table: Path, name: Path, edits: Sequence[Edit], path: Path | None) -> None:
        whole = load_table(table)
        if not (own := whole.inputs.get(name)) or not len(own.places):
            raise InputError(f"{table}: has no rows of {name.name}.")
        self.table, self.path, self.source, self.record = table, path, own.source, own.record
        self.version = whole.sha256
        self.people = whole.side.settings.get("people") if whole.side else None
        self.edits = [edit for edit in edits if own.source in (None, edit.source)]
        rows = whole.rows.iloc[own.places]
        self.predicted = rows = rows.sort_values("frame", kind="stable", ignore_index=True)
        self.frames, first, indices = np.unique(rows["frame"], True, True)
        self.times = rows["timestamp"].to_numpy()[first]
        self.has_times = len(self.times) == 1 or self.times[-1] > self.times[0]
        if not self.has_times:  # OpenFace gives every photo of a sequence the time 0
            self.times = (self.frames - self.frames[0]) / ASSUMED_FPS

        found = rows["success"].to_numpy() == 1
        with naming_source(corrections_file_of(table)):
            self._resolved = resolve_edits(rows, self.edits)[found]
        rows, self.indices = rows[found], indices[found]
        self.predicted_ids, self.boxes = rows["face_id"].to_numpy(), boxes_of(rows, own.record)
        self.confidence = rows.reindex(columns=["confidence"]).to_numpy(np.float32)[:, 0]
        self.values = {n[:-2]: rows[n].to_numpy() for n in sorted(rows) if n.endswith("_r")}
        self.ids = np.where(self._resolved["dropped"], _DROPPED, self._resolved["face_id"])
        self.excluded = self._resolved["excluded"].to_numpy()
        ids = np.unique(self.ids[self.ids != _DROPPED]).tolist()
        self.faces = {face_id: np.flatnonzero(self.ids == face_id) for face_id in ids}

    @cached_property
    def footage(self) -> Footage:
        if self.path is None:
            raise InputError("The video was not found.")
        return Footage(self.path, self.frames, self.times, self.record is not None)

    def name_of(self, face_id: int) -> str:
        return self._resolved[FACE_NAME].iloc[self.faces[face_id][0]]

    def is_still(self, face_id: int) -> bool:
        still = self.record.still_faces if self.record else []
        return bool(np.isin(self.predicted_ids[self.faces[face_id]], still).all())

    def measured(self, face_id: int) -> np.ndarray:
        """The face's rows that are not excluded."""
        return self.faces[face_id][~self.excluded[self.faces[face_id]]]

    def index_of(self, frame: int) -> int:
        index = int(np.searchsorted(self.frames, frame))
        if frame not in self.frames[index : index + 1]:
            raise InputError(f"The table has no frame {frame}.")
        return index

    def rows_at(self, index: int) -> range:
        return range(*np.searchsorted(self.indices, [index, index + 1]))

    def boxes_at(self, index: int, image: np.ndarray) -> list[tuple[int | None, np.ndarray]]:
        """(row, box) for each face. Old tables hold no places, so faces are then found anew."""
        rows = self.rows_at(index)
        if not np.isnan(self.boxes[rows]).any():
            return [(row, self.boxes[row]) for row in rows]
        boxes = [np.array(face.box) for face in FaceTracker().update(image, 0)]
        return [(rows[0] if len(rows) == len(boxes) == 1 else None, box) for box in boxes]

    def box_of(self, row: int, image: np.ndarray) -> np.ndarray:
        """NaN if it is unknown."""
        return dict(self.boxes_at(self.indices[row], image)).get(row, self.boxes[row])

    def arrays(self) -> dict[str, np.ndarray]:
        values = np.array([*self.values.values()], np.float32).reshape(len(self.values), -1)
        unknown = np.isnan(values)
        # An AU that a model lacks is empty throughout, and says nothing of what is hidden.
        hidden = unknown[~unknown.all(axis=1)].any(axis=0)
        hidden |= (self.predicted.filter(like="visible_") < 0.5).any(axis=1)[self._resolved.index]
        flags = _EXCLUDED * self.excluded + _BASELINE * self._resolved[BASELINE] + _HIDDEN * hidden
        whole = {"frames": self.frames, "rowIndex": self.indices, "rowFace": self.ids}
        return {
            **{name: np.asarray(own, np.int32) for name, own in whole.items()},
            "rowFlags": np.asarray(flags, np.int32),
            "times": self.times,
            "confidence": self.confidence,
            **self.values,
        }

    def episodes(self) -> dict[int, dict[str, Any]]:
        """By face and AU, the indices of each episode's onset, apex and offset."""
        ends = self.times + frame_lengths(self.frames, self.times)
        found: dict[int, dict[str, Any]] = {face_id: {} for face_id in self.faces}
        for face_id, own in found.items():
            at = self.indices[rows := self.measured(face_id)]
            for au, values in self.values.items():
                levels, least = values[rows], shortest(au, None)
                first, last, _ = find_episodes(
                    levels, self.times[at], ends[at], DEFAULT_LEVEL, least
                )
                levels = np.nan_to_num(levels)
                apex = [a + levels[a : b + 1].argmax() for a, b in zip(first, last, strict=True)]
                own[au] = np.c_[at[first], at[np.array(apex, int)], at[last]].tolist()
        return found
