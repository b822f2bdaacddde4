"""Calibration on a neutral face: which of the faces in a recording it applies to."""

import logging
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.appearance import SAME_APPEARANCE, Appearance, appearance_distance
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.track import Face
from dpg_tf.faces.visibility import QualityFilter
from dpg_tf.inference.observer import ObservedFace, ObservedFrame, Observer
from dpg_tf.models.base_runner import Runner

log = logging.getLogger(__name__)

Neutral = str | Path | np.ndarray | int
"""A photo, as a path or an RGB array, or the number of a frame."""

_LOOKS = 32


class NeutralFace(NamedTuple):
    offset: np.ndarray
    """From `Runner.calibrate`."""
    appearance: Appearance
    face_id: int | None
    """Its id in the recording, or None if it comes from a photo."""


def photo_neutral(runner: Runner, image: np.ndarray, name: str) -> NeutralFace:
    faces = Observer(runner.info.encoder.face_input).observe(Frame(1, 0.0, image)).faces
    if len(faces) != 1:
        raise InputError(f"{name}: a neutral photo must show one face; found {len(faces)}.")
    if parts := faces[0].hidden_parts:
        raise InputError(
            f"{name}: a neutral photo must show the whole face, and it hides: {', '.join(parts)}."
        )
    return _neutral_face(runner, faces[0], None)


def frame_neutrals(runner: Runner, observed: ObservedFrame, name: str) -> list[NeutralFace]:
    """The wholly visible faces of a frame. A mask must not be taken for a mouth at rest."""
    neutrals, frame = [], observed.frame
    for seen in observed.faces:
        # The recording's own judgement is smoothed over time, so it may lag behind this frame.
        alone = seen._replace(quality=QualityFilter().update(frame.picture, seen.face.mesh, 0.0))
        if parts := seen.hidden_parts or alone.hidden_parts:
            log.warning(
                "%s: face %d is not calibrated, since the neutral frame %d hides: %s.",
                *(name, seen.face.face_id, frame.number, ", ".join(parts)),
            )
        else:
            neutrals.append(_neutral_face(runner, seen, seen.face.face_id))
    return neutrals


def _neutral_face(runner: Runner, seen: ObservedFace, face_id: int | None) -> NeutralFace:
    return NeutralFace(runner.calibrate(seen.encoder_input[None]), seen.face.appearance, face_id)


class Calibration:
    """Hands each neutral face to its own person alone, through one recording.

    A face from the recording belongs to its id. A photo is taken to show the first person in the
    recording, if that person appears alone. Any other id has to look like the neutral face.
    """

    def __init__(self, neutrals: Sequence[NeutralFace], name: str) -> None:
        self._neutrals, self._name = neutrals, name
        self._looks = [deque([neutral.appearance], maxlen=_LOOKS) for neutral in neutrals]
        self._owners = {n.face_id: i for i, n in enumerate(neutrals) if n.face_id is not None}
        self._warned = False

    def offsets(self, faces: Sequence[Face]) -> list[np.ndarray | None]:
        """For each face of the next frame, its offset, or None if it has no neutral face."""
        if not self._owners and not self._warned and len(faces) == 1:
            self._owners[faces[0].face_id] = 0
        for face in faces:
            if face.face_id not in self._owners:
                self._recognise(face, {self._owners.get(other.face_id) for other in faces})
        owned = [self._owners.get(face.face_id) for face in faces]
        for face, index in zip(faces, owned, strict=True):
            if index is None:
                self._warn(face)
            elif appearance_distance(face.appearance, self._looks[index][-1]) > SAME_APPEARANCE / 2:
                self._looks[index].append(face.appearance)
        return [None if index is None else self._neutrals[index].offset for index in owned]

    def _recognise(self, face: Face, in_use: set[int | None]) -> None:
        matches = [
            (appearance_distance(face.appearance, look), index)
            for index, looks in enumerate(self._looks)
            for look in (self._neutrals[index].appearance, *looks)
            if index not in in_use
        ]
        if matches and min(matches)[0] < SAME_APPEARANCE:
            self._owners[face.face_id] = min(matches)[1]

    def _warn(self, face: Face) -> None:
        if not self._warned:
            log.warning(
                "%s: face %d may not be the person of the neutral face, so it is not calibrated; "
                "see the column `calibrated`.",
                self._name,
                face.face_id,
            )
        self._warned = True
