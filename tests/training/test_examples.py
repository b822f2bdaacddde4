import numpy as np
import pandas as pd
import pytest

from dpg_tf.training.examples import Examples, near_labels, with_skipped_frames
from tests.training.tables import landmark_table


def test_only_frames_within_a_window_of_a_label_in_their_own_video_are_kept():
    table = pd.DataFrame({"subject": "a", "video": np.repeat(["x", "y"], 20), "AU12": np.nan})
    table["frame"] = np.tile(np.arange(1, 21), 2)
    table.loc[[9, 19], "AU12"] = 2
    kept = near_labels(table, window=3)
    assert set(kept["video"]) == {"x"}
    assert kept["frame"].tolist() == [8, 9, 10, 11, 12, 18, 19, 20]


@pytest.mark.parametrize(("subjects", "expected"), [(1, 0), (2, 0), (3, 1), (21, 3)])
def test_whole_subjects_are_held_out_when_some_can_be_spared(subjects, expected):
    examples = Examples(landmark_table(subjects, 60), 0.15, seed=0)
    names, held = examples.table["subject"], examples.held_out
    assert names[held].nunique() == expected
    assert not set(names[held]) & set(names[~held])


@pytest.mark.parametrize("seed", range(5))
def test_the_only_subject_who_shows_an_au_is_never_held_out(seed):
    table = landmark_table(3, 60)
    table.loc[table["subject"] != "S0", "AU06"] = 0
    table.loc[table["subject"] != "S1", "AU12"] = np.nan
    assert set(table["subject"][Examples(table, 0.15, seed).held_out]) == {"S2"}


def test_neutral_frames_are_calm_ones_of_each_subject_who_has_any():
    table = landmark_table(3)
    table.loc[table["subject"] == "S1", "AU12"] = 4
    examples = Examples(table, 0, 0)
    groups = examples.neutral_rows(np.ones(len(table), bool))
    assert [set(table["subject"][rows]) for rows in groups] == [{"S0"}, {"S2"}]
    assert examples.labels[np.concatenate(groups)].max() <= 1


def test_short_gaps_in_a_videos_coding_get_uncoded_rows():
    table = pd.DataFrame(
        {"subject": "S", "video": [*"aaab"], "frame": [1, 4, 99, 101], "AU12": 2.0}
    )
    filled = with_skipped_frames(table)
    assert filled["frame"].tolist() == [1, 2, 3, 4, 99, 101]
    assert filled["AU12"].notna().tolist() == [True, False, False, True, True, True]
