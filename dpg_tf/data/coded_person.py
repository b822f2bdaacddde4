"""Which of the faces in a video the labels describe: the one that fills the most of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

Box = tuple[float, float, float, float]

_SAME_PLACE = 1.5  # in face sizes
_AMBIGUOUS_SHARE = 0.6


@dataclass(eq=False)
class _Identity:
    box: Box
    area: float = 0.0
    faces: dict[int, int] = field(default_factory=dict)
    """For each frame that shows them, their position among its faces."""


def choose_faces(frames: Sequence[dict[object, Box]]) -> tuple[np.ndarray, bool]:
    """The coded face's position in each frame (-1 if absent), and whether the choice is ambiguous.

    Each frame gives its faces' boxes by the tracker's id. Whoever is seen beside the coded person
    is someone else, also in frames where the coded person is hidden.
    """
    chosen = np.full(len(frames), -1)
    own = runner_up = 0.0
    for person in sorted(_people(frames), key=lambda person: -person.area):
        shown = list(person.faces)
        if (chosen[shown] < 0).all():
            chosen[shown] = list(person.faces.values())
            own += person.area
        else:
            runner_up = max(runner_up, person.area)
    return chosen, runner_up > _AMBIGUOUS_SHARE * own


def _people(frames: Sequence[dict[object, Box]]) -> list[_Identity]:
    """Join the tracker's ids, which change after gaps and cuts, by place and size."""
    people: list[_Identity] = []
    owners: dict[object, _Identity] = {}
    for frame, boxes in enumerate(frames):
        present: set[_Identity] = set()
        for position, (face_id, box) in sorted(
            enumerate(boxes.items()), key=lambda face: face[1][0] not in owners
        ):
            person = owners.get(face_id)
            if person is None or person in present:
                absent = [other for other in people if other not in present]
                person = min(absent, key=lambda other: _distance(other.box, box), default=None)
                if person is None or _distance(person.box, box) > _SAME_PLACE:
                    people.append(person := _Identity(box))
                owners[face_id] = person
            present.add(person)
            person.box, person.faces[frame] = box, position
            person.area += box[2] * box[3]
    return people


def _distance(first: Box, second: Box) -> float:
    (a, a_size), (b, b_size) = [
        (complex(left + width / 2, top + height / 2), math.sqrt(width * height))
        for left, top, width, height in (first, second)
    ]
    return abs(a - b) / max(a_size, b_size) + 2 * abs(math.log(a_size / b_size))
