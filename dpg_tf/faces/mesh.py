"""MediaPipe's 468-point face mesh: x and y in pixels, and depth on the same scale."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.faces.lite import run_network
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region

REGION_PER_FACE = 1.5  # the margin that the network was trained with

_OUTER_EYE_CORNERS = (33, 263)
_BESIDE_EARS = [234, 454]
_NOSE_AT_EAR_HEIGHT = 5
_INPUT = 192
# A mesh moves a little with the region that it was fitted in, and the next region follows the
# mesh. To damp that loop, the region moves only half way, and not at all for a still face.
_STILL = 0.008
_CONVERGED = 0.004
_MAX_PASSES = 8
_SAME_FACE_OVERLAP = 0.55

_IBUG68 = np.array([
    *(127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356),  # jaw
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300),  # brows
    *(168, 197, 5, 4, 98, 97, 2, 326, 327),  # nose
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),  # eyes
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181),  # outer lips
    *(78, 82, 13, 312, 308, 317, 14, 87),  # inner lips
])  # fmt: skip


class Fit(NamedTuple):
    mesh: np.ndarray
    logit: float
    region: Region
    """Where to look for this face in the next frame."""

    @property
    def confidence(self) -> float:
        return 1 / (1 + math.exp(-self.logit))


def fit_mesh(image: Picture, region: Region, tolerance: float = _CONVERGED) -> Fit | None:
    """The mesh of the face in roughly `region`, or None if there is no face.

    A good first region is centred on the face, with REGION_PER_FACE times its height as the side.
    The fit is repeated until the mesh asks for a region within `tolerance` of the one it came
    from, so the result hardly depends on the first guess.
    """
    for passes in range(1, _MAX_PASSES + 1):
        mesh, logit = _run(image, region)
        if logit < 0:
            return None
        wanted = _region_around(mesh)
        if not (0 <= wanted.x < image.shape[1] and 0 <= wanted.y < image.shape[0]):
            return None  # mostly outside the image, where the network only guesses
        distance = region.distance(wanted)
        if distance <= tolerance / 2 or passes == _MAX_PASSES:
            break
        region = region.towards(wanted, _ramp(distance, tolerance))
    return Fit(mesh, logit, region.towards(wanted, _ramp(distance, _STILL) / 2))


def _ramp(distance: float, limit: float) -> float:
    """From 0 at half the limit to 1 at the limit. At a sharp threshold, noise would tip the fit."""
    return min(max(2 * distance / limit - 1, 0), 1)


def ibug68(mesh: np.ndarray) -> np.ndarray:
    """The (68, 2) mesh points that lie nearest to iBUG's landmarks, in iBUG's order."""
    return mesh[..., _IBUG68, :2]


def roll(mesh: np.ndarray) -> float:
    """The clockwise angle of the eye line in the image, in radians."""
    left, right = (mesh[corner].tolist() for corner in _OUTER_EYE_CORNERS)
    return math.atan2(right[1] - left[1], right[0] - left[0])


def head_axes(mesh: np.ndarray) -> np.ndarray:
    """The head's rotation matrix, with x right, y down and z away."""
    left, right, nose = (mesh[point].tolist() for point in (*_BESIDE_EARS, _NOSE_AT_EAR_HEIGHT))
    across = [b - a for a, b in zip(left, right, strict=True)]
    down = _cross([a - b for a, b in zip(left, nose, strict=True)], across)
    axes = across, down, _cross(across, down)
    return np.array(axes).T / [math.hypot(*axis) for axis in axes]


def _cross(a: list[float], b: list[float]) -> list[float]:
    """Twenty times as fast as `np.cross`."""
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def head_pose(mesh: np.ndarray) -> tuple[float, float, float]:
    """Pitch, yaw and roll in radians, as `head_axes` = Rx Ry Rz."""
    turn = head_axes(mesh)
    pitch, yaw = math.atan2(-turn[1, 2], turn[2, 2]), math.asin(turn[0, 2])
    return pitch, yaw, math.atan2(-turn[0, 1], turn[0, 0])


def same_face(first: Region, second: Region) -> bool:
    """Whether the face of one region covers most of the other's, so that both cannot be seen."""
    small, large = sorted((first.side / REGION_PER_FACE, second.side / REGION_PER_FACE))
    width, height = (
        min(max((small + large) / 2 - abs(apart), 0), small)
        for apart in (first.x - second.x, first.y - second.y)
    )
    return width * height > _SAME_FACE_OVERLAP * small**2


def _run(image: Picture, region: Region) -> tuple[np.ndarray, float]:
    points, logit = run_network("face_landmark", region.sample(image, _INPUT), black=0)
    (cos, _, x), (sin, _, y) = region.to_image(_INPUT).tolist()
    # The network counts from the picture's corner, half a pixel before the first centre.
    x, y = x - (cos - sin) / 2, y - (sin + cos) / 2
    to_image = np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, region.side / _INPUT, 0]])
    return cv2.transform(points.reshape(1, -1, 3), to_image)[0], logit.item()


def _region_around(mesh: np.ndarray) -> Region:
    angle = roll(mesh)
    turn = complex(math.cos(angle), math.sin(angle))
    upright = np.array([[turn.real, turn.imag, 0], [-turn.imag, turn.real, 0]], mesh.dtype) @ mesh.T
    low, high = complex(*upright.min(axis=1).tolist()), complex(*upright.max(axis=1).tolist())
    centre, extent = (low + high) / 2 * turn, high - low
    return Region(centre.real, centre.imag, REGION_PER_FACE * max(extent.real, extent.imag), angle)
