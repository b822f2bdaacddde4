import math
from pathlib import Path

import numpy as np
import pytest

from dpg_tf.faces.decode import read_image
from dpg_tf.faces.gaze import gaze_angles
from dpg_tf.faces.lens import head_position
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.track import find_faces
from tests.clips import scene

# gaze.jpg shows one rendered person, 30 cm to a tile, with these gazes in degrees.
GAZES = {
    "ahead": (0, 0),
    "right": (20, 0),
    "left": (-20, 0),
    "down": (0, 20),
    "head turned": (20, 0),
    "head turned, eyes on the camera": (0, 0),
    "shut": (math.nan, math.nan),
}
TILES = np.hsplit(read_image(Path(__file__).with_name("gaze.jpg")), len(GAZES))
PICTURES = dict(zip(GAZES, TILES, strict=True))


def degrees(image):
    image = np.ascontiguousarray(image)
    return np.degrees(gaze_angles(image, find_faces(image)[0].mesh))


def centred(name, right=0, down=0):
    """The eyes in the middle of 1280 x 960 pixels, for which the focal length is 1000."""
    return scene((PICTURES[name], 512 + right, 372 + down), size=(1280, 960))


@pytest.mark.parametrize("name", [name for name in GAZES if name != "down"])
def test_rendered_gaze(name):
    assert degrees(centred(name)) == pytest.approx(GAZES[name], abs=8, nan_ok=True)


def test_a_look_down_is_seen_though_understated():
    assert 3 < (degrees(centred("down")) - degrees(centred("ahead")))[1] < 20


def test_gaze_is_in_the_pictures_directions():
    x, y = degrees(image := centred("right"))
    assert degrees(image[:, ::-1]) == pytest.approx([-x, y], abs=3)
    assert degrees(np.rot90(image, 2)) == pytest.approx([-x, -y], abs=1)


@pytest.mark.parametrize(("right", "down"), [(400, 0), (0, -300)])
def test_looking_into_the_lens_from_aside_is_no_gaze_along_its_axis(right, down):
    change = degrees(centred("ahead", right, down)) - degrees(centred("ahead"))
    assert change == pytest.approx(-np.degrees(np.arctan([right / 1000, down / 1000])), abs=1.5)


def test_eyes_outside_the_picture_have_no_gaze():
    mesh = find_faces(PICTURES["ahead"].copy())[0].mesh
    assert np.isnan(gaze_angles(PICTURES["ahead"][140:], mesh - [0, 140, 0])).all()


@pytest.mark.parametrize(
    ("size", "focal_length"), [((640, 480), 500), ((1920, 1080), 1312.5), ((720, 1280), 947.9)]
)
def test_head_position_projects_onto_the_face_at_its_true_size(size, focal_length):
    image = scene((PICTURES["ahead"], 40, 200), size=size)
    mesh = find_faces(image)[0].mesh
    x, y, z = head_position(mesh, image.shape)
    projected = np.array([x, y]) / z * focal_length + np.divide(size, 2) - 0.5
    assert projected == pytest.approx(ibug68(mesh).mean(axis=0), abs=0.1)
    assert z / focal_length == pytest.approx(300 / 256, rel=0.12)
