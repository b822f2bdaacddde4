"""Which face of a prediction table a person is, also after corrections in review."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dpg_tf.coding.annotations import Document, Runs
from dpg_tf.coding.tiers import Person
from dpg_tf.errors import InputError
from dpg_tf.results.corrections import FACE_NAME, read_edits
from dpg_tf.results.read import (
    PREDICTED_ID,
    common_end,
    corrected,
    read_uncorrected,
    records_by_source,
    result_files,
    side_file_if_any,
)
from dpg_tf.results.schema import SOURCE


class Prediction(NamedTuple):
    """The corrected rows of one recording, and what its side file says of them."""

    rows: pd.DataFrame
    video: Path | None
    people: int | None = None


def read_predictions(path: Path) -> Iterator[Prediction]:
    """Each recording of a table, or of a folder of tables."""
    for file in result_files(path.expanduser()):
        table = corrected(read_uncorrected(file), read_edits(file), file)
        parts = dict(list(table.groupby(SOURCE, sort=False))) if SOURCE in table else {"": table}
        side = side_file_if_any(file)
        records = records_by_source(side, list(parts)) if side else {}
        for name, rows in parts.items():
            video = records[name].path if name in records else None
            yield Prediction(rows, video, side.settings.get("people") if side else None)


def face_names(rows: pd.DataFrame) -> dict[int, str]:
    """The faces that are seen, by id, with the name that each was given in review or else ""."""
    seen = rows[rows["success"] == 1].drop_duplicates("face_id").sort_values("face_id")
    names = seen[FACE_NAME] if FACE_NAME in seen else [""] * len(seen)
    return dict(zip(seen["face_id"].tolist(), names, strict=True))


def face_runs(rows: pd.DataFrame, face_id: int) -> Runs:
    """The stretches in which a face is seen, under the ids that `dpg predict` gave it."""
    own = rows[(rows["face_id"] == face_id) & (rows["success"] == 1)].sort_values("frame")
    frames, ids = own["frame"].to_numpy(), own.get(PREDICTED_ID, own["face_id"]).to_numpy()
    breaks = (np.diff(frames) != 1) | (np.diff(ids) != 0)
    first, last = np.r_[True, breaks], np.r_[breaks, True]
    return list(zip(*np.array([frames[first], frames[last], ids[first]]).tolist(), strict=True))


class FaceFinder:
    """Gives a person's rows the `face_id` and `people` by which `dpg predict` finds their face."""

    def __init__(self, faces: Mapping[str, int], people: int | None, results: Path | None) -> None:
        if not all(isinstance(own, int | np.integer) and own >= 0 for own in faces.values()):
            raise InputError(f"`faces` must give whole numbers from 0. Received {faces}.")
        if people is not None and not (isinstance(people, int | np.integer) and people >= 1):
            raise InputError(f"`people` must be a whole number from 1. Received {people!r}.")
        self._ids = {name.lower(): face_id for name, face_id in faces.items()}
        self._people, self._results = people, results
        self._predicted: dict[str, list[_Predicted]] = defaultdict(list)
        for rows, video, own in read_predictions(results) if results else ():
            if video:
                names = face_names(rows)
                runs = {face_id: face_runs(rows, face_id) for face_id in names}
                self._predicted[video.name].append(_Predicted(video, own, names, runs))

    def check_names(self, names: set[str]) -> None:
        if unknown := sorted(set(self._ids) - {name.lower() for name in names}):
            raise InputError(
                f"A face is given for {', '.join(map(repr, unknown))}, but the participants are "
                f"{', '.join(map(repr, sorted(names)))}."
            )

    def with_ids(self, rows: pd.DataFrame, document: Document, person: Person) -> pd.DataFrame:
        """Where ids were corrected, rows in which that face is not seen are left out."""
        return pd.concat(
            self._with_id(own, Path(str(video)), document, person)
            for video, own in rows.groupby("video", sort=False)
        )

    def _with_id(
        self, rows: pd.DataFrame, video: Path, document: Document, person: Person
    ) -> pd.DataFrame:
        face_id = self._ids.get(person.name.lower(), person.face_id)
        people, runs = self._people or document.people, document.faces
        if self._results and not runs:
            _, people, names, runs = self._prediction_of(video)
            named = [
                own for own, name in names.items() if name.lower() == person.name.lower() != ""
            ]
            if face_id is None and len(found := named or list(names)) == 1:
                face_id = found[0]
            if face_id is None:
                raise InputError(
                    f"no one face of {video.name} in {self._results} is named {person.name!r}; "
                    "name it in `dpg review`, or give --face"
                )
        if face_id is None:
            return rows
        if runs and face_id not in runs:
            raise InputError(f"there is no face {face_id} in {video.name}")
        ids = _predicted_ids(runs[face_id], rows["frame"].to_numpy()) if runs else face_id
        rows = rows.assign(face_id=ids, **({"people": people} if people else {}))
        return rows[rows["face_id"] >= 0]

    def _prediction_of(self, video: Path) -> _Predicted:
        own = self._predicted[video.name]
        fits = [common_end(other.video.parts, video.parts) for other in own]
        if fits.count(max(fits, default=0)) != 1:
            raise InputError(
                f"{self._results} has {'several tables' if own else 'no table'} of {video}"
            )
        return own[fits.index(max(fits))]


class _Predicted(NamedTuple):
    video: Path
    people: int | None
    names: dict[int, str]
    runs: dict[int, Runs]


def _predicted_ids(runs: Runs, frames: np.ndarray) -> np.ndarray:
    """The face's id in each of `frames`; -1 where it is not seen."""
    first, last, ids = np.array(runs).T
    run = np.searchsorted(first, frames, "right") - 1
    return np.where((run >= 0) & (frames <= last[run]), ids[run], -1)
