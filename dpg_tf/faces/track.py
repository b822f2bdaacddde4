"""Follows faces from frame to frame."""

from dataclasses import dataclass

import numpy as np

from dpg_tf.faces.detect import FAR, NEAR, detect
from dpg_tf.faces.mesh import Fit, fit_mesh
from dpg_tf.faces.region import Region


@dataclass(frozen=True)
class Face:
    face_id: int
    confidence: float
    mesh: np.ndarray

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, width and height of the mesh, in pixels."""
        x, y = self.mesh[:, 0], self.mesh[:, 1]
        return float(x.min()), float(y.min()), float(np.ptp(x)), float(np.ptp(y))


class FaceTracker:
    def __init__(self) -> None:
        self._fit: Fit | None = None

    def update(self, image: np.ndarray, timestamp: float) -> list[Face]:
        self._fit = self._fit and fit_mesh(image, self._fit.region, 0.08)
        height, width = image.shape[:2]
        for detector in (FAR, NEAR):
            if not self._fit:
                for region in detect(image, Region(width / 2, height / 2, max(width, height)), detector):
                    self._fit = self._fit or fit_mesh(image, region)
        return [Face(0, self._fit.confidence, self._fit.mesh)] if self._fit else []


def find_faces(image: np.ndarray) -> list[Face]:
    return FaceTracker().update(image, 0.0)
