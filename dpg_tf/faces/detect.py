"""MediaPipe's BlazeFace detectors: rough places of faces, for the mesh to confirm."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.lite import run_network
from dpg_tf.faces.mesh import REGION_PER_FACE
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region

_MIN_LOGIT = -1.5  # lenient, since faces in a crowd score low and the mesh network decides
_MAX_OVERLAP = 0.3


class Detection(NamedTuple):
    region: Region
    logit: float
    window: Region


class Detector(NamedTuple):
    name: str
    size: int
    anchors: np.ndarray


def _anchors(size: int, *grids: tuple[int, int]) -> np.ndarray:
    """The (x, y) of each output row, for grids given as (stride, anchors per cell)."""
    layers = []
    for stride, repeats in grids:
        centres = np.arange(stride / 2, size, stride) - 0.5
        cells = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
        layers.append(cells.repeat(repeats, axis=0))
    return np.concatenate(layers)


NEAR = Detector("face_detection_short_range", 128, _anchors(128, (8, 2), (16, 6)))
FAR = Detector("face_detection_full_range_sparse", 192, _anchors(192, (4, 1)))


def detect(image: Picture, window: Region, detector: Detector) -> Iterator[Detection]:
    """A region for each likely face that is upright in the window, surest first."""
    oversample = 2 if window.side > 1.75 * detector.size else 1
    picture = window.sample(image, detector.size, oversample, cv2.BORDER_CONSTANT)
    rows, logits = run_network(detector.name, picture, black=-1)
    likely = np.flatnonzero(logits.ravel() > _MIN_LOGIT)
    rows, logits = rows[0, likely], logits.ravel()[likely]
    centres, sides = rows[:, :2] + detector.anchors[likely], rows[:, 2:4].max(axis=1)
    corners = np.column_stack([centres - sides[:, None] / 2, sides, sides])
    to_image = window.to_image(detector.size)
    scores = (logits - _MIN_LOGIT).tolist()
    for index in cv2.dnn.NMSBoxes(corners.tolist(), scores, 0, _MAX_OVERLAP):
        x, y = to_image @ [*centres[index], 1]
        across, down = rows[index, 6:8] - rows[index, 4:6]  # from one eye to the other
        side = REGION_PER_FACE * sides[index] * window.side / detector.size
        region = Region(float(x), float(y), float(side), window.angle + math.atan2(down, across))
        yield Detection(region, float(logits[index]), window)
