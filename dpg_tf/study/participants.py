"""Which faces a trial is about, and which participant each of them is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dpg_tf.study.log import spelling_key
from dpg_tf.study.plan import Trial
from dpg_tf.study.recording import Face, Recording

REGULAR_SHARE = 1 / 3
"""A face that is seen less, beside the one seen longest, is a passer-by."""


class FaceTrial(NamedTuple):
    """One face in one trial.

    Attributes:
        rows: Those of the face that lie in the trial.
        person: The same for all faces that are known to be one person.
        is_participant: Not so for a passer-by.
    """

    trial: Trial
    face: Face
    rows: slice
    person: str
    is_participant: bool


class Participants:
    """The people of one recording.

    Attributes:
        regular: The faces that are neither pictures nor passers-by.
        are_together: Whether some frame shows both of two faces.
    """

    def __init__(self, recording: Recording, video: str) -> None:
        self._video, self._all = video, recording.faces
        moving = [face for face in self._all if not face.is_still]
        self._faces = moving if any(len(face.times) for face in moving) else self._all
        self._main = max(self._faces, key=lambda face: len(face.times))
        self.are_together = cache(_are_together)
        self._beside_main = {f.face_id for f in self._faces if _are_together(f, self._main)}
        least = 0 if "people" in recording.source.origin else REGULAR_SHARE * len(self._main.times)
        self.regular = [face for face in self._faces if len(face.times) >= least]

    def in_trials(self, trials: Sequence[Trial]) -> list[FaceTrial]:
        shared = self._shared_subjects(trials)
        found: list[FaceTrial] = []
        for trial in trials:
            if trial.face_id is None:
                found += self._in_trial(trial)
                continue
            face = self._face(trial.face_id)
            suffix = f" face {face.face_id}" * (trial.subject in shared)
            person = trial.subject + suffix if trial.subject else self.name_of(face)
            found.append(FaceTrial(trial, face, _rows(face, trial), person, True))
        return found

    def name_of(self, face: Face) -> str:
        """For a face of which the log says nothing."""
        is_alone = face is self._main and len(self.regular) == 1
        return face.name or self._video + f" face {face.face_id}" * (not is_alone)

    def _in_trial(self, trial: Trial) -> Iterator[FaceTrial]:
        rows = {face.face_id: _rows(face, trial) for face in self._faces}
        seen = {face_id: own.stop - own.start for face_id, own in rows.items()}
        subject = self._subject(trial, seen)
        for face in self._faces:
            takes_part = face is subject if subject else face in self.regular
            if takes_part or seen[face.face_id]:
                is_subject = face is subject
                person = (trial.subject or face.name or self._video) if is_subject else None
                own = rows[face.face_id]
                yield FaceTrial(trial, face, own, person or self.name_of(face), takes_part)

    def _subject(self, trial: Trial, seen: dict[int, int]) -> Face | None:
        """The one face that the trial is about; None if it shows several people.

        A face that is never seen beside the main one may be the same person under a new id.
        """
        key = spelling_key(trial.subject)
        named = [f for f in self._faces if f.name and spelling_key(f.name) == key]
        others = [face for face in self.regular if face is not self._main]
        rivals = [f for f in others if f.face_id in self._beside_main or not len(f.times)]
        if not named and (rivals if trial.subject else others):
            return None
        alone = [
            face
            for face in self._faces
            if face.face_id not in self._beside_main and face.name in ("", self._main.name)
        ]
        return max(named or [self._main, *alone], key=lambda face: seen[face.face_id])

    def _shared_subjects(self, trials: Sequence[Trial]) -> set[str]:
        """Those that name a pair: the log gives them two faces that are seen together."""
        ids = defaultdict(set)
        for trial in trials:
            if trial.face_id is not None:
                ids[trial.subject].add(trial.face_id)
        return {
            subject
            for subject, own in ids.items()
            if any(_are_together(*pair) for pair in combinations(map(self._face, own), 2))
        }

    def _face(self, face_id: int) -> Face:
        """One with no rows, if a damaged or faceless recording lacks it."""
        found = next((face for face in self._all if face.face_id == face_id), None)
        none = np.zeros(0, int)
        return found or Face(face_id, "", False, none, none, self._main.values[:, :0], none, {})


def _are_together(first: Face, second: Face) -> bool:
    """It is quick if `first` has few rows."""
    if first is second or not len(second.places):
        return False
    nearest = second.places.take(np.searchsorted(second.places, first.places), mode="clip")
    return bool((nearest == first.places).any())


def _rows(face: Face, trial: Trial) -> slice:
    return slice(*face.times.searchsorted([trial.start, trial.end]).tolist())
