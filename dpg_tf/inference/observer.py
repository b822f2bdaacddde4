"""All that prediction takes from a frame's pixels, so that the image can be dropped."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dpg_tf.aus import FACE_PARTS, face_part
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.people import LEFT_OUT, FinalIdentities, Identity, PeopleTracker, TrackedFace
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.signature import Signature
from dpg_tf.faces.track import Face
from dpg_tf.faces.visibility import VISIBLE, Quality
from dpg_tf.results.columns import VISIBILITY_DECIMALS
from dpg_tf.results.schema import Schema

_NOTHING = np.empty(0)


class ObservedFace(NamedTuple):
    face: Face
    """Its `face_id` is the table's."""
    quality: Quality
    encoder_input: np.ndarray
    cells: np.ndarray | None
    """From `Schema.face_cells`."""
    track: int
    person: int
    is_still: bool
    signature: Signature | None

    @property
    def hidden(self) -> np.ndarray:
        """For each of `FACE_PARTS`."""
        return ~(self.quality.visibility >= VISIBLE)

    @property
    def hidden_parts(self) -> list[str]:
        return [part for part, hidden in zip(FACE_PARTS, self.hidden, strict=True) if hidden]

    def identified(self, identity: Identity) -> ObservedFace:
        face = replace(self.face, face_id=identity.face_id)
        return self._replace(face=face, person=identity.person, is_still=identity.is_still)

    def without_likeness(self) -> ObservedFace:
        """With no pixels, mesh or signature, as it may be written to disk."""
        face = replace(self.face, mesh=_NOTHING)
        return self._replace(face=face, encoder_input=_NOTHING, signature=None)


class ObservedFrame(NamedTuple):
    frame: Frame
    faces: list[ObservedFace]

    def without_picture(self) -> ObservedFrame:
        return ObservedFrame(self.frame._replace(picture=_NOTHING), self.faces)

    def without_likenesses(self) -> ObservedFrame:
        return self.without_picture()._replace(faces=[f.without_likeness() for f in self.faces])

    def reported(self) -> list[int]:
        """The positions of the faces that get a row, in order of id."""
        ids = [seen.face.face_id for seen in self.faces]
        return sorted((i for i in range(len(ids)) if ids[i] != LEFT_OUT), key=ids.__getitem__)


class Observer:
    """Follows the people of one recording. Ids are the best guesses so far, until `settled`.

    `encoder_input` cuts the model's input from an image and a mesh.
    """

    def __init__(
        self,
        encoder_input: Callable[[Picture, np.ndarray], np.ndarray],
        schema: Schema | None = None,
        people: int | None = None,
    ) -> None:
        self._encoder_input, self._schema = encoder_input, schema
        self._tracker = PeopleTracker(people)

    def observe(self, frame: Frame) -> ObservedFrame:
        return self.describe(*self.track(frame))

    def track(self, frame: Frame) -> tuple[Frame, list[Face]]:
        """The first half of `observe`, which may run ahead of the second on another thread."""
        return frame, self._tracker.face_tracker.update(frame.picture, frame.timestamp)

    def describe(self, frame: Frame, tracked: list[Face]) -> ObservedFrame:
        faces = self._tracker.judge(frame.picture, tracked, frame.timestamp)
        return ObservedFrame(frame, [self._observe_face(frame.picture, face) for face in faces])

    @cached_property
    def final(self) -> FinalIdentities:
        """Ask for it only after the last frame."""
        return self._tracker.final_identities()

    def settled(self, observed: ObservedFrame) -> ObservedFrame:
        """An earlier frame with the ids that the whole recording gives."""
        of_track = self.final.of_track
        return observed._replace(faces=[f.identified(of_track[f.track]) for f in observed.faces])

    def _observe_face(self, image: Picture, tracked: TrackedFace) -> ObservedFace:
        face, (visibility, confidence), (face_id, person, is_still), signature = tracked
        # Rounded first, so that the table's cells agree with what is left empty.
        quality = Quality(np.asarray(visibility, float).round(VISIBILITY_DECIMALS), confidence)
        cells = self._schema.face_cells(image, face, quality) if self._schema else None
        crop, named = self._encoder_input(image, face.mesh), replace(face, face_id=face_id)
        return ObservedFace(named, quality, crop, cells, face.face_id, person, is_still, signature)


def hidden_aus(faces: Sequence[ObservedFace], aus: Sequence[str]) -> np.ndarray:
    """(faces, M): whether each AU's part of the face is hidden."""
    hidden = np.array([face.hidden for face in faces], bool).reshape(-1, len(FACE_PARTS))
    return hidden[:, [FACE_PARTS.index(face_part(au)) for au in aus]]
