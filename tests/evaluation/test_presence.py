import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from dpg_tf.evaluation.episodes import episode_scores
from dpg_tf.evaluation.presence import presence_labels, presence_scores

NAN = np.nan


@given(st.integers(0, 10_000))
def test_the_figures_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    coded = rng.choice([0, 1, NAN], (80, 1))
    predictions = np.where(rng.random((80, 1)) < 0.1, NAN, rng.uniform(0, 3, (80, 1)))
    paired = ~np.isnan(coded + predictions)
    pairs = coded[paired], predictions[paired] >= 1.5
    expected = {
        "precision": metrics.precision_score(*pairs),
        "recall": metrics.recall_score(*pairs),
        "f1": metrics.f1_score(*pairs),
        "kappa": metrics.cohen_kappa_score(*pairs),
    }
    scores = presence_scores(coded, predictions, [1.5])
    assert {name: own[0] for name, own in scores.items()} == pytest.approx(expected)


def test_an_au_that_is_never_coded_as_present_has_no_f1_or_kappa():
    scores = presence_scores(np.zeros((2, 1)), np.array([[0.0], [3.0]]), [1])
    assert np.isnan([scores["f1"], scores["kappa"]]).all() and scores["precision"] == 0


def test_a_presence_column_fills_in_for_unknown_intensities():
    table = pd.DataFrame({"AU12": [0, 3, NAN, NAN], "AU12_c": [NAN, NAN, 1, NAN], "AU06_c": 0})
    expected = [[0, 0], [0, 1], [0, 1], [0, NAN]]
    np.testing.assert_equal(presence_labels(table, ["AU06", "AU12"]), expected)


def episodes(coded, predicted, au="AU45", subjects="a"):
    """Each digit is a frame of 0.05 s, and a dot is unknown."""
    sides = [np.array([[NAN if c == "." else int(c)] for c in own]) for own in (coded, predicted)]
    frames = np.arange(len(coded))
    table = pd.DataFrame({"subject": subjects, "video": "v", "frame": frames + 1})
    return {k: v[0] for k, v in episode_scores(table, frames / 20, *sides, [au]).items()}


def test_episodes_are_matched_one_to_one_with_the_error_of_their_onsets():
    assert episodes("0111000111100011100", "0033300220220000002", "AU12") == pytest.approx(
        {
            "episodes_coded": 3,
            "episodes_predicted": 3,  # the last is too short
            "episodes_matched": 2,
            "episode_f1": 2 / 3,
            "onset_error": 0.025,
        }
    )


def test_what_one_side_cannot_see_counts_for_neither():
    scores = episodes("0110..00110", "0..03300220")
    assert scores["episodes_coded"] == scores["episodes_predicted"] == scores["episode_f1"] == 1


def test_no_episode_runs_on_into_another_recording():
    assert episodes("1111", "2222", subjects=list("aabb"))["episodes_matched"] == 2


@given(st.text("01", min_size=30, max_size=30), st.text("01", min_size=30, max_size=30))
def test_no_other_pairing_matches_more(coded, predicted):
    def runs(text):
        edges = np.flatnonzero(np.diff([0, *map(int, text), 0]))
        return [set(range(*ends)) for ends in edges.reshape(-1, 2)]

    overlaps = np.array([[bool(a & b) for b in runs(predicted)] for a in runs(coded)], ndmin=2)
    most = overlaps[linear_sum_assignment(overlaps, maximize=True)].sum()
    assert episodes(coded, predicted)["episodes_matched"] == most
