import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dpg_tf.faces.align import crop_face, face_region
from dpg_tf.faces.mesh import fit_mesh, head_pose, ibug68
from dpg_tf.faces.region import Region
from dpg_tf.faces.track import find_faces
from tests.clips import person, scene

angles = st.floats(-0.8, 0.8)
ROUNDING = 1 if cv2.getVersionMajor() >= 5 else 255 / 32  # OpenCV 4 samples at 1/32 pixel


@pytest.fixture(scope="module")
def image():
    return person(4)[0]


@pytest.fixture(scope="module")
def mesh(image):
    return find_faces(image)[0].mesh


@pytest.fixture(scope="module")
def frontal(mesh):
    return Rotation.from_euler("XYZ", head_pose(mesh)).inv().apply(mesh - mesh.mean(axis=0))


def error(first, second):
    return np.abs(first.astype(int) - second).mean()


@given(st.floats(0, 255), st.floats(0, 255), st.floats(10, 300), st.floats(-3, 3))
def test_a_region_maps_its_corners_and_back(x, y, side, angle):
    region = Region(x, y, side, angle)
    corner = complex(x, y) + side / 2 * (1 - 1j) * np.exp(1j * angle)
    assert region.to_image(8) @ [7.5, -0.5, 1] == pytest.approx([corner.real, corner.imag])
    back = region.to_picture(np.array([[corner.real, corner.imag]]), 8)
    assert back[0] == pytest.approx([7.5, -0.5])


def test_framing_that_trained_models_rely_on(frontal):
    points = (face_region(frontal).to_picture(ibug68(frontal), 100) + 0.5) / 100
    assert points[[36, 45]] == pytest.approx(np.array([[0.25, 0.345], [0.75, 0.345]]), abs=0.025)
    assert points[17:].min() > 0.1 and 0.85 < points[8, 1] < 1.05


@given(angles, angles, angles)
def test_a_turn_keeps_the_scale_and_is_read_as_the_pose(frontal, pitch, yaw, roll):
    turned = Rotation.from_euler("XYZ", [pitch, yaw, roll]).apply(frontal)
    assert face_region(turned).side == pytest.approx(face_region(frontal).side)
    assert head_pose(turned) == pytest.approx((pitch, yaw, roll), abs=1e-6)


def test_the_head_of_a_sample_subject_faces_the_camera(mesh):
    assert np.abs(head_pose(mesh)).max() < 0.4


@pytest.mark.parametrize(("degrees", "zoom"), [(30, 1), (-35, 2.5), (0, 0.5)])
def test_the_crop_undoes_roll_and_distance(image, mesh, degrees, zoom):
    turn = cv2.getRotationMatrix2D((128, 128), degrees, zoom) + np.array([0, 0, 190])
    moved = cv2.warpAffine(image, turn, (640, 640), borderMode=cv2.BORDER_REPLICATE)
    [face] = find_faces(moved)
    assert error(crop_face(moved, face.mesh, 56), crop_face(image, mesh, 56)) < 7
    turned_by = head_pose(face.mesh)[2] - head_pose(mesh)[2]
    assert turned_by == pytest.approx(-math.radians(degrees), abs=0.06)


@pytest.mark.parametrize("size", [32, 112, 256])
def test_the_border_leaves_the_centre_alone(image, mesh, size):
    bordered = crop_face(image, mesh, size, border=8)
    assert bordered.shape == (size + 16, size + 16, 3) and bordered.dtype == np.uint8
    assert np.abs(bordered[8:-8, 8:-8].astype(int) - crop_face(image, mesh, size)).max() <= ROUNDING


def test_a_mirrored_face_gives_the_mirrored_crop(image, mesh):
    mirrored = mesh * [-1, 1, 1] + [255, 0, 0]
    mirrored[[33, 133, 362, 263]] = mirrored[[263, 362, 133, 33]]
    crop = crop_face(image[:, ::-1], mirrored, 112)
    assert np.abs(crop[:, ::-1].astype(int) - crop_face(image, mesh, 112)).max() <= ROUNDING


def test_shrinking_does_not_alias(mesh):
    noise = np.random.default_rng(0).integers(0, 256, (1024, 1024, 3), dtype=np.uint8)
    step = face_region(mesh * 4).side / 112
    assert crop_face(noise, mesh * 4, 112).std() < 1.1 * noise.std() / step


def test_the_mesh_hardly_depends_on_the_first_guess(image, mesh):
    for guess in (Region(110, 110, 260, 0.3), Region(140, 140, 180, -0.2)):
        assert np.linalg.norm(fit_mesh(image, guess).mesh - mesh, axis=1).mean() < 1.5
    assert fit_mesh(scene(), Region(128, 128, 200)) is None


def test_ibug_points_lie_in_ibug_order(frontal):
    x, y = ibug68(frontal).T
    for left_to_right in (x[3:14], x[17:27], x[31:36], x[[36, 39, 42, 45]], x[48:55], x[60:65]):
        assert (np.diff(left_to_right) > 0).all()
    assert (np.diff(y[[19, 37, 41, 30, 33, 51, 62, 57, 8]]) > 0).all()
