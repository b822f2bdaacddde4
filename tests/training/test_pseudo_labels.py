import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dpg_tf.training.default import match_groups
from dpg_tf.training.pseudo_labels import blend, soft_floor
from dpg_tf.training.teachers import frontal_shapes
from dpg_tf.training.thresholds import presence_thresholds


@pytest.fixture
def truth():
    rng = np.random.default_rng(0)
    levels = rng.uniform(1, 4, (2000, 1)) * (rng.random((2000, 1)) < 0.3)
    return np.stack([levels, 0 * levels], axis=1)


def test_a_blend_beats_each_opinion_and_keeps_the_scale(truth):
    rng = np.random.default_rng(1)
    student = truth + rng.normal(0, 0.4, truth.shape)
    opinions = 0.2 + 0.6 * truth + rng.normal(0, 0.25, (2, *truth.shape))
    levels, _ = blend(student, opinions, np.full((2, 1), 0.6))
    errors = [
        abs(guess - truth[:, 0]).mean() for guess in (student[:, 0].clip(0), *opinions[:, :, 0])
    ]
    assert abs(levels - truth[:, 0]).mean() < min(errors)
    assert levels[truth[:, 0] > 3].mean() == pytest.approx(3.5, abs=0.3)


def test_a_teacher_who_learnt_nothing_has_no_say(truth):
    levels, _ = blend(truth, np.full((1, *truth.shape), 5.0), np.zeros((1, 1)))
    np.testing.assert_allclose(levels, truth[:, 0], atol=0.06)


def test_the_floor_keeps_faint_levels_in_order():
    levels = soft_floor(np.array([-0.3, -0.1, 0, 0.1, 2, 7]))
    assert (np.diff(levels) > 0).all() and levels[0] > 0
    assert levels[-2:] == pytest.approx([2, 5])


def test_matched_groups_keep_their_order_and_share_a_distribution():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=4000)
    levels = (rng.exponential(0.3, 4000) * (1 + 2 * groups))[:, None]
    matched = match_groups(levels, groups)[:, 0]
    assert matched[groups == 1].mean() == pytest.approx(levels[groups == 0].mean(), abs=0.01)
    assert (np.diff(matched[groups == 1][levels[groups == 1, 0].argsort()]) >= 0).all()


@given(st.integers(0, 1000))
def test_a_frontal_shape_does_not_depend_on_pose_place_or_size(seed):
    rng = np.random.default_rng(seed)
    mesh = rng.normal(size=(468, 3))
    moved = rng.uniform(1, 90) * Rotation.random(None, rng).apply(mesh) + rng.normal(0, 99, 3)
    first, second = frontal_shapes(np.stack([mesh, moved]))[:, :468]
    np.testing.assert_allclose(first, second, atol=1e-8)


def test_thresholds_part_present_from_absent_and_need_enough_frames():
    labels = np.tile(np.linspace(0, 5, 501)[:, None], 3)
    labels[:, 2] *= np.arange(501) > 495
    thresholds = presence_thresholds(labels, 0.8 * labels, ["AU12", "AU45", "AU20"])
    assert thresholds == pytest.approx({"AU12": 0.8, "AU45": 2.0}, abs=0.051)
