"""What a face looks like, well enough to notice that a track has passed to someone else.

This is no face recognition: looks compare only within one scene and at a similar pose.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.mesh import Fit

SAME_LOOK = 0.2
"""A `difference` that one rendered face stays below, and that two rendered people exceed."""

_BLUR_SIZE = 32
_MIN_CONTRAST = 0.05
_UNMOVED = 0.1  # of the range of tones; a mesh is then off by about 1/300 of the face's size
_BETWEEN_EYES = 168
_HAIRLINE = [127, 162, 21, 54, 103, 67, 109, 10, 338, 297, 332, 284, 251, 389, 356]
_HAIR_REACH = np.linspace(0.1, 0.3, 6, dtype=np.float32)[:, None, None]
_SHADOW = np.float32(20)  # added before the logarithm, to calm the noise in shadows


class Look(NamedTuple):
    colours: np.ndarray
    """Log colours under the mesh and in the hair; the mesh takes out most pose and expression."""
    contrast: float
    thumbnail: np.ndarray


def look_of(image: np.ndarray, fit: Fit) -> Look:
    points = fit.mesh[:, :2]
    hairline = points[_HAIRLINE]
    hair = hairline + _HAIR_REACH * (hairline - points[_BETWEEN_EYES])
    places = fit.region.to_picture(np.concatenate([points[::2], *hair]), _BLUR_SIZE)
    blurred = _thumbnail(image, fit)
    colours = cv2.remap(
        blurred, places[None].astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    logs = np.log(colours.ravel() + _SHADOW)
    return Look(logs, max(_spread(logs), _MIN_CONTRAST), blurred)


def unmoved(image: np.ndarray, fit: Fit, look: Look) -> bool:
    """Whether the face is so like it was at `fit` that its mesh still holds."""
    change = cv2.norm(_thumbnail(image, fit), look.thumbnail, cv2.NORM_INF)
    return change < _UNMOVED * np.ptp(look.thumbnail)


def _thumbnail(image: np.ndarray, fit: Fit) -> np.ndarray:
    return fit.region.sample(image, _BLUR_SIZE, oversample=3)


def difference(first: Look, second: Look) -> float:
    """The typical change of colour, against contrast; it ignores exposure and a partial cover."""
    return _spread(first.colours - second.colours) / math.sqrt(first.contrast * second.contrast)


def _spread(values: np.ndarray) -> float:
    return _middle(np.abs(values - _middle(values)))


def _middle(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2])  # ten times as fast as np.median
