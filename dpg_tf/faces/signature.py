"""Tells whether a face was seen earlier in the same recording, from texture, colour and hair.

Nothing here is learnt. Signatures compare only under much the same camera and light, and they
are never stored.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.chart import X, Y, unwrap
from dpg_tf.faces.mesh import Fit, head_pose
from dpg_tf.faces.picture import Picture

SAME_PERSON = 0.85
"""A distance that rendered look-alikes hardly ever fall below."""

_CELLS = np.s_[1::2, 1::2]
_OVAL = ((X / 66) ** 2 + (np.maximum(Y + 10, 0) / 92) ** 2 < 1) & (
    (X / 72) ** 2 + (np.minimum(Y + 30, 0) / 70) ** 2 < 1
)
_FACE, _ABOVE_MOUTH = _OVAL[_CELLS], (_OVAL & (Y < 20))[_CELLS]
_DIRECTIONS = np.array([f(np.arange(8) * math.tau / 8) for f in (np.sin, np.cos)], np.float32)

# For texture, colour and hair: the difference that 1 in 100 pairs of rendered people stay below.
_UNITS = np.array([0.276, 0.01, 0.008, 0.117])
_WEIGHTS = np.array([3.0, 0.5, 0.6, 1.0])
_LARGEST = np.array([math.inf, 2.5, 2.5, 2.5])  # another lamp or backdrop must not outweigh the rest
_COLOURFUL = 0.02  # the spread of a face's colours; in black and white, all faces agree in colour
_PER_TURN = 1.0  # all distances grow by this, times the square of the turn between two views
_LEAST_SHARED = 0.6  # of the texture, where a face is partly out of the picture

_GALLERY_SIZE = 24
_SAME_VIEW = 0.4


class Signature(NamedTuple):
    """One view of a face. What lies outside the picture is NaN."""

    texture: np.ndarray
    """(cells, 8): histograms of oriented gradients, from the forehead to the nose."""
    tone: np.ndarray
    """The skin's log ratios of the channels. Exposure leaves them alone; white balance does not."""
    colours: np.ndarray
    """The same for each cell, relative to the skin."""
    hair: np.ndarray
    """Log colours, relative to the skin."""
    colourfulness: float
    turn: float
    """Radians to either side."""


def signature_of(image: Picture, fit: Fit) -> Signature:
    face, hair = unwrap(image, fit)
    grey = face.logs @ np.full(3, 1 / 3, np.float32)
    detail = _blur(grey - _blur(grey, 3), 0.6)
    strengths = _blur(np.maximum(np.dstack(np.gradient(detail)) @ _DIRECTIONS, 0), 1.2)[_CELLS]
    texture = strengths / np.sqrt((strengths**2).sum(axis=2, keepdims=True) + 1e-4)
    skin = _medians(face.logs[_CELLS][_FACE].T)
    colours = _blur(np.diff(face.logs), 1.2)[_CELLS] - np.diff(skin)
    colourfulness = min(float(colours[_FACE].std(axis=0).mean()) / _COLOURFUL, 1)
    texture[~face.inside[_CELLS]] = colours[~face.inside[_CELLS]] = hair.logs[~hair.inside] = np.nan
    return Signature(
        texture[_ABOVE_MOUTH],
        np.diff(skin),
        colours[_FACE].ravel(),
        (hair.logs - skin).ravel(),
        colourfulness,
        abs(head_pose(fit.mesh)[1]),
    )


def distances(one: Signature, others: Sequence[Signature]) -> np.ndarray:
    """To each of the others; infinite where too little of the face is in both."""
    texture, tone, colours, hair, colourfulness, turn = map(np.array, zip(*others, strict=True))
    change = texture - one.texture
    cells = np.sqrt(np.einsum("ncd,ncd->nc", change, change))
    shared = np.isfinite(cells).mean(axis=1)
    cues = np.c_[
        np.nan_to_num(cells).mean(axis=1) / np.maximum(shared, _LEAST_SHARED),
        np.abs(tone - one.tone).mean(axis=1),
        _medians(np.abs(colours - one.colours)),
        _medians(np.abs(hair - one.hair)),
    ]
    # A cue that tells nothing counts as it would for look-alikes.
    global LAST; LAST=cues
    cues = np.minimum(np.nan_to_num(cues / _UNITS, nan=1), _LARGEST)
    cues[:, 1:3] += 1 - np.maximum(colourfulness, one.colourfulness)[:, None]
    distance = cues @ _WEIGHTS / _WEIGHTS.sum() / (1 + _PER_TURN * (turn - one.turn) ** 2)
    return np.where(shared < _LEAST_SHARED, math.inf, distance)


class Gallery:
    """A bounded set of one person's different views. That which was seen longest ago goes first."""

    def __init__(self, views: Iterable[Signature] = ()) -> None:
        self.views = list(views)

    def add(self, view: Signature) -> None:
        if self.views and (apart := distances(view, self.views)).min() < _SAME_VIEW:
            view = self.views.pop(apart.argmin())
        if np.isfinite(view.texture).mean() >= _LEAST_SHARED:
            self.views = [*self.views, view][-_GALLERY_SIZE:]

    def distance(self, views: Iterable[Signature]) -> float:
        """That of the nearest pair."""
        nearest = (distances(view, self.views).min() for view in views if self.views)
        return float(min(nearest, default=math.inf))


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)


def _medians(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without NaN; many times as fast as np.nanmedian."""
    middle = np.isfinite(values).sum(axis=-1, keepdims=True) // 2
    return np.take_along_axis(np.sort(values), middle, -1)[..., 0]
