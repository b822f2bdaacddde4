"""What a face looks like, well enough to notice that a track has passed to someone else.

This is no face recognition: looks compare only within one scene and at a similar pose.
"""

import cv2
import numpy as np

from dpg_tf.faces.mesh import Fit

SAME_LOOK = 0.045
"""The largest `difference` that one steady face shows from moment to moment."""

_BLUR_SIZE = 48
_BETWEEN_EYES = 168
_HAIRLINE = [127, 162, 21, 54, 103, 67, 109, 10, 338, 297, 332, 284, 251, 389, 356]
_HAIR_REACH = np.linspace(0.1, 0.3, 6, dtype=np.float32)[:, None, None]
_LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 20)  # the offset calms noise in shadows


def look_of(image: np.ndarray, fit: Fit) -> np.ndarray:
    """Log colours under the mesh and in the hair; the mesh takes out most pose and expression."""
    points = fit.mesh[:, :2]
    hairline = points[_HAIRLINE]
    hair = hairline + _HAIR_REACH * (hairline - points[_BETWEEN_EYES])
    places = fit.region.to_picture(np.concatenate([points[::2], *hair]), _BLUR_SIZE)
    blurred = fit.region.sample(image, _BLUR_SIZE, oversample=2)
    colours = cv2.remap(
        blurred, places[None].astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    return _LOG_LEVELS[colours.ravel()]


def difference(first: np.ndarray, second: np.ndarray) -> float:
    """The typical relative change of colour; medians ignore exposure and a partial cover."""
    change = first - second
    return _middle(np.abs(change - _middle(change)))


def _middle(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2])  # ten times as fast as np.median
