"""Which parts of a face can be seen, and how far its measurement can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from dpg_tf.faces.align import face_region
from dpg_tf.faces.lite import run_network
from dpg_tf.faces.mesh import head_pose, ibug68
from dpg_tf.faces.picture import Picture

VISIBLE = 0.5
"""Below this, a part is hidden and its AUs cannot be measured."""

INPUT_SIZE, INPUT_SHARE = 64, 6 / 7
"""The network sees the middle of the aligned crop, at this size and share of its side."""

_PARTS = slice(17, 27), slice(36, 48), slice(48, 68)
# The shares of each part that may be covered: with no harm, and at which it is quite hidden.
_COVER = ((0.5, 0.9), (0.25, 0.55), (0.25, 0.55))
# Few training photos have a covered mouth, so the network is too sure. With this taken off its
# log-odds, it hides the mouth in about 1 in 200 of the clear ones.
_CAUTION = np.array([0, 0, 1.5])
_PROFILE = math.radians(50)  # the mesh understates a turn: at this, the far eye is out of sight
_PROFILE_SOFTNESS = math.radians(2)
_DARK, _WELL_LIT = 25, 55  # the grey level of a face's brightest tenth
_TINY, _LARGE_ENOUGH = 16, 48  # a face's height in pixels

# Against flicker. A part is hidden at once, but must stay in sight a little to count again.
_HIDING_SECONDS, _SHOWING_SECONDS = 0.03, 0.15
_HYSTERESIS, _SUREST = 0.8, 5.0  # log-odds


class Quality(NamedTuple):
    visibility: np.ndarray
    """0-1 for each of `aus.FACE_PARTS`."""
    confidence: float
    """The lowest of the visibilities and of the scores for size and light."""


class QualityFilter:
    """The quality of one face through the frames of a recording."""

    def __init__(self) -> None:
        self._smoothed, self._bias = np.zeros(len(_PARTS)), np.zeros(len(_PARTS))
        self._timestamp = -math.inf

    def update(self, image: Picture, mesh: np.ndarray, timestamp: float) -> Quality:
        region = face_region(mesh)
        picture = region._replace(side=INPUT_SHARE * region.side).sample(image, INPUT_SIZE, 2)
        light, points = _light(picture), ibug68(mesh)
        outside = ((points < 0) | (points >= image.shape[1::-1])).any(axis=1)
        in_frame = uncovered(np.asarray(outside)).clip(1e-3, 1 - 1e-3)
        odds = np.minimum(part_log_odds(picture, mesh), np.log(in_frame / (1 - in_frame)))
        odds = odds.clip(-_SUREST, _SUREST)

        elapsed, self._timestamp = timestamp - self._timestamp, timestamp
        seconds = np.where(odds < self._smoothed, _HIDING_SECONDS, _SHOWING_SECONDS)
        self._smoothed = odds + (self._smoothed - odds) * np.exp(-elapsed / seconds)
        visibility = 1 / (1 + np.exp(-self._smoothed - self._bias))
        self._bias = np.where(visibility < VISIBLE, -_HYSTERESIS, _HYSTERESIS)

        size = (np.linalg.norm(mesh[152] - mesh[10]) - _TINY) / (_LARGE_ENOUGH - _TINY)
        return Quality(visibility, max(float(min(*visibility, size, light / _WELL_LIT)), 0.0))


def part_log_odds(picture: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    """That each part can be seen in the network's input: uncovered, lit and not in profile."""
    [[odds]] = run_network("visibility", picture, black=0)
    facing = (_PROFILE - abs(head_pose(mesh)[1])) / _PROFILE_SOFTNESS
    return np.minimum(odds - _CAUTION, min(facing, (_light(picture) - _DARK) / 2))


def uncovered(covered: np.ndarray) -> np.ndarray:
    """The visibility of each part, from which of the 68 landmarks are covered."""
    shares = (np.count_nonzero(covered[part]) / (part.stop - part.start) for part in _PARTS)
    return np.array([np.interp(s, ends, [1, 0]) for s, ends in zip(shares, _COVER, strict=True)])


def _light(picture: np.ndarray) -> float:
    quarter = INPUT_SIZE // 4
    levels = np.sort(picture[quarter:-quarter:2, quarter:-quarter:2].max(axis=2), axis=None)
    return float(levels[-len(levels) // 10])
