"""Tells a picture of a face, such as a portrait on the wall, from a living one."""

import cv2
import numpy as np

from dpg_tf.faces.align import crop_face
from dpg_tf.faces.picture import Picture

SHORTEST_SECONDS = 1.5

_SIDE = 56
_LEFT, _TOP, _RIGHT, _BOTTOM = 12, 12, 44, 48  # brows to lips, with no background
_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-4)
# A view's residual is 1 minus its correlation with the first.
_NOISE = 0.02  # noise and compression stay below this, and a blink or a turn does not
_NOISE_PER_SECOND = 0.0005  # of the mean: people can hold still for a few seconds
_STRAY_SHARE = 0.02


class StillnessTest:
    """Follows one face. It is still while each view is an affine image of the first.

    That holds for a flat picture whatever the camera and the light do. A living face blinks or
    turns, and once it has, the test costs nothing more.
    """

    def __init__(self) -> None:
        self._template: np.ndarray | None = None
        self._start = self._end = 0.0
        self._views = self._changed = 0
        self._residuals = 0.0

    @property
    def is_still(self) -> bool:
        seconds = self._end - self._start
        quiet = self._residuals <= self._views * seconds * _NOISE_PER_SECOND
        return seconds >= SHORTEST_SECONDS and quiet and not self.has_moved

    @property
    def has_moved(self) -> bool:
        return self._changed > max(1, _STRAY_SHARE * self._views)

    def update(self, image: Picture, mesh: np.ndarray, timestamp: float) -> None:
        if self.has_moved:
            return
        grey = cv2.cvtColor(crop_face(image, mesh, _SIDE), cv2.COLOR_RGB2GRAY)
        view = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
        if self._template is None:
            self._template, self._start = view[_TOP:_BOTTOM, _LEFT:_RIGHT], timestamp
        else:
            residual = 1 - _correlation(self._template, view)
            self._changed += residual > _NOISE
            self._residuals += min(residual, _NOISE)
        self._views, self._end = self._views + 1, timestamp


def _correlation(template: np.ndarray, view: np.ndarray) -> float:
    """After the best affine alignment, by Evangelidis and Psarakis's ECC."""
    guess = np.array([[1, 0, _LEFT], [0, 1, _TOP]], np.float32)
    try:
        return cv2.findTransformECC(template, view, guess, cv2.MOTION_AFFINE, _STEPS, None, 1)[0]  # type: ignore[call-overload]
    except cv2.error:  # raised for views too unlike to align
        return 0
