"""Skin relief: lines that each AU raises, and permanent ones that mean nothing."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from dpg_tf.aus import DEFAULT_AUS, MAX_LEVEL
from dpg_tf.simulate.canvas import X, Y, blur, curve, mirrored, noise, spot, step, stroke
from dpg_tf.simulate.head import SIDE_WIDTH

# The largest share of an AU's full relief that age leaves on a resting face.
_ETCHED = {"AU01": 0.55, "AU02": 0.55, "AU04": 0.4, "AU06": 0.45, "AU12": 0.5, "AU15": 0.4}


class Wrinkles:
    def __init__(self, rng: Generator, age: float) -> None:
        """`age` runs from 0 for smooth skin to 1 for deeply lined skin."""
        self._rng = rng
        self._softness = rng.uniform(0.9, 1.7) - 0.3 * age
        self._unevenness = np.clip(1 + 0.3 * noise(rng, 0.9), 0.1, None)
        depth = rng.uniform(0.55, 1.2) + 0.4 * age
        reliefs = self._forehead() | self._eyes_and_nose() | self._mouth()
        self._actions = {au: depth * relief for au, relief in reliefs.items()}
        self._rest = self._permanent(age)
        for au, share in _ETCHED.items():
            self._rest += share * age * rng.random() * self._actions[au]
        self._onset = rng.uniform(0.8, 1.4)

    def relief(self, sides: np.ndarray) -> np.ndarray:
        """The skin's height on the chart, at the left and right (2, M) levels of DEFAULT_AUS."""
        height, is_left = self._rest.copy(), step(X / (2 * SIDE_WIDTH))
        depths = ((sides.T / MAX_LEVEL) ** self._onset).tolist()
        for au, (left, right) in zip(DEFAULT_AUS, depths, strict=True):
            if (left or right) and au in self._actions:
                height += (right + (left - right) * is_left) * self._actions[au]
        return height

    def _furrows(self, lines: list[np.ndarray], width: float, depth: float) -> np.ndarray:
        """Grooves that fade towards their ends, with the skin bulging beside them."""
        width *= self._softness * self._rng.uniform(0.8, 1.25)
        trimmed = [[line[int(cut * len(line)) : len(line) - int(cut * len(line))] for line in lines]
                   for cut in (0, 0.12, 0.25)]  # fmt: skip
        ink = (stroke(trimmed[0]) + stroke(trimmed[1]) + stroke(trimmed[2])) * self._unevenness
        profile = 0.85 * blur(ink, 3 * width) - 0.6 * blur(ink, 1.3 * width)
        return (profile - 0.25 * blur(ink, 0.5 * width)) * (24 * width * depth)

    def _line(self, knots: ArrayLike, wobble: float = 0.08) -> np.ndarray:
        return curve(self._rng.normal(np.asarray(knots), wobble))

    def _pair(self, *lines: ArrayLike, wobble: float = 0.08) -> list[np.ndarray]:
        """Each line on both sides of the face, not quite alike."""
        return [self._line(side, wobble) for line in lines for side in (line, mirrored(line))]

    def _forehead(self) -> dict[str, np.ndarray]:
        rng = self._rng
        across = np.linspace(-5.6, 5.6, 13)
        arch, dip, spacing = rng.uniform(0, 0.03), rng.uniform(-0.25, 0.5), rng.uniform(0.55, 1.0)
        course = -arch * across**2 - dip * np.exp(-((across / 1.6) ** 2))
        heights = np.arange(rng.uniform(7.0, 7.8), rng.uniform(9, 10.8), spacing)
        lines = [
            self._line(np.c_[across, y + course][rng.integers(3) : 13 - rng.integers(3)])
            for y in heights
        ]
        rows = self._furrows(lines, 0.1, 0.11 * min(rng.uniform(0, 1.8), 1.1))
        middle = np.exp(-((X / rng.uniform(2.4, 3.4)) ** 2))
        apart, top = rng.uniform(0.35, 0.8), rng.uniform(6.2, 7.3)
        frown = self._pair([(apart - 0.05, 4.5), (apart - 0.1, 5.4), (apart + 0.2, top)])
        if rng.random() < 0.4:
            frown = [self._line([(0, 4.7), (0, 5.8), (0, top)], 0.1), *frown[: rng.integers(3)]]
        knit = self._furrows(frown, rng.uniform(0.09, 0.2), rng.uniform(0.02, 0.17))
        knit += rng.uniform(0.08, 0.3) * spot(apart + 0.6, 5.6, 0.55, 0.9)
        knit -= rng.uniform(0, 0.25) * spot(rng.uniform(2.1, 2.8), 6.7, 0.7, 0.55)
        knit += self._furrows([self._line([(-0.8, 4.1), (0, 4.3), (0.8, 4.1)])], 0.08, 0.05)
        return {"AU01": rows * middle, "AU02": rows * (1 - middle), "AU04": knit}

    def _eyes_and_nose(self) -> dict[str, np.ndarray]:
        rng = self._rng
        fan = np.linspace(-0.9, 0.45, rng.integers(3, 6))
        feet = [[(4.8, 3.4 + 0.4 * a), (5.6, 3.4 + a), (6.5, 3.2 + 1.9 * a)] for a in fan]
        low = rng.uniform(1.9, 2.45)
        pouch = [(2.0, 2.8), (2.8, low), (4.0, low), (5.1, 2.8)]
        cheek = self._furrows(self._pair(*feet), 0.07, rng.uniform(0.02, 0.09))
        cheek += self._furrows(self._pair(pouch), 0.11, rng.uniform(0.06, 0.16))
        cheek += 0.25 * rng.random() * spot(4.0, 0.8, 1.6, 1.1)
        slants = [
            [(0.35, y + 0.3), (0.9, y), (1.5, y - rng.uniform(0.4, 1.0))]
            for y in np.arange(3.2, rng.uniform(1.3, 2.4), -rng.uniform(0.4, 0.6))
        ]
        bridge = [self._line([(-1, y - 0.1), (0, y), (1, y - 0.1)]) for y in (3.7, 4.2)]
        nose = self._furrows(
            self._pair(*slants) + bridge[: rng.integers(1, 3)], 0.1, rng.uniform(0.03, 0.12)
        )
        lids = self._furrows(self._pair([(2.1, 3.0), (3.2, 2.7), (4.5, 3.0)]), 0.07, 0.06)
        cheek += self._nasolabial(-2.6, 0, rng.uniform(0, 0.12))
        return {"AU06": cheek, "AU07": lids, "AU09": nose + self._nasolabial(-1.8, -0.1, 0.18)}

    def _nasolabial(self, end: float, out: float, depth: float) -> np.ndarray:
        """The fold from the nose wing down to the height `end`, with the cheek above it."""
        fold = curve(
            [(1.6, 0.7), (2.2, -0.3), (3.0 + out, -1.7), (3.5 + out, -3.3), (3.1, -5.6)], 2
        )
        fold = fold[fold[:, 1] > end]
        cheek = blur(stroke(self._pair(fold + np.array([0.55, 0.3]), wobble=0), 0.6), 0.3)
        return self._furrows(self._pair(fold, wobble=0.03), 0.17, 0.7 * depth) + 1.5 * depth * cheek

    def _mouth(self) -> dict[str, np.ndarray]:
        rng = self._rng
        out = rng.uniform(-0.35, 0.25)
        bracket = [(2.6, -2.8), (3.05, -3.5), (2.7, -4.3)]
        outer = [(4.1, -1.8), (4.5, -3.3), (3.9, -5.2)]
        smile = self._nasolabial(rng.uniform(-5.5, -3.2), out, rng.uniform(0.12, 0.34))
        smile += self._furrows(self._pair(outer, wobble=0.15), 0.14, max(rng.normal(0, 0.09), 0))
        smile -= rng.uniform(0.03, 0.3) * spot(2.65, -3.45, 0.3, 0.35)
        dimple = self._furrows(self._pair(bracket), 0.11, 0.16) - 0.2 * spot(2.9, -3.5, 0.45, 0.55)
        droop = self._furrows(
            self._pair([(2.3, -3.4), (2.9, -4.0), (3.2, -5.4)]), 0.16, rng.uniform(0, 0.1)
        )
        crease = self._line([(-1.9, -5.5), (-0.9, -4.8), (0.9, -4.8), (1.9, -5.5)])
        boss = spot(0, -6.3, 1.6, 0.9) * (0.2 + rng.uniform(0.015, 0.05) * noise(rng, 0.25))
        stretch = self._pair([(3.0, -2.6), (3.5, -3.9), (3.3, -5.6)], wobble=0.12)
        pleats = rng.uniform(0.005, 0.03) * spot(0, -3.3, 1.8, 1.4) * noise(rng, 0.2, 6)
        return {
            "AU10": self._nasolabial(rng.uniform(-3.4, -2.0), out, rng.uniform(0.16, 0.38)),
            "AU12": smile,
            "AU14": dimple,
            "AU15": droop + 0.12 * spot(2.2, -4.6, 0.6, 0.5),
            "AU17": boss + self._furrows([crease], 0.13, rng.uniform(0.06, 0.18)),
            "AU18": pleats,
            "AU20": self._furrows(stretch, 0.12, rng.uniform(0.04, 0.14))
            + self._nasolabial(rng.uniform(-5.5, -3.5), out + 0.2, rng.uniform(0, 0.2)),
            "AU23": 0.7 * pleats,
            "AU24": 0.3 * boss,
        }

    def _permanent(self, age: float) -> np.ndarray:
        rng = self._rng
        lid, bag = rng.uniform(4.15, 4.55), rng.uniform(1.6, 2.3)
        crease = self._pair([(1.8, 3.6), (2.5, lid), (3.9, lid), (4.9, 3.6)], wobble=0.03)
        trough = self._pair([(1.7, 2.9), (2.4, bag), (3.6, bag - 0.25), (4.8, bag + 0.3)])
        height = self._furrows(crease, 0.06, max(rng.normal(0.08, 0.06), 0))
        height += self._furrows(trough, 0.15, rng.random() * (0.05 + 0.1 * age))
        fold = rng.random() ** 1.5 * (0.1 + 0.14 * age)
        height += self._nasolabial(rng.uniform(-4.8, -1.5), rng.uniform(-0.35, 0.25), fold)
        height -= rng.uniform(0, 0.1) * spot(0, -1.9, 0.3, 0.55)  # philtrum
        height -= max(rng.normal(-0.05, 0.1), 0) * spot(0, -6.5, 0.3, 0.7)  # cleft chin
        height += rng.uniform(0, 0.004) * noise(rng, 0.12) + rng.uniform(0, 0.02) * noise(rng, 0.9)
        lumps = noise(rng, 1.4)
        height += rng.uniform(0, 0.05) * (lumps + lumps[:, ::-1])
        lips = step(3 * (1 - (X / 2.3) ** 2 - ((Y + 3.4) / 0.9) ** 2))
        return height + 0.006 * lips * noise(rng, 0.1, 6) + 0.008 * age * noise(rng, 0.3)
