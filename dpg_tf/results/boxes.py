"""Where each face was, kept small enough for the side file of a table without box columns."""

from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike

TOLERANCE = 0.05
"""How far an interpolated box may be off, as a share of the face's width."""


class BoxKeyframes:
    """Takes every box of a recording, and keeps those that interpolation cannot stand in for."""

    def __init__(self) -> None:
        self._faces: dict[int, _SwingingDoor] = defaultdict(_SwingingDoor)

    def add(self, frame: int, face_id: int, box: ArrayLike) -> None:
        """`box` is left, top, width and height in pixels. Frames must come in order."""
        self._faces[face_id].add(frame, np.rint(box))

    def as_text(self) -> dict[str, str]:
        """For each id, "frame left top width height" of each keyframe, with commas between."""
        return {
            str(face_id): ",".join(
                " ".join(str(int(number)) for number in (frame, *box))
                for frame, box in door.keyframes
            )
            for face_id, door in sorted(self._faces.items())
        }


def interpolate_boxes(text: str, frames: np.ndarray) -> np.ndarray:
    """(frames, 4): one face's boxes, from its entry of `BoxKeyframes.as_text`."""
    keys, *sides = np.array(text.replace(",", " ").split(), float).reshape(-1, 5).T
    return np.column_stack([np.interp(frames, keys, side) for side in sides])


class _SwingingDoor:
    """Swinging door compression: a line grows while it passes near all the points on its way."""

    def __init__(self) -> None:
        self.keyframes: list[tuple[int, np.ndarray]] = []
        self._slopes = np.full(4, np.inf), np.full(4, -np.inf)  # the least and greatest allowed

    def add(self, frame: int, box: np.ndarray) -> None:
        least, greatest = self._slopes
        if len(self.keyframes) > 1 and self._allows(frame, box):
            self.keyframes.pop()
        else:
            least, greatest = np.full(4, -np.inf), np.full(4, np.inf)
        if self.keyframes:
            start, origin = self.keyframes[-1]
            slope, slack = (box - origin) / (frame - start), TOLERANCE * box[2] / (frame - start)
            self._slopes = np.maximum(least, slope - slack), np.minimum(greatest, slope + slack)
        self.keyframes.append((frame, box))

    def _allows(self, frame: int, box: np.ndarray) -> bool:
        (start, origin), (least, greatest) = self.keyframes[-2], self._slopes
        slope = (box - origin) / (frame - start)
        return bool(((least <= slope) & (slope <= greatest)).all())
