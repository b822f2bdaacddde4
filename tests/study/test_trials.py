import tarfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dpg_tf import InputError, read_results, summarize
from dpg_tf.results.corrections import Edit
from dpg_tf.results.events import find_events
from tests.study.tables import during, face, log, lose, study, together, write


@given(st.integers(0, 1000))
def test_each_figure_is_that_of_the_trials_own_frames(seed):
    """With uneven frames, gaps, and trials that overlap and begin on a frame's very time."""
    rng = np.random.default_rng(seed)
    levels = rng.choice([0, 0.7, 1, 3.5, np.nan], (2, 40)).repeat(5, axis=1)
    table = face(10, AU06=levels[0], AU12=levels[1])
    table["timestamp"] = rng.uniform(0.02, 0.08, 200).cumsum().round(3)
    lose(table, 4, 5.5)
    spans = [sorted(rng.choice(table.timestamp, 2, replace=False)) for _ in range(4)]
    options = {"combinations": "12 + AU6", "min_duration": 0}
    trials = summarize(table, log(*[("clip", *span) for span in spans]), **options).trials
    assert list(trials.au) == ["AU06", "AU12", "AU06+AU12"] * 4
    for row in trials.itertuples():
        frames = table[(row.start <= table.timestamp) & (table.timestamp < row.end)]
        values = frames[[f"{au}_r" for au in row.au.split("+")]].min(axis=1, skipna=False)
        known = values.dropna()
        episodes = len(find_events(frames.iloc[:, :5].assign(AU01_r=values), min_duration=0))
        expected = known.mean(), known.max(), (known >= 1).mean(), len(known) / len(frames)
        assert_allclose([row.mean, row.peak, row.active, row.coverage], expected)
        assert row.episodes == episodes if len(known) else row.episodes is pd.NA


def test_what_is_hidden_or_has_no_face_is_missing_and_never_zero():
    table = lose(face(6, AU04=2, AU12=3), 4, 6)
    table.loc[table.timestamp.between(1, 3.99), "visible_mouth"] = 0.2  # as with --keep-hidden
    trials = summarize(table, log(("a", 0, 2), ("a", 2, 4), ("a", 4, 6))).trials
    assert_allclose(trials["mean"], [2, 3, 2, np.nan, np.nan, np.nan])
    assert list(trials.coverage) == [1, 0.5, 1, 0, 0, 0]
    assert trials.loc[3:, "mean":"episode_duration"].isna().all(axis=None)


def test_frames_without_a_row_count_as_not_measured():
    table = face(10, AU12=1).query("not 2 <= timestamp < 5 and timestamp >= 1")
    for rows in (table, table[::2]):
        trials = summarize(rows, log(("a", 0, 2), ("a", 3, 4), ("a", 4, 8), ("a", 9, 10.4))).trials
        assert list(trials.coverage) == [0.5, 0, 0.75, 1]


def test_a_short_twitch_is_no_episode():
    table = face(9, AU12=lambda t: during(1, 1.05, 3)(t) + during(2, 3, 2)(t) + during(5, 7, 2)(t))
    assert summarize(table).trials[["episodes", "episode_duration"]].values.tolist() == [[2, 1.5]]
    assert summarize(table, min_duration=1.5).trials.episodes.item() == 1


def test_blinks_are_counted_over_the_time_that_the_eyes_are_seen():
    shut = [(1, 1.1, 4), (5, 5.3, 4), (8, 10, 4), (12, 12.2, 1.5)]  # then asleep, and a glance down
    table = lose(face(30, AU12=0, AU45=lambda t: sum(during(*own)(t) for own in shut)), 20, 30)
    row = summarize(table, aus=[12]).trials.iloc[0]
    assert_allclose([row.blinks, row.blink_rate, row.blink_duration], [2, 6, 0.2])
    assert list(summarize(table, log(("a", 0, 5.1), ("a", 5.1, 8.2))).trials.blinks[::2]) == [2, 0]
    assert summarize(table[::4]).trials.blink_rate.isna().all()  # five frames a second


def test_the_logs_columns_come_along():
    trials = log(
        ("a", 1, 2, "007", "x", 4.5, "T9"), columns="video start end subject note mean trial"
    )
    row = summarize(study(a=face(3, AU12=1)), trials).trials.iloc[0]
    assert row[["subject", "note", "log_mean", "trial", "mean"]].tolist() == [
        "007",
        "x",
        4.5,
        "T9",
        1,
    ]


def test_all_faults_of_a_log_are_in_one_message(tmp_path):
    write(tmp_path / "results" / "anna.csv", face(10, AU12=1))
    (tmp_path / "log.csv").write_text(
        "video,start,end,face_id\nana.mp4,0,1,\nanna,8,0:12,\nanna,5,4,\nanna,0,1,3\nanna,9,10.4,\n"
    )
    with pytest.raises(InputError) as error:
        summarize(tmp_path / "results", tmp_path / "log.csv", out=tmp_path / "out")
    for part in (
        "log.csv: 4 problems",
        "row 2: unknown video ana.mp4, which has no results (nearest: anna.mp4)",
        "row 3: anna ends at 10.00 s; the trial, 8 to 12 s, is past the end",
        "row 4: the trial in anna does not end after its start",
        "row 5: anna has no face 3, only 0",
    ):
        assert part in str(error.value)
    assert not (tmp_path / "out").exists()


def test_what_a_damaged_video_lost_is_missing_data(tmp_path):
    table = write(tmp_path / "a.csv", face(10, AU12=1), fault="it is cut short.")
    summary = summarize(table, log(("a", 8, 12), ("a", 12, 14)))
    assert list(summary.trials.coverage) == [0.5, 0]
    assert summary.quality.reasons.item() == "damaged: it is cut short"


def test_every_form_of_the_results_gives_the_same_trials(tmp_path):
    videos = {"a": face(4, AU12=during(1, 2, 3)), "b": lose(face(3, AU12=2), 0, 1)}
    joined = study(**videos)
    for name, rows in videos.items():
        write(tmp_path / "ours" / f"{name}.csv", rows)
    joined.sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled.csv", index=False)
    joined.to_parquet(tmp_path / "all.parquet", index=False)
    joined.to_csv(tmp_path / "german.csv", index=False, sep=";", decimal=",")
    joined.rename(columns={"source": "video"}).to_excel(tmp_path / "all.xlsx", index=False)
    forms = [*tmp_path.iterdir(), joined, read_results(tmp_path / "ours")]
    for results in forms:
        trials = summarize(results, log(("b", 0, 2), ("a", 0, 4))).trials
        figures = trials[["source", "mean", "coverage"]].values.tolist()
        assert figures == [["b.mp4", 2, 0.5], ["a.mp4", 0.75, 1]]
    assert len(forms) == 7


def test_photos_and_empty_tables_have_no_time(tmp_path):
    (tmp_path / "photo.csv").write_text("face, confidence, AU12_r\n0, 0.9, 2.5\n1, 0.9, 0.5\n")
    (tmp_path / "empty.csv").write_text("frame,timestamp,success,AU12_r\n")
    summary = summarize(tmp_path)
    assert_allclose(summary.trials["mean"], [np.nan, 2.5, 0.5])
    assert summary.time_courses.empty and summary.synchrony.empty
    with pytest.raises(InputError, match="photo has no timestamps"):
        summarize(tmp_path, log(("photo", 1, 2)))


def test_joined_videos_without_their_names_are_refused():
    with pytest.raises(InputError, match=r"face 0 twice in frame 1.*`source`"):
        summarize(pd.concat([face(1, AU12=1), face(1, AU12=2)]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"combinations": ["6+12"]}, "no AU06, only AU12"),
        ({"aus": "smile"}, "Name an AU like 12"),
        ({"min_coverage": 80}, "from 0 to 1"),
        ({"baseline": "rest"}, "must be a condition"),
        ({"baseline": "5-2"}, "a time range"),
    ],
)
def test_a_faulty_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        summarize(face(1, AU12=1), **options)


def test_a_reviewers_corrections_are_applied(tmp_path):
    table = together(
        face(4, AU12=during(0, 1, 5, rest=1)), face(4, 1, start=4, AU12=3), face(8, 2, AU12=4)
    )
    edits = [
        Edit("drop", 2),
        Edit("merge", 1, into=0),
        Edit("name", 0, name="Anna"),
        Edit("exclude", start=0, end=1),
        Edit("baseline", 0, start=0, end=2),
    ]
    path = write(tmp_path / "a.csv", table, edits=edits)
    for results in (path, read_results(path)):
        summary = summarize(results)
        [row] = summary.trials.itertuples()
        assert (row.face_id, row.participant, row.coverage, row.baseline) == (0, "Anna", 7 / 8, 1)
        assert row.mean_change == pytest.approx(15 / 7 - 1)
        assert summary.quality.corrections.item() == 5


def test_openfaces_real_output_gives_the_means_that_pandas_gives(shared, tmp_path):
    with tarfile.open(shared / "faces" / "ravdess_openface.tar.gz") as archive:
        real = pd.read_csv(archive.extractfile("openface.csv"))
    real = real[real["clip"].str.fullmatch(r"01-01-0[13]-01-01-..-..")]
    for clip, rows in real.groupby("clip"):
        keys = {"timestamp": (rows.frame - 1) / 30, "confidence": 0.98, "success": 1}
        table = rows.iloc[:, 3:].assign(**keys).rename(columns=" {}".format)
        table.to_csv(tmp_path / f"{clip}.csv", index=False)
    summary = summarize(tmp_path)
    assert_allclose(
        summary.trials["mean"], real.groupby("clip").mean(True).filter(like="_r").stack()
    )
    assert summary.design.origins[0]["software"] == "OpenFace"
    assert (summary.trials.coverage == 1).all() and len(summary.quality) > 5
