"""A turned square of an image, and the one way in which pixels are taken from it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.picture import Box, Picture, part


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

    def towards(self, other: "Region", share: float) -> "Region":
        """The region that lies `share` of the way to another."""
        turned = other._replace(
            angle=self.angle + math.remainder(other.angle - self.angle, math.tau)
        )
        return Region(*(own + share * (new - own) for own, new in zip(self, turned, strict=True)))

    def to_image(self, size: int) -> np.ndarray:
        """The (2, 3) map from the pixels of a size x size picture of the region to the image's."""
        step, middle = self.side / size, (size - 1) / 2
        cos, sin = step * math.cos(self.angle), step * math.sin(self.angle)
        return np.array(
            [[cos, -sin, self.x - middle * (cos - sin)], [sin, cos, self.y - middle * (sin + cos)]]
        )

    def distance(self, other: "Region") -> float:
        """Roughly how far an edge's midpoint moves between the two, as a fraction of the side."""
        shift = math.hypot(self.x - other.x, self.y - other.y)
        turn = math.remainder(self.angle - other.angle, math.tau) * self.side
        return (shift + math.hypot(self.side - other.side, turn) / 2) / self.side

    def to_picture(self, points: np.ndarray, size: int) -> np.ndarray:
        """Where the image's (N, 2) points fall in a size x size picture of the region."""
        inverse = cv2.invertAffineTransform(self.to_image(size))
        return points @ inverse[:, :2].T + inverse[:, 2]

    def sample(
        self, image: Picture, size: int, oversample: int = 1, fill: int = cv2.BORDER_REPLICATE
    ) -> np.ndarray:
        """A size x size picture; each pixel is the mean of oversample x oversample samples."""
        fine = size * oversample
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        box = self._bounds(image.shape)
        to_part = self._replace(x=self.x - box.left, y=self.y - box.top).to_image(fine)
        picture = cv2.warpAffine(
            part(image, box), to_part, (fine, fine), flags=flags, borderMode=fill
        )
        if oversample == 1:
            return picture
        return cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA)

    def _bounds(self, shape: tuple[int, ...]) -> Box:
        """The pixels that samples can touch; those of the nearest edge if it lies outside."""
        reach = self.side / 2 * (abs(math.cos(self.angle)) + abs(math.sin(self.angle))) + 2
        (left, right), (top, bottom) = (
            (min(max(int(middle - reach), 0), end - 1), min(max(int(middle + reach) + 1, 1), end))
            for middle, end in ((self.x, shape[1]), (self.y, shape[0]))
        )
        return Box(left, top, right, bottom)
