"""Random changes to a crop that leave its AUs as they are.

They are made in NumPy, so that they do not depend on the number of devices.
"""

import cv2
import numpy as np
from numpy.random import Generator

from dpg_tf.training.recipes import Recipe

# How faces differ at strength 1: standard deviations of build, and of skin and light.
_STRETCH, _GAIN, _TINT, _GAMMA = 0.04, 0.15, 0.06, 0.2
# Smooth noise in the log of the picture: its deviation, cells across, and colour channels.
_BLOTCHES = ((0.15, 3, 1), (0.06, 8, 1), (0.03, 20, 1), (0.02, 56, 1), (0.03, 6, 3))
_DEGRADED_SHARE = 0.3


def augment(crop: np.ndarray, recipe: Recipe, rng: Generator) -> np.ndarray:
    """A random `size` square of a crop with its border, as if of another person and camera."""
    size, strength = recipe.size, max(recipe.identity, recipe.distortion)
    warp = np.eye(2) + rng.normal(0, _STRETCH * strength, (2, 2))
    middle = np.full(2, (size - 1) / 2)
    reach = round(recipe.shift * recipe.border)
    offset = recipe.border + rng.integers(-reach, reach + 1, 2)
    shift = middle + offset - warp @ middle
    crop = cv2.warpAffine(
        crop,
        np.column_stack([warp, shift]),
        (size, size),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    if recipe.distortion:
        crop = _retexture(crop, recipe.distortion, rng)
    gain, gamma, *tint = np.exp(rng.normal(0, [_GAIN, _GAMMA, _TINT, _TINT, _TINT]) * strength)
    tones = np.linspace(0, 1, 256)[:, None, None] ** gamma * gain * np.array(tint)
    crop = cv2.LUT(crop, np.rint(255 * tones.clip(0, 1)).astype(np.uint8))
    if recipe.distortion and rng.random() < _DEGRADED_SHARE * recipe.distortion:
        crop = _degrade(crop, rng)
    return crop


def _retexture(crop: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Other sharpness, shading, saturation and haze, so that none of them tells an AU."""
    image: np.ndarray = crop.astype(np.float32)
    size = crop.shape[:2]
    for radius, mean, deviation in ((1.0, 0.3, 0.45), (3.0, 0.05, 0.2)):
        detail = strength * rng.normal(mean, deviation)
        image = cv2.addWeighted(
            image, 1 + detail, cv2.GaussianBlur(image, (0, 0), radius), -detail, 0
        )
    logs = np.zeros_like(image)
    for deviation, cells, channels in _BLOTCHES:
        grains = rng.standard_normal((cells, cells, channels), np.float32)
        grains *= strength * deviation * rng.normal()
        logs += cv2.resize(grains.repeat(3 // channels, axis=2), size)
    image *= cv2.exp(logs)
    saturation = rng.lognormal(0, 0.3 * strength) * (rng.random() > 0.05)
    haze = min(max(rng.normal(0, 0.18 * strength), 0), 0.6)
    colours = (1 - haze) * (saturation * np.eye(3) + (1 - saturation) / 3)
    image = cv2.transform(image, np.c_[colours, np.full(3, haze * image.mean())])
    return image.clip(0, 255).astype(np.uint8)


def _degrade(crop: np.ndarray, rng: Generator) -> np.ndarray:
    """A smaller face in a compressed video."""
    scale = rng.uniform(0.5, 1.3)
    small = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 80))])[1]
    return cv2.resize(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), crop.shape[:2])
