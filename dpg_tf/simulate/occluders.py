"""Things that cover a face, drawn onto any picture of one, and how much of each part they leave.

Shapes are laid out in centimetres, with y downwards, around the face's 68 landmarks.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from dpg_tf.aus import FACE_PARTS, face_part
from dpg_tf.faces.visibility import VISIBLE, uncovered
from dpg_tf.simulate.canvas import curve, draw

_OPAQUE = 0.7
_BRIDGE_TO_LIP_CM = 6.4
_CLOTH = ((150, 195, 225), (235, 235, 235), (25, 25, 28), (110, 170, 170))


def occlude(
    image: np.ndarray, landmarks: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A square picture with something random before it, and the visibility of FACE_PARTS."""
    painter = _Painter(image, landmarks, rng)
    kinds, shares = zip(*_KINDS.items(), strict=True)
    kinds[rng.choice(len(kinds), p=shares)](painter, rng)
    return painter.image.clip(0, 255).astype(np.uint8), painter.visibility()


def without_hidden(levels: np.ndarray, aus: Sequence[str], visibility: np.ndarray) -> np.ndarray:
    """(..., M) levels, unknown where the (..., 3) visibility says that their part is hidden."""
    parts = [FACE_PARTS.index(face_part(au)) for au in aus]
    return np.where(visibility[..., parts] < VISIBLE, np.nan, levels)


class _Painter:
    def __init__(self, image: np.ndarray, landmarks: np.ndarray, rng: Generator) -> None:
        self.image, self._pixels, self._rng = image.astype(np.float32), landmarks, rng
        self.size = len(image)
        self.opacity: np.ndarray = np.zeros((self.size, self.size), np.float32)
        self._scale = float(np.linalg.norm(landmarks[51] - landmarks[27])) / _BRIDGE_TO_LIP_CM
        self._scale = max(self._scale, np.linalg.norm(landmarks[45] - landmarks[36]) / 9.5, 1)
        across = (landmarks[45] - landmarks[36]) / np.linalg.norm(landmarks[45] - landmarks[36])
        self._axes = self._scale * np.array([across, [-across[1], across[0]]])
        self.points = landmarks @ np.linalg.inv(self._axes)
        cheeks = (landmarks[[2, 14, 30]] + 2 * landmarks[[31, 35, 28]]) / 3
        self.skin = self._at(self.image, cheeks).mean(axis=0)
        self.light = float(np.clip(self.skin.max() / 170, 0.45, 1.1))

    def fill(self, *polygons: ArrayLike) -> np.ndarray:
        return draw([np.asarray(polygon) @ self._axes for polygon in polygons], self.size, None)

    def stroke(self, lines: ArrayLike, cm: float) -> np.ndarray:
        return draw(np.asarray(lines) @ self._axes, self.size, max(round(cm * self._scale), 1))

    def blur(self, image: np.ndarray, cm: float) -> np.ndarray:
        return cv2.GaussianBlur(image, (0, 0), cm * self._scale)

    def noise(self, cm: float, channels: int = 1, stretch: float = 1) -> np.ndarray:
        cells = self.size / self._scale / cm
        shape = (int(cells / stretch) + 2, int(cells) + 2, channels)
        grains: np.ndarray = self._rng.standard_normal(shape, np.float32)
        grains = cv2.resize(grains, (self.size, self.size), interpolation=cv2.INTER_CUBIC)
        return grains.reshape(self.size, self.size, channels)

    def material(self, colour: ArrayLike) -> np.ndarray:
        """A plain, shaded or patterned surface."""
        rng = self._rng
        shade = rng.exponential(0.08) * self.noise(4) + rng.exponential(0.04) * self.noise(0.4)
        if rng.random() < 0.25:
            shade = shade + rng.uniform(0.1, 0.6) * np.tanh(3 * self.noise(rng.uniform(0.5, 3), 3))
        return self.light * np.asarray(colour, np.float32) * np.exp(shade * (rng.random() < 0.9))

    def coat(self, paint: ArrayLike, cover: np.ndarray, shadow: float = 0.0) -> None:
        if shadow:
            below = np.roll(self.blur(cover, 0.35), round(0.25 * self._scale), 0)
            self.image *= 1 - shadow * below[..., None]
        cover = self.blur(cover, 0.06)
        self.image += (np.asarray(paint, np.float32) - self.image) * cover[..., None]
        self.opacity = np.maximum(self.opacity, cover)

    def visibility(self) -> np.ndarray:
        return uncovered(self._at(self.opacity, self._pixels) > _OPAQUE)

    def _at(self, image: np.ndarray, points: np.ndarray) -> np.ndarray:
        x, y = points.round().clip(0, self.size - 1).astype(int).T
        return image[y, x]


def _any_colour(rng: Generator) -> np.ndarray:
    if rng.random() < 0.5:
        return _CLOTH[rng.integers(len(_CLOTH))] * rng.lognormal(0, 0.08, 3)
    return rng.uniform(0, 255) * rng.uniform(rng.random(), 1, 3)


def _oval(centre: ArrayLike, radii: ArrayLike, roundness: float = 1) -> np.ndarray:
    angle = np.linspace(0, 2 * np.pi, 33)
    circle = np.c_[np.cos(angle), np.sin(angle)]
    return centre + np.sign(circle) * abs(circle) ** roundness * radii


def _somewhere(points: np.ndarray, rng: Generator) -> np.ndarray:
    """Mostly near the mouth or under it, where things are held."""
    anchor, spread = ((62, 1.3), (8, 2.5), (27, 3.5))[rng.choice(3, p=[0.5, 0.27, 0.23])]
    return rng.normal(points[anchor], spread)


def _mask(painter: _Painter, rng: Generator) -> None:
    """A face mask or a scarf: over the nose, under it, or pulled down to the chin."""
    points, worn = painter.points, rng.choice(3, p=[0.65, 0.15, 0.2])
    top = points[[29, 33, 57][worn]] + [0, rng.normal([-0.2, 0, 1.1][worn], 0.4)]
    ear = (int(rng.integers(1, 4)), 3, 4)[worn]
    jaw = points[30] + (points[ear : 17 - ear] - points[30]) * rng.choice([0.95, 1.05, 1.1, 1.6])
    cover = painter.fill(np.vstack([jaw, curve([jaw[-1], top, top, jaw[0]], int(rng.integers(3)))]))
    pleats = rng.exponential(0.05) * painter.noise(0.5, stretch=15).transpose(1, 0, 2)
    colour = _any_colour(rng)
    painter.coat(painter.material(colour) * np.exp(pleats), cover, rng.uniform(0, 0.3))
    if rng.random() < 0.6:
        painter.coat(colour, painter.stroke([[jaw[0], points[0]], [jaw[-1], points[16]]], 0.15))


def _glasses(painter: _Painter, rng: Generator) -> None:
    """Sunglasses, and clear ones that differ from them only in the tint."""
    eyes = painter.points[36:48].reshape(2, 6, 2).mean(axis=1) + rng.normal([0, 0.3], [0.1, 0.3])
    radii = np.array([rng.uniform(0.38, 0.48) * (eyes[1, 0] - eyes[0, 0]), rng.uniform(1.3, 2.7)])
    shape = rng.uniform(0.45, 1)
    lenses = [_oval(eye, radii, shape) for eye in eyes]
    tint = rng.uniform(0.82, 1.1) if rng.random() < 0.72 else rng.uniform(0, 0.35)
    colour = rng.choice([8, 20, 40, 110], p=[0.35, 0.3, 0.25, 0.1]) * rng.lognormal(0, 0.2, 3)
    glints = rng.exponential(15) * np.maximum(painter.noise(rng.uniform(0.8, 3)), 0) ** 2
    painter.coat(colour + glints, min(tint, 1) * painter.fill(*lenses), 0.3 * tint * rng.random())
    arms = [[lenses[0][17], painter.points[0]], [lenses[1][31], painter.points[16]]]
    width = rng.uniform(0.08, 0.5)
    wires = painter.stroke([*arms, [lenses[0][30], lenses[1][18]]], width)
    frame, seen = np.maximum(wires, painter.stroke(lenses, width)), painter.opacity
    painter.coat(_any_colour(rng) * rng.choice([0.1, 0.1, 1]), frame)
    painter.opacity = seen  # a frame is too thin to hide anything


def _hand(painter: _Painter, rng: Generator) -> None:
    angle, count = rng.normal(-np.pi / 2, 1.1), rng.choice([1, 2, 4, 4, 4, 4])
    along = np.array([np.cos(angle), np.sin(angle)])
    aside, length = np.array([along[1], -along[0]]), rng.choice([3.5, 6, 8])
    knuckles = _somewhere(painter.points, rng) - rng.uniform(0, 0.8) * length * along
    mottle = 0.07 * painter.noise(3) + 0.04 * painter.noise(0.7) + 0.02 * painter.noise(1.5, 3)
    skin = painter.skin * rng.lognormal(0, 0.13) * np.exp(mottle)
    limbs = [([knuckles - 3 * along, knuckles - 9 * along, knuckles - 18 * along], 7.5)]
    spread, bend, depth = rng.uniform(0, 0.14), rng.normal(0, 0.5), rng.uniform(0.2, 0.7)
    for finger in np.arange(count) - (count - 1) / 2:
        root = knuckles + 1.8 * finger * aside
        tip = root + (length - 0.7 * abs(finger)) * (along + spread * finger * aside)
        limbs.append(([root - along, (root + tip) / 2 + bend * aside, tip], 1.85))
    for line, width in limbs:
        cover = painter.stroke([curve(line, 1)], width)
        rounded = 1 - depth * (1 - painter.blur(cover, 0.35))
        painter.coat(skin * rounded[..., None], cover, 0.6 * depth)


def _microphone(painter: _Painter, rng: Generator) -> None:
    centre, radius = _somewhere(painter.points, rng), rng.uniform(1.8, 3.3)
    handle = [[centre, centre + np.array([rng.normal(0, 10), 12])]]
    painter.coat(painter.material([25, 25, 25]), painter.stroke(handle, rng.uniform(1.5, 3)))
    colour = np.full(3, rng.uniform(15, 150)) if rng.random() < 0.8 else _any_colour(rng)
    ball = painter.fill(_oval(centre, radius))
    shine = (0.2 + painter.blur(ball, 1)[..., None]) * np.exp(0.15 * painter.noise(0.25))
    painter.coat(painter.material(colour) * shine, ball, 0.3)


def _object(painter: _Painter, rng: Generator) -> None:
    """A cup, a phone, a sheet of paper, or a bar that an editor has drawn."""
    outline = _oval(0, rng.uniform(1.5, [9, 5]), float(rng.choice([0.02, 0.02, 0.4, 1])))
    angle = rng.normal(0, 0.7) * (rng.random() < 0.7)
    turn = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    cover = painter.fill(outline @ turn + _somewhere(painter.points, rng))
    colour = _any_colour(rng) if rng.random() < 0.85 else painter.skin / painter.light
    painter.coat(painter.material(colour), cover, max(rng.normal(0.15, 0.2), 0))


def _hair(painter: _Painter, rng: Generator) -> None:
    """A long fringe, or the brim of a hat."""
    x = np.linspace(-10, 10, 60)
    edge = rng.normal(-1.8, 1.6) + rng.normal(0, 0.2) * x + rng.normal(0.01, 0.015) * x**2
    if rng.random() < 0.3:
        paint = painter.material(_any_colour(rng))
    else:
        edge += rng.normal(0, rng.uniform(0.1, 0.6), len(x))
        colour = rng.choice([15, 35, 70, 160]) * np.array([1, 0.8, 0.62]) ** rng.uniform(0, 1.3)
        paint = colour * np.exp(0.2 * painter.noise(0.25, stretch=20) + 0.2 * painter.noise(2))
    outline = np.vstack([np.c_[x, edge], [(10, -15), (-10, -15)]]) + painter.points[27]
    painter.coat(paint, painter.fill(outline), rng.uniform(0.1, 0.6))


def _edge(painter: _Painter, rng: Generator) -> None:
    """The picture ends within the face, and a crop repeats its last pixels or shows black."""
    turns = rng.choice(4, p=[0.55, 0.125, 0.2, 0.125])
    image, opacity = (np.rot90(layer, turns) for layer in (painter.image, painter.opacity))
    last = int(painter.size * rng.uniform(0.55, 0.88))
    image[last:], opacity[last:] = image[last] * (rng.random() < 0.8), 1


_KINDS = {
    _hand: 0.24,
    _glasses: 0.2,
    _mask: 0.15,
    _object: 0.15,
    _microphone: 0.08,
    _hair: 0.1,
    _edge: 0.08,
}
