"""Where the eyes look, from MediaPipe's iris landmarks and the geometry of an eyeball."""

import math

import numpy as np

from dpg_tf.faces.lens import line_of_sight, millimetres_per_pixel
from dpg_tf.faces.lite import run_network
from dpg_tf.faces.mesh import head_axes
from dpg_tf.faces.region import Region

_CORNERS = ([33, 133], [362, 263])
_LIDS = ([159, 145], [386, 374])
_INPUT = 64
_REGION_PER_EYE = 2.3  # the margin that the network was trained with
_SHUT = 0.12
_EYEBALL_CENTRE = np.array([0, -3, 7])
_EYEBALL_RADIUS = 12


def gaze_angles(image: np.ndarray, mesh: np.ndarray) -> tuple[float, float]:
    """Radians from the camera's axis, positive to the picture's right and down; NaN if shut."""
    scale, offsets = millimetres_per_pixel(mesh), []
    for mirrored, (corners, lids) in enumerate(zip(_CORNERS, _LIDS, strict=True)):
        (left, right), (upper, lower) = mesh[corners], mesh[lids]
        width = float(np.linalg.norm(right - left))
        if np.linalg.norm(upper - lower) < _SHUT * width:
            continue
        middle, across = (left + right)[:2] / 2, right - left
        region = Region(*middle, _REGION_PER_EYE * width, math.atan2(across[1], across[0]))
        picture = region.sample(image, _INPUT, 2)[:, :: -1 if mirrored else 1]
        x, y = run_network("iris_landmark", picture, black=0)[1][0, :2] - 0.5
        iris = region.to_image(_INPUT) @ [_INPUT - 1 - x if mirrored else x, y, 1]
        offsets.append((iris - middle) * scale - head_axes(mesh)[:2] @ _EYEBALL_CENTRE)
    if not offsets:
        return math.nan, math.nan
    x, y = np.arcsin(np.clip(np.mean(offsets, axis=0) / _EYEBALL_RADIUS, -1, 1))
    ray = line_of_sight(mesh[168], image.shape)
    return x - math.atan2(ray[0], ray[2]), y - math.atan2(ray[1], ray[2])
