"""A turned square of an image, and the one way in which pixels are taken from it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.picture import Box, Picture, part

_BILINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Region(NamedTuple):
    """Centre and side in pixels, and the clockwise angle of the square's top edge in radians.

    Throughout `faces`, whole coordinates are the centres of pixels, as in OpenCV.
    """

    x: float
    y: float
    side: float
    angle: float = 0.0

    @property
    def quarter_turns(self) -> int:
        """0 if it is roughly upright, 2 if upside down, and 1 or 3 if on its side."""
        return round(self.angle / (math.pi / 2)) % 4

    def towards(self, other: Region, share: float) -> Region:
        """The region that lies `share` of the way to another."""
        x, y, side, angle = self
        return Region(
            x + share * (other.x - x),
            y + share * (other.y - y),
            side + share * (other.side - side),
            angle + share * math.remainder(other.angle - angle, math.tau),
        )

    def to_image(self, size: int) -> np.ndarray:
        """The (2, 3) map from the pixels of a size x size picture of the region to the image's."""
        step, middle = self.side / size, (size - 1) / 2
        cos, sin = step * math.cos(self.angle), step * math.sin(self.angle)
        return np.array(
            [[cos, -sin, self.x - middle * (cos - sin)], [sin, cos, self.y - middle * (sin + cos)]]
        )

    def distance(self, other: Region) -> float:
        """Roughly how far an edge's midpoint moves between the two, as a fraction of the side."""
        shift = math.hypot(self.x - other.x, self.y - other.y)
        turn = math.remainder(self.angle - other.angle, math.tau) * self.side
        return (shift + math.hypot(self.side - other.side, turn) / 2) / self.side

    def to_picture(self, points: np.ndarray, size: int) -> np.ndarray:
        """Where the image's (N, 2) points fall in a size x size picture of the region."""
        inverse = cv2.invertAffineTransform(self.to_image(size))
        return points @ inverse[:, :2].T + inverse[:, 2]

    def sample(
        self,
        image: Picture,
        size: int,
        oversample: int = 1,
        fill: int = cv2.BORDER_REPLICATE,
        halvings: int = 0,
    ) -> np.ndarray:
        """A size x size picture; each pixel is the mean of oversample x oversample samples.

        With `halvings`, they are samples of the image at half its size, a quarter, and so on.
        That takes in the pixels of a large region far more cheaply than more samples do.
        """
        fine, shrink = size * oversample, 2**halvings
        box = self._bounds(image.shape, shrink)
        pixels = part(image, box)
        if box.height % shrink or box.width % shrink:  # at the picture's edge
            short = 0, -box.height % shrink, 0, -box.width % shrink
            pixels = cv2.copyMakeBorder(pixels, *short, fill)
        for _ in range(halvings):
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        x, y = (self.x - box.left + 0.5) / shrink - 0.5, (self.y - box.top + 0.5) / shrink - 0.5
        to_pixels = Region(x, y, self.side / shrink, self.angle).to_image(fine)
        picture = cv2.warpAffine(pixels, to_pixels, (fine, fine), flags=_BILINEAR, borderMode=fill)
        if oversample == 1:
            return picture
        return cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA)

    def _bounds(self, shape: tuple[int, ...], block: int) -> Box:
        """The blocks that samples can touch; those of the nearest edge if it lies outside."""
        reach = self.side / 2 * (abs(math.cos(self.angle)) + abs(math.sin(self.angle))) + block
        left, right = _span(self.x, reach, shape[1], block)
        top, bottom = _span(self.y, reach, shape[0], block)
        return Box(left, top, right, bottom)


def _span(middle: float, reach: float, end: int, block: int) -> tuple[int, int]:
    first, last = min(max(middle - reach, 0), end - 1), max(middle + reach + 1, 0)
    return int(first) // block * block, min((int(last) // block + 1) * block, end)
