"""All that prediction takes from a frame's pixels, so that the image can be dropped."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dpg_tf.aus import FACE_PARTS, face_part
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.still import StillnessTest
from dpg_tf.faces.track import Face, FaceTracker
from dpg_tf.faces.visibility import VISIBLE, Quality, QualityFilter
from dpg_tf.inference.sequences import state_survives
from dpg_tf.results.columns import VISIBILITY_DECIMALS
from dpg_tf.results.schema import Schema


class ObservedFace(NamedTuple):
    face: Face
    quality: Quality
    encoder_input: np.ndarray
    cells: np.ndarray | None
    """From `Schema.face_cells`."""
    is_still: bool
    """As far as the recording has shown so far."""

    @property
    def hidden(self) -> np.ndarray:
        """For each of `FACE_PARTS`."""
        return ~(self.quality.visibility >= VISIBLE)

    @property
    def hidden_parts(self) -> list[str]:
        return [part for part, hidden in zip(FACE_PARTS, self.hidden, strict=True) if hidden]


class ObservedFrame(NamedTuple):
    frame: Frame
    faces: list[ObservedFace]


class Observer:
    """Tracks the faces of one recording, and judges how much of each can be seen.

    `encoder_input` cuts the model's input from an image and a mesh.
    """

    def __init__(
        self,
        encoder_input: Callable[[Picture, np.ndarray], np.ndarray],
        schema: Schema | None = None,
    ) -> None:
        self._encoder_input, self._schema, self._tracker = encoder_input, schema, FaceTracker()
        self._filters: dict[int, tuple[QualityFilter, float]] = {}
        self._stillness: dict[int, StillnessTest] = defaultdict(StillnessTest)

    def observe(self, frame: Frame) -> ObservedFrame:
        self._filters = {
            face_id: (quality_filter, last_seen)
            for face_id, (quality_filter, last_seen) in self._filters.items()
            if state_survives(frame.timestamp - last_seen)
        }
        faces = self._tracker.update(frame.picture, frame.timestamp)
        return ObservedFrame(frame, [self._observe_face(frame, face) for face in faces])

    def _observe_face(self, frame: Frame, face: Face) -> ObservedFace:
        image, mesh, now = frame.picture, face.mesh, frame.timestamp
        known = self._filters.get(face.face_id)
        quality_filter = known[0] if known else QualityFilter()
        self._filters[face.face_id] = quality_filter, now
        visibility, confidence = quality_filter.update(image, mesh, now)
        # Rounded first, so that the table's cells agree with what is left empty.
        quality = Quality(np.asarray(visibility, float).round(VISIBILITY_DECIMALS), confidence)
        stillness = self._stillness[face.face_id]
        if (quality.visibility >= VISIBLE).all():  # a passer-by would make a portrait change
            stillness.update(image, mesh, now)
        cells = self._schema.face_cells(image, face, quality) if self._schema else None
        return ObservedFace(
            face, quality, self._encoder_input(image, mesh), cells, stillness.is_still
        )


def hidden_aus(faces: Sequence[ObservedFace], aus: Sequence[str]) -> np.ndarray:
    """(faces, M): whether each AU's part of the face is hidden."""
    hidden = np.array([face.hidden for face in faces], bool).reshape(-1, len(FACE_PARTS))
    return hidden[:, [FACE_PARTS.index(face_part(au)) for au in aus]]
