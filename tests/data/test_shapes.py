import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import procrustes

from dpg_tf.data import shapes
from dpg_tf.errors import InputError
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.track import find_faces
from tests.clips import person

seeds = st.integers(0, 1000)
IBUG_PAIRS = {0: 16, 8: 8, 17: 26, 30: 30, 31: 35, 36: 45, 41: 46, 48: 54, 59: 55, 61: 63, 67: 65}


@pytest.fixture(scope="module")
def face():
    return shapes.mean_shape(
        np.array([ibug68(find_faces(person(i, 1)[0])[0].mesh) for i in range(6)])
    )


def posed(points, rng, frames=20, tilt=np.pi):
    turn = rng.uniform(20, 200, (frames, 1)) * np.exp(1j * rng.uniform(-tilt, tilt, (frames, 1)))
    moved = (points[..., 0] + 1j * points[..., 1]) * turn
    return np.stack([moved.real, moved.imag], -1) + rng.uniform(0, 900, (frames, 1, 2))


@given(seeds)
def test_alignment_undoes_any_pose_with_half_the_coordinates_missing(face, seed):
    rng = np.random.default_rng(seed)
    seen = posed(face, rng)
    missing = rng.random(seen.shape) < 0.5
    aligned = shapes.align(np.where(missing, np.nan, seen), face)
    np.testing.assert_allclose(aligned, np.where(missing, np.nan, face), atol=1e-5)


def test_alignment_agrees_with_scipy_up_to_scale(face):
    rng = np.random.default_rng(0)
    seen = posed(face + rng.normal(0, 0.05, face.shape), rng, 1)
    aligned, theirs = shapes.align(seen, face)[0], procrustes(face, seen[0])[1]
    np.testing.assert_allclose(
        aligned / np.linalg.norm(aligned), theirs / np.linalg.norm(theirs), atol=1e-5
    )


def test_a_frame_that_fixes_no_pose_has_no_face(face):
    seen = np.stack([face, face * np.nan, face * 0, face * 0 - 1, face * [1, np.nan], face])
    seen[5, 3, 0] = np.nan
    inputs, found = shapes.encoder_inputs(seen, face)
    assert found.tolist() == [True, False, False, False, False, True]
    np.testing.assert_allclose(inputs, np.broadcast_to(face, seen.shape), atol=1e-5)


def test_the_mean_shape_is_recovered_from_incomplete_frames(face):
    rng = np.random.default_rng(0)
    seen = posed(face + rng.normal(0, 0.02, (400, 68, 2)), rng, 400, tilt=0.3)
    seen[rng.random(seen.shape) < 0.5] = np.nan
    mean = shapes.mean_shape(seen)
    np.testing.assert_allclose(shapes.align(mean[None], face)[0], face, atol=0.01)
    np.testing.assert_allclose(mean, face, atol=0.06)


def test_unusable_landmarks_are_refused(face):
    with pytest.raises(InputError, match="expected 68 landmarks"):
        shapes.align(face[None, :49], face)
    with pytest.raises(InputError, match="known in no frame"):
        shapes.mean_shape(np.full((3, 68, 2), np.nan))


@pytest.mark.parametrize("dropped", [[], [60, 64], [*range(17), 60, 64], [*range(17, 27)]])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("axes", [[0, 1], [1, 0]])
def test_partners_are_found_in_any_scheme(face, dropped, shuffled, axes):
    kept = np.delete(np.arange(68), dropped)
    kept = np.random.default_rng(0).permutation(kept) if shuffled else kept
    partners = dict(zip(kept, kept[shapes.mirror_permutation(face[kept][:, axes])], strict=True))
    assert all(partners[a] == b for a, b in IBUG_PAIRS.items() if a not in dropped)


def test_five_points_mirror_left_to_right_though_nearly_symmetric_top_to_bottom():
    points = np.array([[-1, -1], [1, -1], [0, 0], [-1, 1], [1, 1.0]])
    assert shapes.mirror_permutation(points).tolist() == [1, 0, 2, 4, 3]


def test_no_partners_are_guessed_for_a_scheme_that_is_not_symmetric(face):
    assert shapes.mirror_permutation(face[face[:, 0] < 0.05]) is None
    for point in (0, 5, 19, 32, 37, 49, 61):
        assert shapes.mirror_permutation(np.delete(face, point, 0)) is None


def test_mirroring_moves_a_raised_brow_to_the_other_side(face):
    partners, raised = shapes.mirror_permutation(face), face.copy()
    raised[19, 1] -= 0.3
    mirrored = shapes.mirror(np.stack([raised, face]), face, partners)
    change = mirrored[0] - mirrored[1]
    assert np.abs(change).max(1).argmax() == 24
    assert change[24, 1] == pytest.approx(-0.3, abs=0.02)
