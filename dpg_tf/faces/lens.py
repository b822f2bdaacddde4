"""Where a head is before the camera, under the lens that OpenFace assumes.

The camera's axes: x to the picture's right, y down, and z away from the camera.
"""

import numpy as np

from dpg_tf.faces.align import face_region
from dpg_tf.faces.mesh import ibug68

_CROP_MILLIMETRES = 179  # the side of `face_region` on the average rendered head


def line_of_sight(point: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The unit vector from the camera through an (x, y) pixel of an image of this shape."""
    height, width = shape[:2]
    ray = np.array([point[0] - (width - 1) / 2, point[1] - (height - 1) / 2, _focal_length(shape)])
    return ray / np.linalg.norm(ray)


def millimetres_per_pixel(mesh: np.ndarray) -> float:
    """The scale at the face, if the head is of average size."""
    return _CROP_MILLIMETRES / face_region(mesh).side


def head_position(mesh: np.ndarray, shape: tuple[int, ...]) -> tuple[float, float, float]:
    """The centre of the 68 landmarks in millimetres, for a face in an image of this shape."""
    ray = line_of_sight(ibug68(mesh).mean(axis=0), shape)
    x, y, z = (ray / ray[2] * _focal_length(shape) * millimetres_per_pixel(mesh)).tolist()
    return x, y, z


def _focal_length(shape: tuple[int, ...]) -> float:
    """In pixels: 500 for a picture of 640 x 480, and in proportion for others."""
    return 500 * (shape[1] / 640 + shape[0] / 480) / 2
