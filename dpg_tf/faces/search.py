"""Where and when to run the detector, which costs three times as much as following a face."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from dpg_tf.faces.detect import FAR, NEAR, Detection, detect
from dpg_tf.faces.mesh import REGION_PER_FACE
from dpg_tf.faces.region import Region

_PERIOD = 0.45  # seconds between looks at each part of the picture

# The detector finds faces down to a share of its window, so large pictures are also searched
# in tiles: each level's are at most _ZOOM times smaller, and overlap by a face too small before.
_SMALLEST_FACE = 1 / 20
_TILE = 720
_FIRST_TILE = 320  # a photo or first frame can afford finer ones
_MAX_TILES_ACROSS = 8
_ZOOM = 4

_THUMBNAIL = 64  # the smallest face that a window can show covers 3 x 3 of these pixels
_CHANGED_LEVELS = 12
_CHANGED_PIXELS = 4


@dataclass
class _Watch:
    window: Region
    due: float
    searched: np.ndarray | None = None
    """How the window looked when the detector last saw it."""

    def changed(self, image: np.ndarray, known: Sequence[Region]) -> bool:
        """Whether anything but the known faces has changed since this last said so."""
        now = self.window.sample(image, _THUMBNAIL, 2, cv2.BORDER_CONSTANT)
        if self.searched is not None:
            changed = cv2.absdiff(now, self.searched).max(axis=2) > _CHANGED_LEVELS
            for face in known:
                reach = face.side / REGION_PER_FACE / 2
                corners = np.add([face.x, face.y], [[-reach], [reach]])
                start, stop = self.window.to_picture(corners, _THUMBNAIL).clip(0).astype(int) + 1
                changed[start[1] : stop[1], start[0] : stop[0]] = False
            if np.count_nonzero(changed) < _CHANGED_PIXELS:
                return False
        self.searched = now
        return True


class Search:
    """Looks for faces that are not being followed, in the frames of one video."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._watches: list[_Watch] = []

    def candidates(
        self, image: np.ndarray, timestamp: float, known: Sequence[Region], lost: Sequence[Region]
    ) -> Iterator[Detection]:
        """Rough regions of faces, with repeats. Add those that prove true to `known` meanwhile."""
        windows = self._windows(image, timestamp, known)
        whole = self._watches[0].window
        around_lost = [
            whole if face.side > whole.side / 8 else Region(face.x, face.y, 4 * face.side)
            for face in lost
        ]
        windows = sorted(dict.fromkeys([*windows, *around_lost]), key=lambda w: w != whole)
        for window in windows:
            yield from detect(image, window, FAR)
        if whole in windows and not known:  # perhaps a face that overflows the picture
            yield from detect(image, whole._replace(side=1.5 * whole.side), NEAR)

    def _windows(
        self, image: np.ndarray, timestamp: float, known: Sequence[Region]
    ) -> list[Region]:
        if image.shape != self._shape:
            self._shape = image.shape
            height, width = image.shape[:2]
            windows = _pyramid(width, height, _TILE)
            # Taking turns spreads the cost evenly over frames.
            self._watches = [
                _Watch(window, timestamp + _PERIOD * turn / len(windows))
                for turn, window in enumerate(windows, start=1)
            ]
            return _pyramid(width, height, _FIRST_TILE)
        if not known:  # there is nothing else to do, so a first face is found as it appears
            self._watches[0].due = timestamp
        due = [watch for watch in self._watches if watch.due <= timestamp]
        for watch in due:
            watch.due = timestamp + _PERIOD
        return [watch.window for watch in due if watch.changed(image, known)]


def _pyramid(width: int, height: int, tile: int) -> list[Region]:
    """The whole picture, then ever smaller tiles that cover it, down to a side of about `tile`."""
    longest = max(width, height)
    zoom = min(longest / tile, _MAX_TILES_ACROSS)
    levels = math.ceil(math.log(zoom, _ZOOM)) if zoom > 1.25 else 0
    sides = [longest / zoom ** (level / max(levels, 1)) for level in range(levels + 1)]
    return [
        Region(x, y, side)
        for side, coarser in zip(sides, [0, *sides], strict=False)
        for y in _centres(height, side, coarser * _SMALLEST_FACE)
        for x in _centres(width, side, coarser * _SMALLEST_FACE)
    ]


def _centres(length: int, side: float, overlap: float) -> list[float]:
    if side >= length - 1:
        return [(length - 1) / 2]
    steps = math.ceil((length - side) / (side - overlap))
    return (np.linspace(side / 2, length - side / 2, steps + 1) - 0.5).tolist()
