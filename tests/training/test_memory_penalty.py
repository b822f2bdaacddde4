import numpy as np
import pytest

from dpg_tf import build_dpg
from dpg_tf.models.dpg import advance
from dpg_tf.training.losses import IntensityLoss
from dpg_tf.training.memory_penalty import advance_twice, with_memory_penalty


def test_a_window_runs_from_its_state_and_from_an_empty_one():
    head, rng = build_dpg([[[0, 1], [1, 0]]], [1], feature_dim=3, units=2), np.random.default_rng(0)
    features, state = rng.random((5, 4, 2, 3), "f"), rng.random((5, 8), "f")
    (carried, after), (fresh, _) = (advance(head, features, s) for s in (state, 0 * state))
    both, state_after = advance_twice(head, features, state)
    np.testing.assert_allclose(both, [carried, fresh], atol=1e-6)
    np.testing.assert_allclose(state_after, after, atol=1e-6)


@pytest.mark.parametrize(("step", "expected"), [(0, 0.5 * 2**2), (3, 0), (7, 3 * 2 / 2)])
def test_only_the_first_and_the_late_steps_of_the_fresh_run_count(step, expected):
    labels, predicted = np.zeros((1, 8, 1), "f"), np.zeros((2, 1, 8, 1), "f")
    predicted[1, 0, step] = 2
    assert float(with_memory_penalty(IntensityLoss())(labels, predicted, lambda x: x)) == expected
