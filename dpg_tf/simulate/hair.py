"""Scalp hair and fringes, painted in the head's own frame so that the brows do not move them."""

import numpy as np
from numpy.random import Generator

from dpg_tf.simulate.canvas import X, Y, blur, noise, step, stroke

_COLOURS = np.array(
    [(20, 17, 16), (38, 28, 24), (62, 43, 32), (104, 72, 48), (186, 150, 100), (140, 70, 38)]
)


def hair_colour(rng: Generator, tone: float, age: float) -> np.ndarray:
    srgb = _COLOURS[rng.integers(2 if rng.random() < 1.3 * tone else len(_COLOURS))]
    if rng.random() < 0.6 * age:
        srgb = np.full(3, rng.uniform(100, 210))
    return ((srgb / 255) ** 2.2 * rng.lognormal(0, 0.2)).astype(np.float32)


def paint_hair(rng: Generator, colour: np.ndarray) -> np.ndarray:
    """Five charts: red, green, blue, the cover over the skin, and the mass behind the head."""
    sheen = 0.3 * noise(rng, 0.1, rng.uniform(1, 25)) + 0.3 * noise(rng, 0.6, 4) - 0.3
    strands = colour[:, None, None] * np.exp(sheen)
    ragged = 0.25 * noise(rng, 0.12, 6) + 0.2 * noise(rng, 1.5)
    hairline = rng.uniform(9.3, 11.4) - rng.uniform(3, 6) * (abs(X) / 7.5) ** rng.uniform(3, 7)
    length = rng.choice([3.0, -3.0, -14.0], p=[0.5, 0.15, 0.35]).item()
    cover = step(1.5 * (Y - hairline + ragged)) * step(Y - length + ragged)
    if rng.random() < 0.28:
        cover = np.maximum(cover, _fringe(rng))
    outline = 1 - (X / rng.uniform(8.3, 11)) ** 2 - (np.maximum(Y - 4, 0) / 8) ** 2
    behind = step(12 * outline + ragged) * step(Y - length + ragged)
    if rng.random() < 0.08:
        cover, behind = cover * rng.uniform(0, 0.4), 0 * behind
    return np.stack([*strands, cover, behind]).astype(np.float32)


def _fringe(rng: Generator) -> np.ndarray:
    count = int(rng.choice([25, 120, 400]))
    ends = rng.uniform(-7, 7, 24)[rng.integers(24, size=count)] + rng.normal(0, 0.3, count)
    lowest, slope = rng.uniform(5.6, 8.8), rng.normal(0, 0.25)
    tips = np.maximum(lowest + slope * ends + rng.normal(0, 0.5, count), 4.6)
    fall = np.linspace(0, 1, 6)[None]
    roots = 0.6 * ends[:, None] + rng.normal(0, 2)
    xs = roots + (ends[:, None] - roots) * fall ** rng.uniform(0.6, 1.5)
    cover = stroke(np.stack([xs, 12 + (tips[:, None] - 12) * fall], -1))
    return np.clip(0.6 * cover + blur(cover, 0.12), 0, 1)
