"""A face unwrapped onto a fixed chart, on which pose and expression move little.

The chart holds half a face. Each view gives it twice, once mirrored, so that a head turned to the
left compares with one turned to the right.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.align import crop_face, face_region
from dpg_tf.faces.mesh import head_axes
from dpg_tf.faces.picture import Picture

Y, X = np.meshgrid(np.linspace(-85, 85, 48), np.linspace(1.5, 70.5, 24), indexing="ij")
"""Each pixel's place, down and outwards. The outer eye corners are 100 apart, at Y = -37."""

# A mesh point, its mirror image, and their place on the mean of rendered faces.
_ANCHORS = np.array(
    [
        *((10, 10, 0, -97), (168, 168, 0, -43), (4, 4, 0, -2), (2, 2, 0, 14), (0, 0, 0, 30)),
        *((17, 17, 0, 51), (152, 152, 0, 90), (109, 338, 21, -96), (103, 332, 55, -85)),
        *((21, 251, 72, -60), (127, 356, 77, -28), (234, 454, 76, -12), (132, 361, 73, 22)),
        *((172, 397, 61, 55), (150, 379, 43, 74), (176, 400, 25, 85), (107, 336, 16, -62)),
        *((105, 334, 46, -64), (70, 300, 63, -53), (133, 362, 19, -35), (33, 263, 50, -37)),
        *((118, 347, 49, -14), (129, 358, 22, 5), (61, 291, 27, 40)),
    ]
)
_HAIRLINE = np.array(
    [[10, 109, 67, 103, 54, 21, 162, 127], [10, 338, 297, 332, 284, 251, 389, 356]]
)
_HAIR_REACH = np.linspace(0, 0.4, 8)[:, None, None, None]
_BETWEEN_EYES, _OUTER_EYE_CORNERS = 168, [33, 263]
_CROP, _BORDER = 68, 14  # the border takes in the hair
_SIZE = _CROP + 2 * _BORDER
_ONE_SIDED = 1 / 3  # at this sine of the turn, the far half no longer counts
_SHADOW = np.float32(10)  # added before the logarithm, to calm the noise in shadows


class Patch(NamedTuple):
    logs: np.ndarray
    """(rows, columns, 3) log colours."""
    inside: np.ndarray
    """(rows, columns): whether each lies within the picture."""


def unwrap(image: Picture, mesh: np.ndarray) -> tuple[Patch, Patch]:
    """The face on the chart, and the hair along rays from the hairline."""
    axes = head_axes(mesh)
    region = face_region(mesh)
    region = region._replace(side=region.side * _SIZE / _CROP)
    picture = cv2.GaussianBlur(crop_face(image, mesh, _CROP, _BORDER), (0, 0), 0.6)
    face = _spline() @ mesh[_ANCHORS[:, :2].T, :2]
    places = face.reshape(2, *X.shape, 2), _hair_places(mesh, axes[:, 2])
    inside = [np.asarray(((p >= 0) & (p < image.shape[1::-1])).all(axis=-1)) for p in places]

    facing = np.clip(0.5 + np.array([1, -1]) * axes[2, 0] / (2 * _ONE_SIDED), 0.01, 1)
    weights = facing * (inside[0].mean(axis=(1, 2)) ** 8 + 1e-9)
    weights = (weights / weights.sum()).astype(np.float32)

    def folded(points: np.ndarray, seen: np.ndarray) -> Patch:
        moved = region.to_picture(points, _SIZE).astype(np.float32)
        first, second = (
            cv2.remap(picture, half, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            for half in moved
        )
        logs = weights[0] * np.log(first + _SHADOW) + weights[1] * np.log(second + _SHADOW)
        return Patch(logs, weights[0] * seen[0] + weights[1] * seen[1] > 0.7)

    return folded(places[0], inside[0]), folded(places[1], inside[1])


def _hair_places(mesh: np.ndarray, backwards: np.ndarray) -> np.ndarray:
    """The rays lean backwards, as the skull does."""
    roots = mesh[_HAIRLINE]
    rays = roots - mesh[_BETWEEN_EYES]
    lean = np.linalg.norm(np.subtract(*mesh[_OUTER_EYE_CORNERS])) - rays @ backwards
    return (roots + _HAIR_REACH * (rays + lean[..., None] * backwards))[..., :2].swapaxes(0, 1)


@cache
def _spline() -> np.ndarray:
    """(pixels, anchors): a thin-plate spline's weight of each anchor for each pixel."""
    anchors = (_ANCHORS[:, 2] + 1j * _ANCHORS[:, 3]) / 100

    def basis(points: np.ndarray) -> np.ndarray:
        apart = np.abs(points[:, None] - anchors)
        return np.c_[apart**2 * np.log(apart + 1e-9), points.real, points.imag, points.real * 0 + 1]

    system = basis(anchors)
    system = np.r_[system, np.c_[system[:, -3:].T, np.zeros((3, 3))]]
    weights = basis((X + 1j * Y).ravel() / 100) @ np.linalg.inv(system)
    return weights[:, : len(anchors)].astype(np.float32)
