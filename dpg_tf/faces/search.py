"""Where and when to run the detector, which costs three times as much as following a face."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np

from dpg_tf.faces.detect import FAR, NEAR, Detection, detect
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region
from dpg_tf.faces.tiles import Level, Watch, corners, pyramid

_PERIOD = 0.45  # seconds between looks at each part of the picture
_OTHER_TURNS = (2, 1, 3)  # in quarters

_TILE_SIDE = 720
_FIRST_TILE_SIDE = 320  # a photo or first frame can afford finer ones


@dataclass
class _Tile:
    level: Level
    watch: Watch
    turn_period: float = 2 * _PERIOD
    turn_due: float = 0
    turns_tried: int = 0
    turns_left: int = 0

    def changes(self, image: Picture, known: Sequence[Region]) -> np.ndarray:
        if len(points := self.watch.changes(image, known)):
            self.turns_left = len(_OTHER_TURNS)
        return points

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
        self._due = 0.0
        self._turns: set[int] = set()
        """The quarter turns at which the latest faces lay."""

    def candidates(
        self, image: Picture, timestamp: float, known: Sequence[Region], lost: Sequence[Region]
    ) -> Iterator[Detection]:
        """Rough regions of faces, with repeats. Add those that prove true to `known` meanwhile."""
        if first := image.shape != self._shape:
            self._start(image.shape, timestamp)
        whole, searched = self._tiles[0].watch.tile, []

        def search(window: Region, turns: int) -> Iterator[Detection]:
            turned = window._replace(angle=turns * math.pi / 2)
            yield from detect(image, turned, FAR)
            if window == whole and not known:  # perhaps a face that overflows the picture
                yield from detect(image, turned._replace(side=1.5 * whole.side), NEAR)

        around_lost = [
            whole if face.side > whole.side / 8 else Region(face.x, face.y, 4 * face.side)
            for face in lost
        ]
        windows = _detailed(image, known) if first else self._changed(image, timestamp, known)
        for window in chain(sorted(around_lost, key=lambda window: -window.side), windows):
            if window not in searched:
                searched.append(window)
                yield from search(window, 0)
        if not known:  # the detector needs upright faces, and the picture may be turned
            for tile in self._tiles:
                for turns in _OTHER_TURNS if first else tile.due_turns(timestamp):
                    yield from search(tile.watch.tile, turns)
        self._turns = {face.quarter_turns for face in (*known, *lost)} or self._turns
        for turns in sorted(self._turns - {0}):
            for window in searched:
                yield from search(window, turns)

    def _start(self, shape: tuple[int, ...], timestamp: float) -> None:
        self._shape, self._due = shape, timestamp + _PERIOD
        levels = pyramid(shape, _TILE_SIDE)
        self._tiles = [_Tile(level, Watch(tile)) for level in levels for tile in level.tiles(shape)]
        self._tiles[0].turn_period = _PERIOD / len(_OTHER_TURNS)

    def _changed(
        self, image: Picture, timestamp: float, known: Sequence[Region]
    ) -> Iterator[Region]:
        """Windows over all that has changed. One frame serves all tiles, and is converted once."""
        if timestamp >= self._due:
            self._due, tiles = timestamp + _PERIOD, self._tiles
        else:  # with nothing else to do, a first face is found as it appears
            tiles = [] if known else self._tiles[:1]
        for level, group in groupby(tiles, lambda tile: tile.level):
            points = np.concatenate([tile.changes(image, known) for tile in group])
            yield from level.cover(points, image.shape)


def _detailed(image: Picture, known: Sequence[Region]) -> Iterator[Region]:
    """The whole picture, then windows over all its detail but the faces found so far."""
    top, *finer = pyramid(image.shape, _FIRST_TILE_SIDE)
    yield from top.tiles(image.shape)
    if finer:
        points = corners(image, finer[-1].side)
        for level in finer:
            yield from level.cover(level.beside(known, points), image.shape)
