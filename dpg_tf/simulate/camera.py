"""Where the head stands in the picture, and what a real camera does to the picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from dpg_tf.simulate.acting import POSE, Controls

_PIVOT = np.array([0, 1.2, 6.0], np.float32)


@dataclass(frozen=True)
class Camera:
    size: int = 256  # pixels each way
    field: float = 30.0  # centimetres that the picture spans at the head
    distance: float = 100.0

    def project(self, points: np.ndarray) -> np.ndarray:
        """Turned points as (x, y, nearness), with x and y in pixels."""
        scale = self.size / self.field * self.distance / (self.distance - points[:, 2])
        middle = (self.size - 1) / 2
        return np.stack(
            [middle + points[:, 0] * scale, middle - points[:, 1] * scale, points[:, 2]], 1
        )


def head_rotation(moment: Controls) -> np.ndarray:
    angles = [moment.get(axis, 0) for axis in POSE]
    return Rotation.from_euler("yxz", angles, degrees=True).as_matrix().astype(np.float32)


def turned(points: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Points of the head, as the camera faces them."""
    return (points - _PIVOT) @ rotation.T


@dataclass(frozen=True)
class Flaws:
    """A camera's failings. The defaults are those of a good one."""

    blur: float = 0.5  # pixels
    resolution: float = 1.0  # share of the picture's pixels, each way
    grain: float = 1.0  # grey levels
    quality: int = 95  # JPEG's
    grey: bool = False
    crispness: float = 0.0  # local contrast, as phones and photo editors add it
    halo: float = 1.0  # its radius in pixels

    @classmethod
    def random(cls, rng: Generator) -> Flaws:
        return cls(
            blur=0.3 + rng.exponential(0.3),
            resolution=rng.uniform(0.22, 0.7) if rng.random() < 0.27 else 1.0,
            grain=rng.exponential(1.8),
            quality=int(rng.integers(30, 98)),
            grey=rng.random() < 0.08,
            crispness=max(rng.normal(0.3, 0.45), 0),
            halo=rng.choice([1.5, 3, 7]).item(),
        )

    def spoil(self, image: np.ndarray, rng: Generator) -> np.ndarray:
        size = image.shape[1::-1]
        image = cv2.GaussianBlur(image, (0, 0), self.blur)
        soft = cv2.GaussianBlur(image, (0, 0), self.halo)
        image = cv2.addWeighted(image, 1 + self.crispness, soft, -self.crispness, 0)
        scale = self.resolution
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        grain = self.grain * rng.standard_normal((*image.shape[:2], 1), np.float32)
        image = np.clip(image + grain + 0.5, 0, 255).astype(np.uint8)
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY if self.grey else cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self.quality])[1]
        return cv2.resize(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)), size)
