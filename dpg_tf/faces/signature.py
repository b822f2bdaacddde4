"""Tells whether a face was seen earlier in the same recording, from texture, colour and hair.

Nothing here is learnt. Signatures compare only under much the same camera and light, and they
are never stored.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.chart import X, Y, unwrap
from dpg_tf.faces.mesh import head_pose
from dpg_tf.faces.picture import Picture

# Look-alikes here are rendered people of one skin tone in one studio, with four views of each.
SAME_VIEW = 0.4
"""A distance below which two views hardly differ."""
SAME_PERSON = 0.95
"""A distance that 1 in 2,000 pairs of look-alikes fall below."""
LIKELY_SAME_PERSON = 1.1
"""The same for 1 in 100."""
POSSIBLY_SAME_PERSON = 1.2
"""The same for 1 in 25."""

_CELLS = np.s_[1::2, 1::2]
_OVAL = ((X / 66) ** 2 + (np.maximum(Y + 10, 0) / 92) ** 2 < 1) & (
    (X / 72) ** 2 + (np.minimum(Y + 30, 0) / 70) ** 2 < 1
)
_FACE, _ABOVE_MOUTH = _OVAL[_CELLS], (_OVAL & (Y < 20))[_CELLS]
_DIRECTIONS = np.array([f(np.arange(8) * math.tau / 8) for f in (np.sin, np.cos)], np.float32)

# For texture, colour and hair: the difference that 1 in 100 pairs of rendered people stay below.
_UNITS = np.array([0.276, 0.01, 0.008, 0.117])
_WEIGHTS = np.array([3.0, 0.5, 0.6, 1.0])
_LARGEST = np.array([math.inf, 2.5, 2.5, 2.5])  # so that another lamp or backdrop does not decide
_PER_TURN = 1.0  # all distances grow by this, times the square of the turn between two views
_LEAST_SHARED = 0.6  # of the texture, where a face is partly out of the picture

# Two people in masks look alike. These factors bring rendered look-alikes as far apart as ever.
_WHEN_HIDDEN = np.array([1.4, 1.4, 1.9])  # for each of `aus.FACE_PARTS`
_WHEN_GREY = 1.6
_COLOURFUL = 0.02  # the spread of a face's colours
_DETAILED = 0.85  # the energy of its texture, which blur and overexposure take away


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
    caution: float
    """1 for a clear view, and more for one that shows less of what sets people apart."""
    turn: float
    """Radians to either side."""


def signature_of(image: Picture, mesh: np.ndarray, hidden: np.ndarray | None = None) -> Signature:
    """`hidden` says for each of `aus.FACE_PARTS` whether it cannot be seen."""
    face, hair = unwrap(image, mesh)
    grey = face.logs @ np.full(3, 1 / 3, np.float32)
    detail = _blur(grey - _blur(grey, 3), 0.6)
    strengths = _blur(np.maximum(np.dstack(np.gradient(detail)) @ _DIRECTIONS, 0), 1.2)[_CELLS]
    texture = strengths / np.sqrt((strengths**2).sum(axis=2, keepdims=True) + 1e-4)
    skin = _medians(face.logs[_CELLS][_FACE].T)
    colours = _blur(np.diff(face.logs), 1.2)[_CELLS] - np.diff(skin)
    grey_caution = np.interp(colours[_FACE].std(axis=0).mean(), [0, _COLOURFUL], [_WHEN_GREY, 1])
    energy = (texture[_ABOVE_MOUTH] ** 2).sum(axis=1).mean()
    covers = [] if hidden is None else _WHEN_HIDDEN[hidden]
    caution = grey_caution * max(1, _DETAILED / (energy + 1e-6), *covers)
    texture[~face.inside[_CELLS]] = colours[~face.inside[_CELLS]] = hair.logs[~hair.inside] = np.nan
    return Signature(
        texture[_ABOVE_MOUTH],
        np.diff(skin),
        colours[_FACE].ravel(),
        (hair.logs - skin).ravel(),
        float(caution),
        abs(head_pose(mesh)[1]),
    )


def distances(one: Signature, others: Sequence[Signature]) -> np.ndarray:
    """To each of the others; infinite where too little of the face is in both."""
    texture, tone, colours, hair, caution, turn = map(np.array, zip(*others, strict=True))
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
    cues = np.minimum(np.nan_to_num(cues / _UNITS, nan=1), _LARGEST)
    distance = cues @ _WEIGHTS / _WEIGHTS.sum() / (1 + _PER_TURN * (turn - one.turn) ** 2)
    return np.where(shared < _LEAST_SHARED, math.inf, distance * np.minimum(caution, one.caution))


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)


def _medians(values: np.ndarray) -> np.ndarray:
    """Along the last axis, without NaN; many times as fast as np.nanmedian."""
    middle = np.isfinite(values).sum(axis=-1, keepdims=True) // 2
    return np.take_along_axis(np.sort(values), middle, -1)[..., 0]
