import re

import numpy as np
import pandas as pd
import pytest

from dpg_tf import InputError, Stream, predict, read_results
from dpg_tf.data.crops import load_crops
from dpg_tf.data.table import clean_table
from dpg_tf.evaluation.run import predict_table
from dpg_tf.inference import spool
from dpg_tf.models.runner import open_runner
from tests.clips import person, scene, write_video

FPS, SIZE = 5, (600, 220)
LEFT, MIDDLE, RIGHT = 0, 200, 400


def living(who, place, side=190):
    return lambda index: (person(who)[10 + 3 * index % 50], place, 0, side)


def portrait(who, place, side=220):
    return lambda index: (person(who)[0], place, 0, side)


def film(*shots):
    """Each shot is a number of frames, and who is in them."""
    casts = [cast for frames, *cast in shots for _ in range(frames)]
    return [scene(*(one(i) for one in cast), size=SIZE) for i, cast in enumerate(casts)]


def pushed(model, images, **options):
    stream = Stream(model, box=True, **options)
    return pd.DataFrame(row for i, im in enumerate(images) for row in stream.push(im, i / FPS))


def places(table):
    """For each id, a letter for each frame: where it is, or a dash."""
    letters = table.face_x.floordiv(200).map({0: "L", 1: "M", 2: "R"}).fillna("-")
    assert (table.success == table.face_x.notna()).all()
    return letters.groupby(table.face_id).agg("".join).tolist()


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """An experimenter leaves before two people come, one of whom goes and comes back elsewhere."""
    first, second = living(0, LEFT), living(5, RIGHT)
    images = film(
        (3, living(3, MIDDLE)),
        (6, first, second),
        (3, living(7, LEFT), second),
        (12, second),
        (6, living(0, MIDDLE), second),
    )
    return write_video(tmp_path_factory.mktemp("visit") / "visit.mp4", images, fps=FPS)


def test_each_person_has_a_row_in_every_frame_and_passers_by_have_none(model, visit, caplog):
    table = predict(visit, model, people=2, box=True)
    assert table.frame.tolist() == np.repeat(np.arange(1, 31), 2).tolist()
    assert table.face_id.tolist() == [0, 1] * 30
    assert places(table) == ["---" + "L" * 6 + "-" * 15 + "M" * 6, "---" + "R" * 27]
    absent = table[table.success == 0]
    assert absent.iloc[:, 5:].isna().all(axis=None) and not absent.confidence.any()
    everyone = predict(visit, model, box=True).query("face_id in (1, 2)")
    np.testing.assert_array_equal(everyone.iloc[:, 2:], table.query("success == 1").iloc[:, 2:])


def test_the_command_writes_the_same_rows_beside_an_overlay(
    model, dpg, visit, tmp_path, monkeypatch
):
    expected = predict(visit, model, people=2)
    monkeypatch.setattr(spool, "_IN_MEMORY", 1)
    assert dpg(visit, "-o", tmp_path / "a.csv", "--people", 2, "--overlay") == 0
    np.testing.assert_array_equal(read_results(tmp_path / "a.csv")[expected.columns], expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "a.csv",
        "a.csv.json",
        "a.overlay.mp4",
    ]


def test_a_face_that_is_left_out_although_it_stays_is_named(model, visit, caplog):
    assert places(predict(visit, model, people=1, box=True)) == ["---" + "R" * 27]
    assert "visit.mp4: --people 1 leaves out a face that is in view for long" in caplog.text


def test_more_people_than_there_are_have_empty_rows(model, tmp_path):
    video = write_video(tmp_path / "a.mp4", film((1,), (2, living(0, LEFT))), fps=FPS)
    assert places(predict(video, model, people=2, box=True)) == ["-LL", "---"]
    assert places(pushed(model, film((1,), (2, living(0, LEFT))), people=2)) == ["-LL", "---"]


@pytest.mark.parametrize("people", [1, 2])
def test_a_portrait_is_left_out_although_it_is_larger_and_always_there(model, tmp_path, people):
    images = film((10, portrait(2, LEFT)), (8, portrait(2, LEFT), living(0, RIGHT)))
    table = predict(
        write_video(tmp_path / "a.mp4", images, fps=FPS), model, people=people, box=True
    )
    own, *spare = places(table)  # a newcomer is found within half a second
    assert re.fullmatch("-{10,12}R+", own) and spare == ["-" * 18] * (people - 1)


def test_live_a_portrait_does_not_get_in_first(model):
    [own] = places(pushed(model, film((12, portrait(2, LEFT), living(0, RIGHT))), people=1))
    assert re.fullmatch("-*R{7,}", own)


def test_live_an_id_waits_for_its_person_but_not_for_a_passer_by(model):
    shots = (2, living(3, MIDDLE)), (8, living(0, LEFT)), (4, living(7, MIDDLE))
    [own] = places(pushed(model, film(*shots, (2, living(0, RIGHT))), people=1))
    assert re.fullmatch("MM-+L+----RR", own)


@pytest.mark.parametrize("people", [None, 2])
@pytest.mark.parametrize("neutral", [27, "photo"])
def test_a_person_is_calibrated_in_all_of_their_rows(model, visit, neutral, people):
    given = person(0)[0] if neutral == "photo" else neutral
    table = predict(visit, model, neutral=given, people=people).query("success == 1")
    shares = table.groupby("face_id").calibrated.mean().tolist()
    pair = [1, int(neutral != "photo")]
    assert shares == (pair if people else [0, *pair, 0])


@pytest.mark.parametrize(("people", "face_id"), [(None, 1), (2, 0)])
def test_labels_name_faces_by_the_ids_of_prediction(model, visit, tmp_path, people, face_id):
    """Only the end of the video shows who the two people are."""
    frames = [2, 5, 11]
    labels = pd.DataFrame({"subject": "a", "video": str(visit), "frame": frames, "AU12": 1})
    labels = clean_table(labels.assign(face_id=face_id, **{"people": 2} if people else {}))
    rows = predict(visit, model, people=people, box=True).query(f"face_id == {face_id}")
    expected = rows.set_index("frame").reindex(frames)
    measured = predict_table(open_runner(model), labels)
    np.testing.assert_array_equal(measured, expected.filter(regex="_r$"))
    lefts = load_crops(labels, size=0, cache=tmp_path).landmarks()[:, :, 0].min(axis=1)
    assert lefts == pytest.approx(expected.face_x, abs=3, nan_ok=True)
    assert np.isnan(lefts).tolist() == [True, False, True]


@pytest.mark.parametrize("people", [0, 101, 1.5, True, "2"])
def test_an_impossible_number_of_people_is_refused(model, people):
    with pytest.raises(InputError, match="whole number from 1 to 100"):
        Stream(model, people=people)


def test_the_real_portrait_is_left_out(shared, real_visibility):
    everyone = predict(shared / "awkward/poster.mp4", box=True)
    table = predict(shared / "awkward/poster.mp4", people=1, box=True)
    assert list(everyone.attrs["still_faces"].values()) == [[0]] and not table.attrs["still_faces"]
    np.testing.assert_array_equal(table.iloc[:, 2:], everyone.query("face_id == 1").iloc[:, 2:])
