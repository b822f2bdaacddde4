"""Which parts of a face can be seen, and how far its measurement can be trusted."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.align import face_region
from dpg_tf.faces.lite import run_network
from dpg_tf.faces.mesh import head_pose, ibug68
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region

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
_VIEW_SIZE, _UNCHANGED = 8, 12  # blocks along a side, and the grey levels that one may change by


class Quality(NamedTuple):
    visibility: np.ndarray
    """0-1 for each of `aus.FACE_PARTS`."""
    confidence: float
    """The lowest of the visibilities and of the scores for size and light."""


class QualityFilter:
    """The quality of one face through the frames of a recording."""

    def __init__(self) -> None:
        self._parts = [_PartFilter() for _ in _PARTS]
        self._timestamp = -math.inf
        self._clear_view: np.ndarray | None = None

    def update(self, image: Picture, mesh: np.ndarray, timestamp: float) -> Quality:
        x, y, side, angle = face_region(mesh)
        picture = Region(x, y, INPUT_SHARE * side, angle).sample(image, INPUT_SIZE, 2)
        light = _light(picture)
        odds = np.minimum(self._uncovered_odds(picture), _view_odds(mesh, light))
        points = ibug68(mesh)
        if (outside := (points < 0) | (points >= image.shape[1::-1])).any():
            in_frame = uncovered(np.asarray(outside.any(axis=1))).clip(1e-3, 1 - 1e-3)
            odds = np.minimum(odds, np.log(in_frame / (1 - in_frame)))

        elapsed, self._timestamp = timestamp - self._timestamp, timestamp
        parts = zip(self._parts, odds.tolist(), strict=True)
        visibility = [part.update(own, elapsed) for part, own in parts]
        height = math.dist(mesh[152].tolist(), mesh[10].tolist())
        size = (height - _TINY) / (_LARGE_ENOUGH - _TINY)
        return Quality(np.array(visibility), max(min(*visibility, size, light / _WELL_LIT), 0.0))

    def _uncovered_odds(self, picture: np.ndarray) -> np.ndarray:
        """Once the network is sure of a clear face, nothing can cover it without changing it."""
        view = cv2.resize(picture, (_VIEW_SIZE, _VIEW_SIZE), interpolation=cv2.INTER_AREA)
        if self._clear_view is not None and cv2.absdiff(view, self._clear_view).max() <= _UNCHANGED:
            return np.full(len(_PARTS), _SUREST)
        odds = _network_odds(picture)
        self._clear_view = view if odds.min() >= _SUREST else None
        return odds


class _PartFilter:
    def __init__(self) -> None:
        self._smoothed = self._bias = 0.0

    def update(self, odds: float, elapsed: float) -> float:
        odds = min(max(odds, -_SUREST), _SUREST)
        seconds = _HIDING_SECONDS if odds < self._smoothed else _SHOWING_SECONDS
        self._smoothed = odds + (self._smoothed - odds) * math.exp(-elapsed / seconds)
        visibility = 1 / (1 + math.exp(-self._smoothed - self._bias))
        self._bias = -_HYSTERESIS if visibility < VISIBLE else _HYSTERESIS
        return visibility


def part_log_odds(picture: np.ndarray, mesh: np.ndarray) -> np.ndarray:
    """That each part can be seen in the network's input: uncovered, lit and not in profile."""
    return np.minimum(_network_odds(picture), _view_odds(mesh, _light(picture)))


def _network_odds(picture: np.ndarray) -> np.ndarray:
    [[odds]] = run_network("visibility", picture, black=0)
    return odds - _CAUTION


def _view_odds(mesh: np.ndarray, light: float) -> float:
    facing = (_PROFILE - abs(head_pose(mesh)[1])) / _PROFILE_SOFTNESS
    return min(facing, (light - _DARK) / 2)


def uncovered(covered: np.ndarray) -> np.ndarray:
    """The visibility of each part, from which of the 68 landmarks are covered."""
    shares = (np.count_nonzero(covered[part]) / (part.stop - part.start) for part in _PARTS)
    return np.array([np.interp(s, ends, [1, 0]) for s, ends in zip(shares, _COVER, strict=True)])


def _light(picture: np.ndarray) -> float:
    quarter = INPUT_SIZE // 4
    red, green, blue = picture[quarter:-quarter:2, quarter:-quarter:2].T
    levels = np.sort(np.maximum(np.maximum(red, green), blue), axis=None, kind="stable")
    return float(levels[-len(levels) // 10])
