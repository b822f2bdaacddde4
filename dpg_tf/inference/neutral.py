"""Calibration on a neutral face: which of the faces in a recording it applies to."""

import logging
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpg_tf.faces.look import SAME_LOOK, Look, difference
from dpg_tf.faces.track import Face

log = logging.getLogger(__name__)

_LOOKS = 32


class NeutralFace(NamedTuple):
    offset: np.ndarray
    """From `Runner.calibrate`."""
    look: Look
    face_id: int | None
    """Its id in the recording, or None if it comes from a photo."""


class Calibration:
    """Hands each neutral face to its own person alone, through one recording.

    A face from the recording belongs to its id. A photo is taken to show the first person in the
    recording, if that person appears alone. Any other id has to look like the neutral face.
    """

    def __init__(self, neutrals: Sequence[NeutralFace]) -> None:
        self._neutrals = neutrals
        self._looks = [deque([neutral.look], maxlen=_LOOKS) for neutral in neutrals]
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
            elif difference(face.look, self._looks[index][-1]) > SAME_LOOK / 2:
                self._looks[index].append(face.look)
        return [None if index is None else self._neutrals[index].offset for index in owned]

    def _recognise(self, face: Face, in_use: set[int | None]) -> None:
        matches = [
            (difference(face.look, look), index)
            for index, looks in enumerate(self._looks)
            for look in (self._neutrals[index].look, *looks)
            if index not in in_use
        ]
        if matches and min(matches)[0] < SAME_LOOK:
            self._owners[face.face_id] = min(matches)[1]

    def _warn(self, face: Face) -> None:
        if not self._warned:
            log.warning(
                "Face %d may not be the person of the neutral face, so it is not calibrated; "
                "see the column `calibrated`.",
                face.face_id,
            )
        self._warned = True
