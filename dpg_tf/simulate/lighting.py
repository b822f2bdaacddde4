"""Lamps, their shadows, and the light that a surface sends to the camera."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from dpg_tf.simulate.raster import exposure, rasterise

_SHADOW_MAP, _SHADOW_PIXELS_PER_CM = 128, 4.5
_SCATTER_CM = (0.14, 0.08, 0.06)  # red light travels furthest under the skin


@dataclass(frozen=True)
class Lamp:
    direction: np.ndarray  # towards the lamp
    colour: np.ndarray
    softness: float  # 0 for a point, 1 for a large window

    @classmethod
    def random(cls, rng: Generator, power: float, spread: float) -> Lamp:
        azimuth = np.clip(rng.normal(0, 0.75 * spread), -1.7, 1.7)
        elevation = np.clip(rng.normal(0.4, 0.4 * spread), -0.6, 1.25)
        level = np.cos(elevation)
        direction = [np.sin(azimuth) * level, np.sin(elevation), np.cos(azimuth) * level]
        colour = power * np.exp(rng.normal(0, 0.1) * np.array([1, 0, -1]))
        return cls(np.array(direction, np.float32), colour.astype(np.float32), rng.random())


def reach(lamp: Lamp, vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """How much of the lamp each vertex sees, 0-1."""
    across = np.cross([0.01, 1, 0], lamp.direction)
    across /= np.linalg.norm(across)
    sideways = _SHADOW_PIXELS_PER_CM * np.array([across, np.cross(lamp.direction, across)])
    seen = vertices @ np.array([*sideways, lamp.direction], np.float32).T
    seen[:, :2] += _SHADOW_MAP / 2
    return exposure(seen, rasterise(seen, triangles, _SHADOW_MAP)[0], 0.7 + 2.3 * lamp.softness)


@dataclass(frozen=True)
class Lighting:
    lamps: tuple[Lamp, Lamp]
    ambient: float
    brightness: float  # of skin in the picture, after the camera has adapted
    contrast: float

    @classmethod
    def random(cls, rng: Generator, harshness: float = 1.0) -> Lighting:
        spread = harshness * rng.uniform(0.3, 1.2)
        lamps = Lamp.random(rng, 1, spread), Lamp.random(rng, rng.uniform(0, 0.8), 1.3 * spread)
        return cls(
            lamps,
            ambient=0.08 + rng.random() ** 1.5,
            brightness=rng.lognormal(-0.1, 0.3 * harshness),
            contrast=rng.lognormal(0.12, 0.15 * harshness),
        )

    def shine(
        self,
        normals: np.ndarray,
        reaches: np.ndarray,
        openness: np.ndarray,
        polish: np.ndarray,
        pixels_per_cm: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The diffuse light (3, size, size) and the highlights (size, size) on a surface."""
        sky = self.ambient * openness * (0.65 + 0.25 * normals[1] + 0.2 * normals[2])
        diffuse, highlights = np.stack([sky] * 3), np.zeros_like(sky)
        for lamp, reached in zip(self.lamps, reaches, strict=True):
            wrap = 0.05 + 0.35 * lamp.softness
            facing = np.maximum(np.tensordot(lamp.direction, normals, 1) + wrap, 0) / (1 + wrap)
            diffuse += lamp.colour[:, None, None] * (facing * reached * (0.35 + 0.65 * openness))
            halfway = lamp.direction + np.array([0, 0, 1], np.float32)
            aim = np.tensordot(halfway / np.linalg.norm(halfway), normals, 1)
            highlights += lamp.colour[1] * reached * np.exp(np.maximum(polish * (aim - 1), -20))
        for channel, cm in zip(diffuse, _SCATTER_CM, strict=True):
            channel += 0.45 * (cv2.GaussianBlur(channel, (0, 0), cm * pixels_per_cm) - channel)
        power = 0.8 * self.ambient + 0.65 * float(sum(lamp.colour[1] for lamp in self.lamps))
        return diffuse / power, highlights * openness / power

    def develop(self, light: np.ndarray, skin_level: float) -> np.ndarray:
        """Linear light (3, size, size) as 8-bit RGB, exposed part of the way for the skin."""
        light = np.maximum(light, 1e-5) * (self.brightness * (0.38 / skin_level) ** 0.45)
        shown = (1.15 * light / (1 + 0.3 * light)) ** (self.contrast / 2.2)
        return cv2.merge([cv2.convertScaleAbs(channel, alpha=255) for channel in shown])
