"""A real photo as the skin of a rendered head: real brows, lips and lines, with exact labels."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from scipy.interpolate import RBFInterpolator

from dpg_tf.faces.mesh import head_pose, ibug68
from dpg_tf.simulate import canvas
from dpg_tf.simulate.canvas import blur, curve, fill, noise
from dpg_tf.simulate.skin import line_lids

_GRID = 64  # the warp is smooth enough to be worked out on so many points each way
_JAW, _BROWS, _EYES = slice(17), slice(17, 27), (slice(36, 42), slice(42, 48))
_INNER_LIPS = [48, 61, 62, 63, 54, 65, 66, 67]
_ANCHORS = [*range(2, 15, 2), *range(17, 60), 61, 62, 63]
_CHEEKS = [50, 101, 118, 205, 280, 330, 347, 425]
_LARGEST_TURN = 0.33  # radians


@dataclass(frozen=True)
class Portrait:
    image: np.ndarray
    mesh: np.ndarray  # in the image's pixels

    @property
    def tone(self) -> float:
        """From 0 for the lightest skin to 1 for the darkest, as far as a photo can tell."""
        return float(np.interp(self._grey(self.mesh[_CHEEKS]), [55, 195], [1, 0]))

    @property
    def is_usable(self) -> bool:
        """Whether the face is frontal, evenly lit, unsmiling, and has open, unshaded eyes."""
        points = ibug68(self.mesh)
        unit = np.linalg.norm(points[45] - points[36])

        def apart(first: int, second: int) -> float:
            return float(np.linalg.norm(points[first] - points[second]) / unit)

        right, left = (self._grey(self.mesh[cheek]) for cheek in (_CHEEKS[:4], _CHEEKS[4:]))
        return bool(
            max(map(abs, head_pose(self.mesh)[:2])) < _LARGEST_TURN
            and apart(62, 66) < 0.025
            and apart(48, 54) < 0.6
            and min(apart(37, 41), apart(44, 46)) > 0.055
            and min(left, right) > max(0.6 * max(left, right), 40)
            and self._grey(self.mesh[[229, 230, 231, 449, 450, 451]]) > 0.3 * (left + right)
        )

    def texture(self, rng: Generator, colour: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """The (3, SIZE, SIZE) chart of skin of `colour`, whose 68 landmarks lie at `landmarks`."""
        photo = (self._on_chart(landmarks).transpose(2, 0, 1) / np.float32(255) + 0.03) ** 2.2
        forehead = [(5.5, 7.5), (3, 9.5), (-3, 9.5), (-5.5, 7.5)]
        face = fill([np.vstack([landmarks[_JAW] * [0.88, 0.97], forehead])])
        openings = fill([*(curve(landmarks[eye], 1) for eye in _EYES), landmarks[_INNER_LIPS]])
        # Dividing by the broad shading leaves the skin's own pattern, for new lamps to light.
        reach = rng.uniform(2, 3.5)
        shading = [_broad(channel * face, reach) / _broad(face, reach) for channel in photo]
        pattern = np.log(photo / shading).clip(-3.5, 0.6) * rng.uniform(0.8, 1.1)
        pattern += 0.35 * (pattern.mean(axis=0) - pattern)  # a photo's colours are noisy
        pattern += rng.uniform(0, 0.5) * (pattern[..., ::-1] - pattern)  # and its light one-sided
        pattern = np.minimum(pattern, 0.6 - 1.2 * blur(openings, 0.08))  # no whites or teeth
        grain = rng.uniform(0, 0.04) * noise(rng, 0.1)
        image = colour[:, None, None] * np.exp(pattern * blur(face, 0.5) + grain)
        line_lids(image, rng, landmarks, made_up=False)
        return image.astype(np.float32)

    def _on_chart(self, landmarks: np.ndarray) -> np.ndarray:
        points, places = ibug68(self.mesh), landmarks.copy()
        # The brows keep half of their own height and shape, since resting brows differ.
        rigid = np.c_[points, np.ones(68)]
        to_chart = np.linalg.lstsq(rigid[27:48], landmarks[27:48])[0]
        places[_BROWS] = (places[_BROWS] + np.array([0, 0.2]) + rigid[_BROWS] @ to_chart) / 2
        warp = RBFInterpolator(canvas.to_pixels(places[_ANCHORS]), points[_ANCHORS], smoothing=20)
        axis = (np.arange(_GRID) + 0.5) * canvas.SIZE / _GRID - 0.5
        grid = warp(np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)).astype(np.float32)
        sources = cv2.resize(grid.reshape(_GRID, _GRID, 2), (canvas.SIZE, canvas.SIZE))
        return cv2.remap(self.image, sources, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)

    def _grey(self, points: np.ndarray) -> float:
        x, y = points[:, :2].round().clip(0, np.array(self.image.shape[1::-1]) - 1).astype(int).T
        return float(self.image[y, x].mean())


def _broad(image: np.ndarray, cm: float) -> np.ndarray:
    """A wide blur, done on a small copy."""
    small = cv2.resize(image, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), cm * canvas.PIXELS_PER_CM / 8)
    return cv2.resize(small, image.shape) + 1e-6
