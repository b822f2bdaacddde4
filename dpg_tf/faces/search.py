"""Where and when to run the detector, which costs three times as much as following a face."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from dpg_tf.faces.detect import FAR, NEAR, Detection, detect
from dpg_tf.faces.mesh import REGION_PER_FACE
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region

_PERIOD = 0.45  # seconds between searches of each part of the picture
_OTHER_TURNS = (2, 1, 3)  # in quarters

# The detector finds faces down to a share of its window, so large pictures are also searched in a
# pyramid of tiles. Each level's tiles are at most _ZOOM times smaller than those above, and
# overlap by the smallest face that the level above can find.
_SMALLEST_FACE = 1 / 20
_TILE_SIDE = 720
_FIRST_TILE_SIDE = 320  # a photo or first frame can afford finer ones
_MAX_TILES_ACROSS = 8
_ZOOM = 4

_THUMBNAIL = 64  # the smallest face that a window can show covers 3 x 3 of these pixels
_CHANGED_LEVELS = 12
_CHANGED_PIXELS = 4


@dataclass
class _Tile:
    window: Region
    due: float
    searched: np.ndarray | None = None
    """How the window looked when the detector last saw it."""
    turn_period: float = 2 * _PERIOD
    turn_due: float = 0
    turns_tried: int = 0
    turns_left: int = 0

    def changed(self, image: Picture, known: Sequence[Region]) -> bool:
        """Whether anything but the known faces has changed since the last search."""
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
        self.searched, self.turns_left = now, len(_OTHER_TURNS)
        return True

    def due_turns(self, timestamp: float) -> list[int]:
        """The next turn to search at, if one is due. Each is tried once after a change."""
        if not self.turns_left or timestamp < self.turn_due:
            return []
        self.turn_due = timestamp + self.turn_period
        self.turns_left -= 1
        self.turns_tried += 1
        return [_OTHER_TURNS[self.turns_tried % len(_OTHER_TURNS)]]


class FaceSearch:
    """Looks for faces that are not being followed, in the frames of one video."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._tiles: list[_Tile] = []
        self._turns: set[int] = set()
        """The quarter turns at which the latest faces lay."""

    def candidates(
        self, image: Picture, timestamp: float, known: Sequence[Region], lost: Sequence[Region]
    ) -> Iterator[Detection]:
        """Rough regions of faces, with repeats. Add those that prove true to `known` meanwhile."""
        first = image.shape != self._shape
        windows = self._windows(image, timestamp, known)
        whole = self._tiles[0].window
        around_lost = [
            whole if face.side > whole.side / 8 else Region(face.x, face.y, 4 * face.side)
            for face in lost
        ]
        windows = sorted(dict.fromkeys([*windows, *around_lost]), key=lambda w: w != whole)

        def search(window: Region, turns: int) -> Iterator[Detection]:
            turned = window._replace(angle=turns * math.pi / 2)
            yield from detect(image, turned, FAR)
            if window == whole and not known:  # perhaps a face that overflows the picture
                yield from detect(image, turned._replace(side=1.5 * whole.side), NEAR)

        for window in windows:
            yield from search(window, 0)
        if not known:  # the detector needs upright faces, and the picture may be turned
            for tile in self._tiles:
                for turns in _OTHER_TURNS if first else tile.due_turns(timestamp):
                    yield from search(tile.window, turns)
        self._turns = {face.quarter_turns for face in (*known, *lost)} or self._turns
        for turns in sorted(self._turns - {0}):
            for window in windows:
                yield from search(window, turns)

    def _windows(self, image: Picture, timestamp: float, known: Sequence[Region]) -> list[Region]:
        if image.shape != self._shape:
            self._shape = image.shape
            height, width = image.shape[:2]
            windows = _pyramid(width, height, _TILE_SIDE)
            # Staggering spreads the cost evenly over frames.
            self._tiles = [
                _Tile(window, timestamp + _PERIOD * index / len(windows))
                for index, window in enumerate(windows, start=1)
            ]
            self._tiles[0].turn_period = _PERIOD / len(_OTHER_TURNS)
            return _pyramid(width, height, _FIRST_TILE_SIDE)
        if not known:  # there is nothing else to do, so a first face is found as it appears
            self._tiles[0].due = timestamp
        due = [tile for tile in self._tiles if tile.due <= timestamp]
        for tile in due:
            tile.due = timestamp + _PERIOD
        return [tile.window for tile in due if tile.changed(image, known)]


def _pyramid(width: int, height: int, finest: int) -> list[Region]:
    """The whole picture, then ever smaller tiles that cover it, down to a side near `finest`."""
    longest = max(width, height)
    zoom = min(longest / finest, _MAX_TILES_ACROSS)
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
