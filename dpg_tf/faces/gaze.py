"""Where the eyes look, from MediaPipe's iris landmarks and the geometry of an eyeball.

An eyeball is a sphere at a fixed place behind the eye's corners. The gaze runs from its centre
through the iris. The lids hide most vertical movement, so only about a third of it is measured.
"""

import math

import cv2
import numpy as np

from dpg_tf.faces.lens import line_of_sight, millimetres_per_pixel
from dpg_tf.faces.lite import run_network
from dpg_tf.faces.mesh import head_axes, roll
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region

_MESH_CORNERS = ([33, 133], [362, 263])  # of the eye on the picture's left, and on its right
_INPUT = 64
_REGION_PER_EYE = 2.3  # the margin that the network was trained with
_CORNERS, _LOWER_LID, _UPPER_LID = [0, 8], 4, 12  # among the network's contour points

# Fitted to rendered faces, in millimetres of an average head. The radius is less than an eye's,
# since the network understates how far an iris moves.
_EYEBALL_CENTRE = np.array([0, -1.25, 6.2])  # from between the corners, along the head's axes
_EYEBALL_RADIUS = 7.9
_SHUT = 0.18  # the gap between the lids, over the eye's width

_FAR_EYE_HIDDEN = math.sin(math.radians(50))  # the nose covers it beyond this turn
_STEEPEST = math.sin(math.radians(80))


def gaze_angles(image: Picture, mesh: np.ndarray) -> tuple[float, float]:
    """The mean gaze of the open eyes, as in OpenFace; NaN if none is open and in the picture.

    The angles are radians from the camera's axis, positive to the picture's right and down.
    """
    axes = head_axes(mesh)
    recession = axes[2, 0]  # how much further away the right of the face is than its left
    eyes = [0, 1] if abs(recession) < _FAR_EYE_HIDDEN else [int(recession < 0)]
    offsets = [offset for eye in eyes if (offset := _iris_offset(image, mesh, eye)) is not None]
    if not offsets:
        return math.nan, math.nan
    iris = np.mean(offsets, axis=0) * millimetres_per_pixel(mesh) - axes[:2] @ _EYEBALL_CENTRE
    across = iris / max(_EYEBALL_RADIUS, float(np.linalg.norm(iris)) / _STEEPEST)
    gaze = np.append(across, -math.sqrt(1 - across @ across))
    # That is the gaze as seen along the line of sight, which is the camera's axis only mid-picture.
    sight = line_of_sight(mesh[np.ravel(_MESH_CORNERS)].mean(axis=0), image.shape)
    pivot = np.cross([0, 0, 1], sight)
    x, y, z = cv2.Rodrigues(pivot / np.sinc(math.acos(sight[2]) / math.pi))[0] @ gaze
    return math.atan2(x, -z), math.atan2(y, -z)


def _iris_offset(image: Picture, mesh: np.ndarray, eye: int) -> np.ndarray | None:
    """Pixels from between an eye's corners to the middle of its iris; None if that is unseen."""
    corners = mesh[_MESH_CORNERS[eye]].astype(float)
    if not ((corners[:, :2] >= 0) & (corners[:, :2] < image.shape[1::-1])).all():
        return None
    width = float(np.linalg.norm(corners[1] - corners[0]))
    x, y, _ = corners.mean(axis=0)
    region = Region(x, y, _REGION_PER_EYE * width, roll(mesh))
    mirror = -1 if eye else 1  # the network knows only one of the eyes
    picture = region.sample(image, _INPUT, oversample=2)[:, ::mirror]
    contour, iris = (
        points.reshape(-1, 3)[:, :2] * [mirror, 1] @ region.to_image(_INPUT)[:, :2].T
        for points in run_network("iris_landmark", picture, black=0)
    )
    if np.linalg.norm(contour[_UPPER_LID] - contour[_LOWER_LID]) < _SHUT * width:
        return None
    return iris.mean(axis=0) - contour[_CORNERS].mean(axis=0)
