import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpg_tf import icc, mae
from dpg_tf.errors import InputError
from dpg_tf.evaluation.metrics import moments, pool


def labelled(seed, frames=40):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 6, (frames, 3)).astype(float)
    return labels, labels * [1, 0.3, -1] + rng.normal(1, 1, labels.shape)


def test_icc_agrees_with_pingouin():
    import pingouin

    labels, predictions = labelled(0)
    predictions[:, 2] = 0
    for au, ours in enumerate(icc(labels, predictions)):
        wide = pd.DataFrame({"coder": labels[:, au], "model": predictions[:, au]})
        long = wide.reset_index().melt("index")
        theirs = pingouin.intraclass_corr(long, "index", "variable", "value").set_index("Type")
        assert ours == pytest.approx(theirs.loc["ICC(C,1)", "ICC"], abs=1e-10)


def test_undefined_figures_are_nan():
    assert np.isnan(icc(np.zeros((7, 2)), np.full((7, 2), 0.1))).all()
    assert np.isnan(icc([[1]], [[2]])).all()
    assert np.isnan(icc([[0], [0], [0], [3]], [[0.1], [0.9], [0.4], [np.nan]])).all()
    assert np.isnan(icc(np.empty((0, 2)), np.empty((0, 2)))).all()
    assert np.isnan(mae([[np.nan], [9]], [[1], [1]])).all()


def test_unknown_labels_and_missing_predictions_are_left_out_per_au():
    labels, predictions = labelled(1)
    expected = icc(labels[3:, 0], predictions[3:, 0]), *icc(labels[:, 1:], predictions[:, 1:])
    errors = np.abs(labels - predictions)
    labels[0, 0], labels[1, 0], predictions[2, 0] = 9, np.nan, np.nan
    np.testing.assert_allclose(icc(labels, predictions), expected)
    np.testing.assert_allclose(
        mae(labels, predictions), [errors[3:, 0].mean(), *errors.mean(0)[1:]]
    )


def test_unsigned_labels_do_not_wrap_around():
    assert mae(np.uint8([[0], [1]]), np.uint8([[2], [1]])) == 1


def test_shapes_must_match():
    with pytest.raises(InputError, match=r"\(4, 1\) and \(4,\)"):
        icc(np.zeros((4, 1)), np.zeros(4))


@given(st.integers(0, 99), st.lists(st.integers(0, 3), min_size=4, max_size=4).filter(any))
def test_pooled_moments_are_those_of_the_joined_frames(seed, repeats):
    parts = np.array([labelled(seed + part, 5) for part in range(4)])
    parts[0, 0, :, 0] = np.nan
    joined = np.concatenate(np.repeat(parts, repeats, 0), axis=1)
    pooled = pool(np.array([moments(*part) for part in parts]), np.array(repeats))
    np.testing.assert_allclose(pooled, moments(*joined), atol=1e-9)
