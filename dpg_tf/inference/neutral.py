"""Calibration on a neutral face: which of the people in a recording it applies to."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.people import LEFT_OUT, Identity
from dpg_tf.faces.signature import SAME_PERSON, Signature, distances
from dpg_tf.faces.visibility import QualityFilter
from dpg_tf.inference.observer import ObservedFace, ObservedFrame, Observer
from dpg_tf.models.base_runner import Runner

log = logging.getLogger(__name__)

Neutral = str | Path | np.ndarray | int
"""A photo, as a path or an RGB array, or the number of a frame."""


class NeutralPhoto(NamedTuple):
    offset: np.ndarray
    """From `Runner.calibrate`."""
    signature: Signature


def photo_neutral(runner: Runner, image: np.ndarray, name: str) -> NeutralPhoto:
    faces = Observer(runner.info.encoder.face_input).observe(Frame(1, 0.0, image)).faces
    if len(faces) != 1:
        raise InputError(f"{name}: a neutral photo must show one face; found {len(faces)}.")
    [seen] = faces
    if parts := seen.hidden_parts:
        raise InputError(
            f"{name}: a neutral photo must show the whole face, and it hides: {', '.join(parts)}."
        )
    assert seen.signature
    return NeutralPhoto(runner.calibrate(seen.encoder_input[None]), seen.signature)


class Calibration:
    """Hands each neutral face to its own person alone, through one recording.

    Each frame is first given to `note`, and its faces then or later to `offsets`.
    """

    frame_number: int | None = None
    """The frame whose picture `note` needs."""

    def __init__(self, name: str) -> None:
        self._name, self._warned = name, False
        self._of_person: dict[int, np.ndarray] = {}

    def note(self, observed: ObservedFrame) -> None:
        raise NotImplementedError

    def settle(self, of_track: Mapping[int, Identity]) -> None:
        """Takes the final identities, when all frames have been noted."""
        raise NotImplementedError

    def offsets(self, faces: Sequence[ObservedFace]) -> list[np.ndarray | None]:
        """For each face of the next frame, its offset, or None if it has no neutral face."""
        offsets = [self._of_person.get(seen.person) for seen in faces]
        for seen, offset in zip(faces, offsets, strict=True):
            if offset is None and not self._warned:
                self._warned = True
                log.warning(
                    "%s: face %d may not be the person of the neutral face, so it is not "
                    "calibrated; see the column `calibrated`.",
                    *(self._name, seen.face.face_id),
                )
        return offsets


class PhotoCalibration(Calibration):
    """A photo shows whoever looks like it, or else the first person, if they appear alone.

    That is decided in a person's first frame, so that it holds for all of their rows.
    """

    def __init__(self, photo: NeutralPhoto, name: str) -> None:
        super().__init__(name)
        self._photo, self._met = photo, set[int]()
        self._distances: dict[int, float] = {}
        """From the photo to each track that looks like it."""

    def note(self, observed: ObservedFrame) -> None:
        for seen in observed.faces:
            if seen.signature:
                [distance] = distances(seen.signature, [self._photo.signature])
                if distance < self._distances.get(seen.track, SAME_PERSON):
                    self._distances[seen.track] = distance

    def settle(self, of_track: Mapping[int, Identity]) -> None:
        alike = [track for track in self._distances if of_track[track].face_id != LEFT_OUT]
        if alike:
            nearest = min(alike, key=self._distances.__getitem__)
            self._of_person[of_track[nearest].person] = self._photo.offset

    def offsets(self, faces: Sequence[ObservedFace]) -> list[np.ndarray | None]:
        new = [seen for seen in faces if seen.person not in self._met]
        if new and not any(seen.person in self._of_person for seen in faces):
            nearest = min(new, key=lambda seen: self._distances.get(seen.track, math.inf))
            is_first_and_alone = len(faces) == 1 and not (self._met or self._of_person)
            if is_first_and_alone or nearest.track in self._distances:
                self._of_person[nearest.person] = self._photo.offset
        self._met.update(seen.person for seen in new)
        return super().offsets(faces)


class FrameCalibration(Calibration):
    """Each person who is wholly visible in one frame is calibrated on their own face there.

    If `required`, it is an error that nobody is.
    """

    frame_number: int

    def __init__(self, runner: Runner, number: int, name: str, required: bool) -> None:
        super().__init__(name)
        self._runner, self.frame_number, self._required = runner, number, required
        self._of_track: dict[int, np.ndarray] = {}

    def note(self, observed: ObservedFrame) -> None:
        if observed.frame.number == self.frame_number:
            for seen in observed.faces:
                self._take(observed.frame, seen)
            lack = "no face that is wholly visible" if observed.faces else "no face"
            self._require(f"the neutral frame {self.frame_number} shows {lack}")
        elif observed.frame.number > self.frame_number:
            self._require(f"the neutral frame {self.frame_number} is damaged")

    def settle(self, of_track: Mapping[int, Identity]) -> None:
        self._require(f"ends before the neutral frame {self.frame_number}")
        self._of_person = {of_track[track].person: own for track, own in self._of_track.items()}

    def offsets(self, faces: Sequence[ObservedFace]) -> list[np.ndarray | None]:
        self._of_person |= {
            f.person: self._of_track[f.track] for f in faces if f.track in self._of_track
        }
        return super().offsets(faces) if self._of_track else [None] * len(faces)

    def _take(self, frame: Frame, seen: ObservedFace) -> None:
        """A mask must not be taken for a mouth at rest."""
        # The recording's own judgement is smoothed over time, so it may lag behind this frame.
        alone = seen._replace(quality=QualityFilter().update(frame.picture, seen.face.mesh, 0.0))
        if not (parts := seen.hidden_parts or alone.hidden_parts):
            self._of_track[seen.track] = self._runner.calibrate(seen.encoder_input[None])
        elif seen.face.face_id != LEFT_OUT:
            log.warning(
                "%s: face %d is not calibrated, since the neutral frame %d hides: %s.",
                *(self._name, seen.face.face_id, frame.number, ", ".join(parts)),
            )

    def _require(self, cause: str) -> None:
        if self._required and not self._of_track:
            raise InputError(f"{self._name}: {cause}.")
