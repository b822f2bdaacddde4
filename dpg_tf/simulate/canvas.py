"""Painting on a flat chart of the face, in the coordinates of the rig's neutral head."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

SIZE = 384
PIXELS_PER_CM = 16
_AXIS = (np.arange(SIZE, dtype=np.float32) - (SIZE - 1) / 2) / PIXELS_PER_CM
X, Y = _AXIS[None, :], -_AXIS[:, None]
_CM_TO_PIXELS = np.diag([PIXELS_PER_CM, -PIXELS_PER_CM]).astype(np.float32)
_SUBPIXEL_BITS = 4


def to_pixels(points: ArrayLike) -> np.ndarray:
    return np.asarray(points) @ _CM_TO_PIXELS + (SIZE - 1) / 2


def mirrored(points: ArrayLike) -> np.ndarray:
    return np.multiply(points, [-1, 1])


def curve(knots: ArrayLike, rounds: int = 3) -> np.ndarray:
    """A smooth line that starts and ends at the outer knots (Chaikin's corner cutting)."""
    line = np.asarray(knots, float)
    for _ in range(rounds):
        cuts = np.stack([0.75 * line[:-1] + 0.25 * line[1:], 0.25 * line[:-1] + 0.75 * line[1:]], 1)
        line = np.concatenate([line[:1], cuts.reshape(-1, line.shape[1]), line[-1:]])
    return line


def draw(lines: Iterable[np.ndarray], size: int, width: int | None) -> np.ndarray:
    """Coverage, 0-1, of lines given in pixels; with no width they are filled polygons."""
    mask = np.zeros((size, size), np.uint8)
    fixed = [np.round(line * 2**_SUBPIXEL_BITS).astype(np.int32) for line in lines]
    if width is None:
        for polygon in fixed:
            cv2.fillPoly(mask, [polygon], 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    else:
        cv2.polylines(mask, fixed, False, 255, width, cv2.LINE_AA, _SUBPIXEL_BITS)
    return mask * np.float32(1 / 255)


def stroke(lines: Iterable[ArrayLike], width: float = 0) -> np.ndarray:
    return draw(map(to_pixels, lines), SIZE, max(1, round(width * PIXELS_PER_CM)))


def fill(polygons: Iterable[ArrayLike]) -> np.ndarray:
    return draw(map(to_pixels, polygons), SIZE, None)


def blur(image: np.ndarray, cm: float) -> np.ndarray:
    """Only the part near the paint is worked on, since most charts are nearly empty."""
    sigma, blurred = cm * PIXELS_PER_CM, np.zeros_like(image)
    left, top, width, height = cv2.boundingRect((image != 0).view(np.uint8))
    pad = int(4 * sigma) + 2
    near = np.s_[max(top - pad, 0) : top + height + pad, max(left - pad, 0) : left + width + pad]
    blurred[near] = cv2.GaussianBlur(image[near], (0, 0), sigma)
    return blurred


def spot(x: float, y: float, width: float, height: float) -> np.ndarray:
    """A soft patch on both sides of the face."""
    across, down = ((abs(X) - float(x)) / float(width)) ** 2, ((Y - float(y)) / float(height)) ** 2
    return np.exp(-np.minimum(across, 30)) * np.exp(-np.minimum(down, 30))


def step(value: np.ndarray) -> np.ndarray:
    """0 below -0.5, 1 above 0.5."""
    return np.clip(value + 0.5, 0, 1)


def noise(rng: Generator, cm: float, stretch: float = 1, size: int = SIZE) -> np.ndarray:
    """Smooth noise of about unit variance, with grains `stretch` times as tall as wide."""
    cells = SIZE / PIXELS_PER_CM / cm
    grains = rng.standard_normal((int(cells / stretch) + 2, int(cells) + 2), np.float32)
    return cv2.resize(grains, (size, size), interpolation=cv2.INTER_CUBIC)


def coat(image: np.ndarray, colour: ArrayLike, cover: np.ndarray) -> None:
    """Lay a colour over a (3, height, width) image, in place."""
    paint = np.asarray(colour, np.float32)
    image += ((paint[:, None, None] if paint.ndim == 1 else paint) - image) * cover


def tint(image: np.ndarray, factors: ArrayLike, cover: np.ndarray) -> None:
    """Multiply a (3, height, width) image by colour factors where it is covered, in place."""
    image *= 1 + (np.asarray(factors, np.float32) - 1)[:, None, None] * cover


def lookup(texture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Sample (channels, SIZE, SIZE) at the chart pixels (2, height, width)."""
    x, y = pixels
    return np.stack(
        [cv2.remap(c, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for c in texture]
    )
