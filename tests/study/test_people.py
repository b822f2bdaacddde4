import numpy as np
import pytest
from numpy.testing import assert_allclose

from dpg_tf import InputError, read_results, summarize
from dpg_tf.results.corrections import Edit
from tests.study.tables import during, face, log, lose, study, together, write


def who(summary):
    return summary.trials[["trial", "face_id", "participant"]].values.tolist()


def test_a_baseline_condition_serves_all_of_a_subjects_videos():
    results = study(
        a1=face(4, AU12=during(0, 1, 2, rest=1)),
        a2=face(2, AU12=3),
        b=face(4, AU12=0.5),
        c=face(2, AU12=4),
    )
    trials = log(
        *[("a1", 0, 1, "A", "Rest"), ("a1", 1, 4, "A", "Rest"), ("a2", 0, 2, "A", "joke")],
        *[("b", 0, 2, "B", "Rest"), ("b", 2, 4, "B", "joke"), ("c", 0, 2, "C", "joke")],
    )
    summary = summarize(results, trials, baseline="rest")
    assert_allclose(summary.trials.mean_change, [0.75, -0.25, 1.75, 0, 0, np.nan])
    assert summary.baselines.values.tolist() == [
        ["A", "Rest", "AU12", 1.25, 80],
        ["B", "Rest", "AU12", 0.5, 40],
    ]
    assert summary.notes == ["These have no baseline, and are left out of the comparisons: C."]


@pytest.mark.parametrize("baseline", ["0-2", "0:00 - 0:02", (0, 2), "auto"])
def test_each_face_is_compared_with_itself(baseline):
    pair = together(face(6, AU12=during(2, 6, 3, rest=1)), face(6, 1, AU12=during(2, 6, 2, rest=2)))
    assert list(summarize(pair, log(("a", 2, 6)), baseline).trials.mean_change) == [2, 0]


def test_the_automatic_baseline_is_the_lower_quartile_of_all_of_a_persons_frames():
    values = np.random.default_rng(0).gamma(2, 0.4, 601).clip(0, 5).round(4)
    results = study(a=face(10, AU12=values[:200]), b=face(20.05, AU12=values[200:]))
    trials = summarize(results, log(("a", 0, 1, "A"), ("b", 0, 1, "A")), "auto").trials
    assert_allclose(trials.baseline, np.quantile(values, 0.25), atol=0.005)


def test_people_who_take_turns_under_one_id_keep_their_own_baselines():
    table = face(8, AU12=during(0, 4, 1, rest=3))
    trials = summarize(table, log(("a", 0, 4, "A"), ("a", 4, 8, "B")), "auto").trials
    assert list(trials.baseline) == [1, 3]


def test_a_marked_baseline_outranks_the_method_and_drops_nobody(tmp_path):
    table = face(4, AU12=during(0, 2, 1, rest=2))
    write(tmp_path / "a.csv", table, edits=[Edit("baseline", start=2)])
    write(tmp_path / "b.csv", table)
    assert list(summarize(tmp_path, baseline="0-2").trials.baseline) == [2, 1]
    alone = summarize(tmp_path)
    assert_allclose(alone.trials.baseline, [2, np.nan])
    assert list(alone.participants.AU12) == [1.5, 1.5]


def test_passers_by_and_portraits_are_not_the_subject(tmp_path):
    faces = face(20, AU12=0), lose(face(20, 1, AU12=1), 10, 20), face(3, 2, start=9, AU12=5)
    table = together(*faces).query("success == 1")
    path = write(tmp_path / "a.csv", table, still_faces=[0])
    summary = summarize(path, log(("a", 0, 9, "A"), ("a", 10, 20, "A")))
    assert who(summary) == [[1, 1, "A"], [2, 1, "A"], [2, 2, ""]]
    assert list(summary.participants.AU12) == [1]
    assert list(summary.quality.still) == [1, 0, 0]


def test_a_subject_who_returns_with_a_new_id_stays_one_participant():
    table = together(face(5, AU12=1), face(4, 1, start=5, AU12=3))
    summary = summarize(table, log(("a", 0, 5, "A", "rest"), ("a", 5, 9, "A", "joke")), "rest")
    assert who(summary) == [[1, 0, "A"], [2, 1, "A"]]
    assert list(summary.trials.mean_change) == [0, 2]
    assert "count as one participant" in summary.notes[0]


def test_two_people_are_never_pooled_under_one_subject(tmp_path):
    pair = together(face(4, AU12=1), face(4, 1, AU12=3))
    by_id = "video start end subject face_id"
    unclear = summarize(study(a=pair), log(("a", 0, 4, "A")))
    assert who(unclear) == [[1, 0, "a.mp4 face 0"], [1, 1, "a.mp4 face 1"]]
    assert "face_id" in unclear.notes[0]
    dyad = summarize(pair, log(("a", 0, 4, "D", 0), ("a", 0, 4, "D", 1), columns=by_id))
    assert who(dyad) == [[1, 0, "D face 0"], [2, 1, "D face 1"]]
    assert who(summarize(pair, log(("a", 0, 4, "A", 1), columns=by_id))) == [[1, 1, "A"]]
    named = write(tmp_path / "a.csv", pair, edits=[Edit("name", 1, name="A")])
    assert who(summarize(named, log(("a", 0, 4, "A")))) == [[1, 0, ""], [1, 1, "A"]]


def test_quality_gives_each_faces_figures_and_a_verdict(tmp_path):
    covered = face(10, AU04=1, AU12=1)
    covered.loc[:59, ["visible_mouth", "AU12_r"]] = 0.1, np.nan
    write(tmp_path / "covered.csv", lose(covered, 8, 10))
    write(tmp_path / "far.csv", face(2, rate=5, AU12=1).assign(face_width=30, pose_Ry=-0.5))
    boxes = {"boxes": {"0": "1 0 0 100 90,21 0 0 200 90"}, "head_turn": {"0": 7.5}}
    write(tmp_path / "good.csv", face(1.05, AU12=1), **boxes)
    write(tmp_path / "nobody.csv", lose(face(1, AU12=1), 0, 1))
    quality = summarize(tmp_path).quality.set_index("video")
    assert list(quality.verdict) == ["check", "check", "good", "poor"]
    assert quality.loc["covered.mp4", "seen":"hidden_mouth"].tolist() == [0.8, 0.5, 0, 0, 0.375]
    assert_allclose(
        quality.loc["good.mp4", ["face_size", "head_turn", "frame_rate"]].tolist(), [150, 7.5, 20]
    )
    assert quality.reasons["far.mp4"] == (
        "small face (30 pixels wide); head turned by 29 degrees on average; "
        "only 5.0 frames a second"
    )


@pytest.mark.parametrize("other", [{"version": "b" * 64}, {"settings": {"neutral": 1}}])
def test_other_models_or_settings_are_mixed_only_on_request(tmp_path, other):
    write(tmp_path / "a.csv", face(1, AU12=1))
    write(tmp_path / "b.csv", face(1, AU12=1), **other)
    for results in (tmp_path, read_results(tmp_path)):
        with pytest.raises(InputError, match=r"(?s)different models or settings.*a\..*b\."):
            summarize(results)
    mixed = summarize(tmp_path, allow_mixed=True)
    assert mixed.trials.model.nunique() == 2 and "mix different models" in mixed.notes[0]
    assert len(summarize(tmp_path, log(("b", 0, 1))).trials) == 1


def test_a_stray_spelling_makes_no_new_subject_or_condition():
    labels = [
        ("P01", "Drôle."),
        ("p01", "drôle"),
        ("P01", "dro\u0302le"),
        ("P01", "A"),
        ("P01", "a"),
    ]
    summary = summarize(face(1, AU12=1), log(*[("a", 0, 1, *own) for own in labels]))
    assert summary.participants.values.tolist() == [
        [name, "P01", 1] for name in ("drôle", "A", "a")
    ]
    assert "p01 as P01, Drôle. as drôle" in summary.notes[0]
