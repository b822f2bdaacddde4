"""Things in front of and behind the face: clear glasses and backdrops."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from dpg_tf.simulate.canvas import coat, draw, noise

Project = Callable[[np.ndarray], np.ndarray]  # points of the head -> (x, y, nearness)


class Glasses:
    def __init__(self, rng: Generator, landmarks: np.ndarray) -> None:
        eye = landmarks[42:48].mean(0)
        angle = np.linspace(0, 2 * np.pi, 41)
        circle = np.c_[np.cos(angle), np.sin(angle)]
        radii = eye[0] - rng.uniform(0.5, 0.9), rng.uniform(1.3, 2.3)
        rim = np.sign(circle) * abs(circle) ** rng.uniform(0.45, 1) * radii
        rim += eye[:2] + np.array([0.15, rng.uniform(-0.7, 0)])
        lens = np.c_[rim, landmarks[27, 2] + 0.9 - 0.025 * rim[:, 0] ** 2]
        arm = np.linspace(lens[2], landmarks[16] + np.array([0.5, 0.3, 0]), 2)
        flip = np.array([-1, 1, 1])
        self._lenses = [lens, lens * flip]
        self._frame = [*self._lenses, arm, arm * flip, np.array([lens[18], lens[18] * flip])]
        self._thickness = rng.uniform(0.08, 0.45)
        self._colour = rng.uniform(0.4, 1, 3) * rng.choice([0.01, 0.04, 0.4])
        self._glare, self._shade = rng.exponential(0.05), rng.uniform(0, 0.35)
        self._seed = rng.integers(2**31)

    def wear(self, light: np.ndarray, project: Project, nearness: np.ndarray, scale: float) -> None:
        size = len(nearness)
        glass = draw([project(lens)[:, :2] for lens in self._lenses], size, None)
        glints = np.maximum(noise(np.random.default_rng(self._seed), 2, size=size), 0) ** 2
        light *= 1 - self._shade * glass
        light += self._glare * glints * glass
        for wire in map(project, self._frame):
            cover = draw([wire[:, :2]], size, max(1, round(self._thickness * scale)))
            light *= 1 - 0.3 * cv2.blur(np.roll(cover, round(0.4 * scale), 0), (5, 5))
            coat(light, self._colour, cover * (nearness < wire[:, 2].mean() + 2.5))


def backdrop(rng: Generator, size: int) -> np.ndarray:
    """A plain wall or a cluttered room, (3, size, size) in linear light."""
    colour = rng.choice([0.03, 0.2, 0.5, 1.5]) * rng.lognormal(0, 0.25, 3)
    image = colour[:, None, None] * np.exp(rng.exponential(0.3) * noise(rng, 6, size=size))
    image = image.astype(np.float32)
    for _ in range(rng.choice([0, 0, 4, 12])):
        corners = size * (rng.random(2) + rng.normal(0, 0.25, (4, 2)))
        coat(image, rng.random() ** 2 * rng.uniform(0.4, 1, 3), draw([corners], size, None))
    return image
