import json

import numpy as np
import pandas as pd
import pytest

from dpg_tf import icc, mae
from dpg_tf.errors import InputError
from dpg_tf.evaluation.intervals import bounds, calibrate
from dpg_tf.evaluation.scores import refuse_seen, score

AUS = ["AU06", "AU12"]


def study(seed, subjects=8, frames=200, bias=0.4):
    """Mostly resting faces, and predictions whose error depends on the person and the level."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), frames)
    labels = rng.choice(6, (len(subject), 2), p=[0.5, 0.15, 0.15, 0.1, 0.05, 0.05]).astype(float)
    errors = rng.normal(0, bias, (subjects, 2))[subject] + rng.normal(0, 0.1 + 0.2 * labels)
    table = pd.DataFrame(labels, columns=AUS).assign(subject=subject.astype(str))
    return table, np.clip(labels + errors, 0, 5)


def test_pooled_and_within_subject_figures():
    table, predictions = study(0)
    scores = score(table, predictions, AUS)
    np.testing.assert_allclose(scores.icc, icc(table[AUS], predictions))
    np.testing.assert_allclose(scores.mae, mae(table[AUS], predictions))
    both = pd.DataFrame(np.hstack([table[AUS], predictions]))
    centred = (both - both.groupby(table["subject"]).transform("mean")).to_numpy()
    np.testing.assert_allclose(scores.within_icc, icc(centred[:, :2], centred[:, 2:]))


def test_the_bootstrap_draws_subjects_not_frames():
    table, predictions = study(0, frames=50)
    scores, rng = score(table, predictions, AUS), np.random.default_rng(1)
    rows = np.arange(len(table)).reshape(8, -1)[rng.integers(0, 8, (1000, 8))].reshape(1000, -1)
    labels = table[AUS].to_numpy()
    for metric, ours in ((icc, scores.icc_range), (mae, scores.mae_range)):
        figures = [metric(labels[drawn], predictions[drawn]).mean() for drawn in rows]
        np.testing.assert_allclose(ours[-1], np.percentile(figures, [2.5, 97.5]), atol=0.015)


def test_frames_left_out_and_undefined_figures():
    table, predictions = study(0, subjects=1)
    table["AU06"], predictions[:, 0] = 0.0, 0
    predictions[:10] = np.nan
    table.loc[8:11, AUS] = np.nan
    scores = score(table, predictions, AUS)
    plain = json.loads(json.dumps(scores.to_dict(), allow_nan=False))
    assert (plain["frames"], plain["left_out"], plain["subjects"]) == (188, 8, 1)
    assert plain["icc"] == {"AU06": None, "AU12": scores.icc[1], "mean": scores.icc[1]}
    assert plain["icc_low"]["mean"] is None
    assert "8 frames left out" in str(scores)
    assert "nan" not in str(scores)
    with pytest.raises(InputError, match="no labelled frame shows a face"):
        score(table, predictions * np.nan, AUS)


@pytest.mark.parametrize("subject", ["S01", "s01", "7"])
def test_training_subjects_are_refused_however_a_spreadsheet_spelt_them(subject):
    refuse_seen(pd.DataFrame({"subject": ["S02", "70"]}), ["S01", "007"])
    with pytest.raises(InputError, match=rf"1 of the table's subjects \({subject}\)"):
        refuse_seen(pd.DataFrame({"subject": ["S02", subject]}), ["S01", "007"])


def test_intervals_from_few_subjects_cover_new_ones_as_promised():
    table, predictions = study(99, subjects=100, frames=50)
    labels, coverage = table[AUS].to_numpy(), []
    for seed in range(20):
        low, high = bounds(calibrate(*study(seed, subjects=5), AUS), predictions, AUS)
        coverage.append(((low <= labels) & (labels <= high)).mean())
    assert 0.88 < np.mean(coverage) < 0.94


def test_intervals_widen_with_intensity_and_their_coverage_is_reported():
    intervals = json.loads(json.dumps(calibrate(*study(0, bias=0.05), AUS, coverage=0.8)))
    low, high = bounds(intervals, np.array([[0.3], [3], [np.nan]]), ["AU12"])
    assert high[0] - low[0] < (high[1] - low[1]) / 2
    assert np.isnan([low[2], high[2]]).all()
    scores = score(*study(1, bias=0.05), AUS, intervals)
    np.testing.assert_allclose(scores.coverage, 0.8, atol=0.05)
    assert scores.to_dict()["promised_coverage"] == 0.8


def test_an_intensity_never_seen_in_calibration_promises_nothing():
    table, predictions = study(0)
    intervals = calibrate(table.assign(AU12=np.nan), predictions * 0, AUS)
    low, high = bounds(intervals, np.array([[4.0, 0.0]]), AUS)
    assert (low.tolist(), high.tolist()) == ([[0, 0]], [[5, 5]])
