"""A quick appearance descriptor, to notice in each frame that a track may have changed hands.

Appearances compare only within one scene and at a similar pose. `faces.signature` is the surer.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.mesh import Fit
from dpg_tf.faces.picture import Picture

SAME_APPEARANCE = 0.2
"""An `appearance_distance` that one rendered face stays below, and two rendered people exceed."""

SNAPSHOT_SIZE = 96

_BLUR_SIZE = 32
_MIN_CONTRAST = 0.05
_BETWEEN_EYES = 168
_HAIRLINE = [127, 162, 21, 54, 103, 67, 109, 10, 338, 297, 332, 284, 251, 389, 356]
_HAIR_REACH = np.linspace(0.1, 0.3, 6, dtype=np.float32)[:, None, None]
_SHADOW = np.float32(20)  # added before the logarithm, to calm the noise in shadows


class Appearance(NamedTuple):
    colours: np.ndarray
    """Log colours under the mesh and in the hair; the mesh takes out most pose and expression."""
    contrast: float
    snapshot: np.ndarray
    """The picture of the fit's region that they come from."""


def appearance_of(image: Picture, fit: Fit) -> Appearance:
    points = fit.mesh[:, :2]
    hairline = points[_HAIRLINE]
    hair = hairline + _HAIR_REACH * (hairline - points[_BETWEEN_EYES])
    places = fit.region.to_picture(np.concatenate([points[::2], *hair]), _BLUR_SIZE)
    snapshot = fit.region.sample(image, SNAPSHOT_SIZE)
    blurred = cv2.resize(snapshot, (_BLUR_SIZE, _BLUR_SIZE), interpolation=cv2.INTER_AREA)
    colours = cv2.remap(
        blurred, places[None].astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    logs = np.log(colours.ravel() + _SHADOW)
    return Appearance(logs, max(_median_deviation(logs), _MIN_CONTRAST), snapshot)


def appearance_distance(first: Appearance, second: Appearance) -> float:
    """The typical change of colour over contrast; it ignores exposure and partial occlusion."""
    change = _median_deviation(first.colours - second.colours)
    return change / math.sqrt(first.contrast * second.contrast)


def _median_deviation(values: np.ndarray) -> float:
    return _median(np.abs(values - _median(values)))


def _median(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2])  # ten times as fast as np.median
