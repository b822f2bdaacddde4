"""The squares that the detector looks at, and the points of a picture that they must cover."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.mesh import REGION_PER_FACE
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region

# The detector finds faces down to a share of its window, so large pictures are also searched in a
# pyramid of tiles. Each level's tiles are at most _ZOOM times smaller than those above, and
# overlap by the smallest face that the level above can find.
_SMALLEST_FACE = 1 / 20
_MAX_TILES_ACROSS = 8
_ZOOM = 4

_THUMBNAIL = 64  # the smallest face that a tile can show covers 3 x 3 of these pixels
_CHANGED_LEVELS = 12
_CHANGED_PIXELS = 4

_DETAIL_PIXELS = 96  # along a tile's side
# Shi and Tomasi's corner strength, as a share of white. At 28 pixels, 199 in 200 FairFace training
# faces have a stronger corner, and the median's is four times as strong.
_CORNER = 0.03
_DWARFING = 10  # times the overlap, which is the largest face that a level has to find


class Level(NamedTuple):
    side: float
    overlap: float

    def tiles(self, shape: tuple[int, ...]) -> list[Region]:
        """The grid that covers a picture."""
        rows, columns = self._centres(shape[0]), self._centres(shape[1])
        return [Region(x, y, self.side) for y in rows for x in columns]

    def cover(self, points: np.ndarray, shape: tuple[int, ...]) -> list[Region]:
        """Few tiles that hold all the (N, 2) points, row by row."""
        return [
            Region(self._middle(run[:, 0], shape[1]), self._middle(run[:, 1], shape[0]), self.side)
            for row in self._runs(points, 1, shape[0])
            for run in self._runs(row, 0, shape[1])
        ]

    def beside(self, faces: Sequence[Region], points: np.ndarray) -> np.ndarray:
        """The points off the faces, and off the hair and neck of any that dwarfs this level's."""
        for face in faces:
            height = face.side / REGION_PER_FACE
            radius = face.side / 2 if height > _DWARFING * self.overlap else 0.4 * height
            points = points[np.hypot(points[:, 0] - face.x, points[:, 1] - face.y) > radius]
        return points

    def _centres(self, length: int) -> list[float]:
        if self.side >= length - 1:
            return [(length - 1) / 2]
        steps = math.ceil((length - self.side) / (self.side - self.overlap))
        return (np.linspace(self.side / 2, length - self.side / 2, steps + 1) - 0.5).tolist()

    def _runs(self, points: np.ndarray, axis: int, length: int) -> Iterator[np.ndarray]:
        """Groups that each fit in a tile, with a margin except at the picture's edges."""
        margin = self.overlap / 2
        while len(points):
            end = max(points[:, axis].min() - margin, -0.5) + self.side
            held = points[:, axis] <= (end - margin if end < length - 1.5 else math.inf)
            yield points[held]
            points = points[~held]

    def _middle(self, places: np.ndarray, length: int) -> float:
        reach = min(self.side, length) / 2
        middle = float(places.min() + places.max()) / 2
        return min(max(middle, reach - 0.5), length - reach - 0.5)


def pyramid(shape: tuple[int, ...], finest: float) -> list[Level]:
    """The whole picture, then ever smaller tiles, down to a side near `finest`."""
    longest = max(shape[:2])
    zoom = min(longest / finest, _MAX_TILES_ACROSS)
    levels = math.ceil(math.log(zoom, _ZOOM)) if zoom > 1.25 else 0
    sides = [longest / zoom ** (level / max(levels, 1)) for level in range(levels + 1)]
    return [
        Level(side, coarser * _SMALLEST_FACE)
        for side, coarser in zip(sides, [0, *sides], strict=False)
    ]


def corners(image: Picture, side: float) -> np.ndarray:
    """The (N, 2) points with detail enough for the smallest face that such a tile can show."""
    shrink = min(round(side / _DETAIL_PIXELS), *image.shape[:2])  # a whole number is the fastest
    grey = cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    strong = cv2.cornerMinEigenVal(small, 3) > (_CORNER * small.max() / 255) ** 2
    return (np.argwhere(strong)[:, ::-1] + 0.5) * shrink - 0.5


class Watch:
    """Notices where a tile changes."""

    def __init__(self, tile: Region) -> None:
        self.tile = tile
        self._before: np.ndarray | None = None

    def changes(self, image: Picture, known: Sequence[Region]) -> np.ndarray:
        """The (N, 2) points outside the known faces that have changed since this last gave any."""
        now = self.tile.sample(image, _THUMBNAIL, 2, cv2.BORDER_CONSTANT)
        changed = np.ones(now.shape[:2], bool)
        if self._before is not None:
            red, green, blue = np.moveaxis(cv2.absdiff(now, self._before), 2, 0)
            changed = np.maximum(np.maximum(red, green), blue) > _CHANGED_LEVELS
        to_image = self.tile.to_image(_THUMBNAIL)
        points = np.argwhere(changed)[:, ::-1] * to_image[0, 0] + to_image[:, 2]
        for face in known:
            across, down = np.abs(points - (face.x, face.y)).T
            points = points[np.maximum(across, down) > face.side / REGION_PER_FACE / 2]
        if len(points) < _CHANGED_PIXELS:
            return points[:0]
        self._before = now
        return points
