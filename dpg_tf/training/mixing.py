"""Two faces mixed into one, in the manner of CutMix, to teach what coding seldom shows."""

import cv2
import numpy as np
from numpy.random import Generator

_EYE_CORNERS = ((36, 39), (42, 45))
_LIDS_RADII, _LIDS_RISE = (0.72, 0.42), 0.08  # in widths of the eye


def join_halves(right: np.ndarray, left: np.ndarray, rng: Generator) -> np.ndarray:
    """A crop with the right side of one person's face and the left side of another's."""
    side = len(right)
    middle = np.s_[side // 3 : -side // 3, side // 3 : -side // 3]
    left = left * (right[middle].mean(axis=(0, 1)) + 1) / (left[middle].mean(axis=(0, 1)) + 1)
    share = ((np.arange(side) - (side - 1) / 2) / rng.uniform(1, side / 8) + 0.5).clip(0, 1)
    return (right + (left - right) * share[:, None]).clip(0, 255).astype(np.uint8)


def with_other_eyes(
    crop: np.ndarray, points: np.ndarray, other: np.ndarray, other_points: np.ndarray
) -> np.ndarray:
    """A crop with the eyes and lids of another. The points are each one's 68 landmarks."""
    mixed, (y, x) = crop.astype(np.float32), np.indices(crop.shape[:2])
    for corners in map(list, _EYE_CORNERS):
        here, there = (eye[corners] @ [1, 1j] for eye in (points, other_points))
        turn = (here[1] - here[0]) / (there[1] - there[0])
        shift, width = here[0] - turn * there[0], abs(here[1] - here[0])
        warp = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        moved = cv2.warpAffine(other, warp, crop.shape[:2], borderMode=cv2.BORDER_REPLICATE)
        offset = (x + 1j * y - here.mean()) / width + 1j * _LIDS_RISE
        radius = np.hypot(offset.real / _LIDS_RADII[0], offset.imag / _LIDS_RADII[1])
        rim = ((radius > 0.9) & (radius < 1.5)).ravel()
        ours, theirs = (rim @ image.reshape(-1, 3).astype(float) + 1 for image in (crop, moved))
        mixed += (moved * ours / theirs - mixed) * ((1.25 - radius) / 0.45).clip(0, 1)[..., None]
    return mixed.clip(0, 255).astype(np.uint8)
