"""Which of the faces in a video a row of labels describes.

It is the face in the row's box, or else the one with its `face_id`, or else the person who fills
the most of the video.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dpg_tf.data.header import BOX, NUMBERING
from dpg_tf.errors import InputError

Box = tuple[float, float, float, float]
Faces = Mapping[Hashable, Box]
"""The boxes of a frame's faces, by the tracker's id."""

FACE_COLUMNS = (*NUMBERING, *BOX)

_SAME_PLACE = 1.5  # in face sizes
_AMBIGUOUS_SHARE = 0.6


def needs_ids(rows: pd.DataFrame) -> np.ndarray:
    """Marks the rows whose face is known only by its id, which takes tracking from frame 1."""
    return ~np.isnan(_ids(rows)) & ~_has_box(rows)


def people_of(rows: pd.DataFrame) -> int | None:
    """The N of `dpg predict --people N`, if one video's ids come from such a run."""
    counts = rows["people"][needs_ids(rows)].dropna() if "people" in rows else []
    return int(max(counts)) if len(counts) else None


def check_faces(video: object, rows: pd.DataFrame) -> None:
    """Refuse one video's rows if they leave in doubt which face is whose."""
    ids, by_id = _ids(rows), needs_ids(rows)
    named = pd.Series(by_id | _has_box(rows), rows.index)
    subjects = rows.groupby("frame")["subject"].transform("nunique")
    if (doubtful := (subjects > 1) & ~named).any():
        raise InputError(
            f"{video}: the same frames are coded for several subjects "
            f"({', '.join(rows['subject'].unique()[:5])}), such as frame "
            f"{rows['frame'][doubtful].iloc[0]}; give each row its `face_id` from `dpg predict`."
        )
    faces = rows[by_id].assign(face_id=ids[by_id]).drop_duplicates(["subject", "frame", "face_id"])
    if len(twice := faces[faces.duplicated(["frame", "face_id"])]):
        raise InputError(
            f"{video}: face_id {twice['face_id'].iloc[0]:.0f} is coded for several subjects in "
            f"frame {twice['frame'].iloc[0]}."
        )
    if people := people_of(rows):
        if rows["people"][by_id].nunique(dropna=False) > 1:
            raise InputError(f"{video}: `people` must be the same in all of its rows.")
        if ids[by_id].max() >= people:
            raise InputError(
                f"{video}: has face_id {ids[by_id].max():.0f}, but the ids of {people} people are "
                f"0 to {people - 1}."
            )


def locate_faces(
    video: object, rows: pd.DataFrame, frames: Mapping[int, Faces], warnings: list[str]
) -> np.ndarray:
    """For each of one video's rows, the position of its face among its frame's; -1 if absent.

    If any row `needs_ids`, the faces' ids must be those of `dpg predict`.
    """
    faces = [frames.get(frame, {}) for frame in rows["frame"].tolist()]
    ids, by_id, by_box = _ids(rows), needs_ids(rows), _has_box(rows)
    chosen = np.full(len(rows), -1)
    for row, box in zip(np.flatnonzero(by_box), _boxes(rows)[by_box].tolist(), strict=True):
        chosen[row] = _face_at(box, list(faces[row].values()))
    for row in np.flatnonzero(by_id):
        chosen[row] = list(faces[row]).index(ids[row]) if ids[row] in faces[row] else -1
    if by_id.any():
        _check_ids(video, ids[by_id], {face_id for own in faces for face_id in own})
    for subject, own in rows.groupby("subject", sort=False).indices.items():
        unnamed = own[~(by_id | by_box)[own]]
        unnamed = unnamed[np.argsort(rows["frame"].to_numpy()[unnamed])]
        chosen[unnamed], ambiguous = choose_faces([faces[row] for row in unnamed])
        if ambiguous:
            boxes = [list(faces[row].values())[chosen[row]] for row in unnamed if chosen[row] >= 0]
            left, top, width, height = np.mean(boxes, axis=0)
            warnings.append(
                f"{video}: shows several people of much the same size. The labels are taken to "
                f"describe the largest, near x={left + width / 2:.0f}, y={top + height / 2:.0f}; "
                "if they don't, add a `face_id` column."
            )
        if (lost := np.count_nonzero(chosen[own] < 0)) > len(own) / 2:
            whose = f" of {subject}" if subject else ""
            warnings.append(f"{video}: no face in {lost} of {len(own)} coded frames{whose}.")
    return chosen


def _ids(rows: pd.DataFrame) -> np.ndarray:
    return rows.reindex(columns=["face_id"])["face_id"].to_numpy(float, na_value=np.nan)


def _boxes(rows: pd.DataFrame) -> np.ndarray:
    return rows.reindex(columns=list(BOX)).to_numpy(float)


def _has_box(rows: pd.DataFrame) -> np.ndarray:
    boxes = _boxes(rows)
    return np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)


def _face_at(box: Box, faces: Sequence[Box]) -> int:
    """The face most like `box` of those whose centres lie in it, or -1."""
    left, top, width, height = box
    inside = [
        position
        for position, (x, y, w, h) in enumerate(faces)
        if 0 <= x + w / 2 - left <= width and 0 <= y + h / 2 - top <= height
    ]
    return min(inside, key=lambda position: _distance(box, faces[position]), default=-1)


def _check_ids(video: object, coded: np.ndarray, seen: set) -> None:
    """An id past the last is the sign of ids that count from 1, which would swap people."""
    if seen and coded.max() > max(seen):
        raise InputError(
            f"{video}: face_id {coded.max():.0f} is coded, but the coded frames show only "
            f"{', '.join(map(str, sorted(seen)[:10]))}. Ids count from 0, as `dpg predict` writes "
            "them."
        )


@dataclass(eq=False)
class _Identity:
    box: Box
    area: float = 0.0
    faces: dict[int, int] = field(default_factory=dict)
    """For each frame that shows them, their position among its faces."""


def choose_faces(frames: Sequence[Faces]) -> tuple[np.ndarray, bool]:
    """The main person's position in each frame (-1 if absent), and whether the choice is ambiguous.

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


def _people(frames: Sequence[Faces]) -> list[_Identity]:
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
