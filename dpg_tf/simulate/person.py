"""Everything that stays the same about one simulated person."""

import numpy as np
from numpy.random import Generator

from dpg_tf.simulate.canvas import noise
from dpg_tf.simulate.hair import hair_colour, paint_hair
from dpg_tf.simulate.head import Head, sculpted_shapes
from dpg_tf.simulate.portrait import Portrait
from dpg_tf.simulate.props import Glasses
from dpg_tf.simulate.rig import Rig
from dpg_tf.simulate.skin import paint_skin, skin_colour
from dpg_tf.simulate.wrinkles import Wrinkles

_IRISES = np.array([(30, 20, 16), (62, 38, 24), (98, 72, 40), (80, 88, 70), (88, 104, 120)])


class Population:
    """Draws people from a rig, and holds the chart on which all of their skins are painted."""

    def __init__(self, rig: Rig) -> None:
        self.rig, self.shapes = rig, sculpted_shapes(rig)
        # Half-shut eyes give the upper lids room on the chart.
        self.chart = unwrapped(rig.neutral + 0.5 * rig.shapes["eyeBlink"])


def unwrapped(points: np.ndarray) -> np.ndarray:
    """A frontal view of the points, with the sides of the head folded out."""
    x, y, z = points.T
    sideways = np.clip(x * abs(x) / 25, -1, 1)
    return np.stack([x + 0.6 * sideways * np.maximum(7.5 - z, 0), y], 1)


class Person:
    def __init__(
        self, population: Population, rng: Generator, photo: Portrait | None = None
    ) -> None:
        """With a `photo`, the person wears its skin, brows and lips."""
        rig, chart = population.rig, population.chart[population.rig.landmarks]
        self.tone = photo.tone if photo else rng.random() ** 1.3
        age = rng.random() ** (4 if photo else 1.5)  # a photo brings lines of its own
        self.head = Head(rig, population.shapes, rng)
        self.wrinkles = Wrinkles(rng, age)
        self.colour = skin_colour(rng, self.tone)
        hair = hair_colour(rng, self.tone, age)
        self.skin = (
            photo.texture(rng, self.colour, chart)
            if photo
            else paint_skin(rng, self.colour, hair, chart)
        )
        self.hair = paint_hair(rng, hair)
        self.oil = rng.uniform(0.02, 0.14) * np.exp(0.3 * noise(rng, 2) + 0.2 * noise(rng, 0.12))
        self.oil *= np.minimum(self.skin[0] / self.colour[0], 1) ** 2  # brows and beards are matt
        self.polish = rng.uniform(12, 45)
        iris = _IRISES[rng.integers(2 if rng.random() < 1.5 * self.tone else len(_IRISES))]
        self.iris, self.iris_radius = (iris / 255) ** 2.2, rng.uniform(0.53, 0.66)
        whiteness = (self.colour.mean() / 0.45) ** 0.55
        self.sclera = (
            whiteness * rng.uniform(0.22, 0.7) * np.array([1, 0.82, 0.77]) ** rng.uniform(0.4, 2)
        )
        self.teeth = whiteness * rng.uniform(0.55, 1.0) * np.array([1, 0.9, rng.uniform(0.6, 0.85)])
        self.lashes = rng.uniform(0.15, 0.6)
        self.lid_shadow = rng.uniform(0.3, 0.9)
        self.creasing = rng.uniform(0.35, 1.1)
        self.glasses = Glasses(rng, self.head.rest[rig.landmarks]) if rng.random() < 0.2 else None
