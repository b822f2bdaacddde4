"""Coding a video's frames and intervals, and how well the model agrees with the codes."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.aus import LEVELS
from dpg_tf.errors import InputError
from dpg_tf.evaluation.metrics import icc_of, mae_of, moments
from dpg_tf.results.side_file import stamp_of
from dpg_tf.web.recording import Recording
from dpg_tf.web.study import Study
from dpg_tf.web.videos import Video

Runs = list[list[Any]]
"""The first and last index of each stretch of frames, and its level or None."""


def codes_of(study: Study, recording: Recording) -> dict[int, dict[str, Runs]]:
    """By face and AU."""
    levels = study.labels.levels(recording)
    return {
        face_id: {
            au: _runs(recording, own.dropna())
            for au, own in levels[recording.ids[levels.index] == face_id].items()
            if own.notna().any()
        }
        for face_id in recording.faces
    }


def code_runs(
    study: Study, video: Video, face_id: int, au: str, runs: Runs, only_over: list[int | None]
) -> tuple[Runs, int]:
    """Returns what was there before, and in how many frames.

    With a level in `only_over`, frames that now have another are left as they are.
    """
    recording = video.open()
    rows = recording.faces.get(face_id, np.arange(0))
    # Of two merged faces in one frame, the one that counts.
    rows = rows[np.argsort(recording.excluded[rows], kind="stable")]
    indices, first = np.unique(recording.indices[rows], return_index=True)
    parts = [
        pd.Series(check_level(level), rows[first][(start <= indices) & (indices <= end)], float)
        for start, end, level in runs
    ]
    if not (parts and len(levels := pd.concat(parts))) or au not in recording.values:
        raise InputError(f"Face {face_id} is not seen there.")
    before = study.labels.levels(recording)[au].reindex(levels.index)
    for level in only_over:
        levels = levels[before.isna() if level is None else before == level]
    study.labels.code(recording, au, levels, video.subjects(recording))
    return _runs(recording, before), len(levels)


def check_level(level: object) -> float:
    if level is not None and not (type(level) is int and level in range(LEVELS)):
        raise InputError(f"A level is a whole number from 0 to 5. Received {level!r}.")
    return np.nan if level is None else level


def _runs(recording: Recording, levels: pd.Series) -> Runs:
    indices, values = recording.indices[levels.index], levels.fillna(-1).to_numpy(int)
    starts = (np.diff(indices, prepend=-2) != 1) | (np.diff(values, prepend=-2) != 0)
    runs = np.c_[indices[starts], indices[np.roll(starts, -1)], values[starts]].tolist()
    return [[first, last, None if level < 0 else level] for first, last, level in runs]


class Agreement:
    """The figures of `dpg evaluate`, from the values in the tables."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._pairs: dict[Video, tuple[object, pd.DataFrame]] = {}

    def figures(self) -> dict[str, Any]:
        """On the sample, and on all coded frames if there are others."""
        study, labels = self._study, self._study.labels.read()
        digests = pd.util.hash_pandas_object(labels, index=False).groupby(labels["video"]).sum()
        marks: dict[Path, list[int]] = defaultdict(list)
        for name, digest in digests.items():
            for path in (Path(name), Path(name).parent):  # a photo may be one of a sequence
                marks[path].append(digest)
        parts = [self._pairs_of(v, marks[v.path]) for v in study.videos if v.path in marks]
        if not (parts := [part for part in parts if len(part)]):
            return {}
        pairs, drawn = pd.concat(parts), set(map(tuple, study.state()["sample"]))
        is_drawn = pd.MultiIndex.from_frame(pairs[["key", "frame", "face_id"]]).isin(drawn)
        return {
            "sample": _figures(pairs[is_drawn]) if is_drawn.any() else None,
            "all": None if is_drawn.all() else _figures(pairs),
        }

    def _pairs_of(self, video: Video, marks: list[int]) -> pd.DataFrame:
        """A row for each code. A table is read again only if it or its codes have changed."""
        basis = (stamp_of([video.table]), marks)
        if video not in self._pairs or self._pairs[video][0] != basis:
            self._pairs[video] = basis, pd.DataFrame()
            with suppress(InputError):  # the study's list gives the cause
                recording = video.open()
                levels = self._study.labels.levels(recording)
                rows = levels.index.to_numpy()
                faces = pd.DataFrame({"key": self._study.key_of(video), "row": rows})
                faces["frame"] = recording.frames[recording.indices[rows]]
                faces["face_id"] = recording.predicted_ids[rows]
                faces["subject"] = video.subjects(recording)[rows]
                pairs = [
                    faces.assign(au=au, level=levels[au].to_numpy(), value=values[rows])
                    for au, values in recording.values.items()
                ]
                self._pairs[video] = basis, pd.concat(pairs).dropna(subset=["level", "value"])
        return self._pairs[video][1]


def _figures(pairs: pd.DataFrame) -> dict[str, Any]:
    sums = {au: moments(own["level"], own["value"]) for au, own in pairs.groupby("au")}
    return {
        "frames": len(pairs.drop_duplicates(["key", "row"])),
        "subjects": pairs["subject"].nunique(),
        "aus": [
            {"au": au, "frames": int(own[0]), "icc": icc_of(own), "mae": mae_of(own)}
            for au, own in sums.items()
        ],
    }
