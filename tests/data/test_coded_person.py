"""Which face a row of labels describes, in evaluation and in training's crops alike."""

import numpy as np
import pandas as pd
import pytest

from dpg_tf import InputError, predict
from dpg_tf.data.crops import load_crops
from dpg_tf.data.header import BOX
from dpg_tf.data.table import clean_table, read_table, write_table
from dpg_tf.evaluation.run import predict_table
from dpg_tf.models.runner import open_runner
from tests.clips import person, scene, write_video


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """The smaller face, on the right, comes first. Seen on late frames alone, it would be id 1."""
    images = [
        scene((small, 240, 20, 150), *[(large, 0, 0, 200)] * (n >= 4), size=(400, 200))
        for n, (small, large) in enumerate(zip(person(0, 16), person(1, 16), strict=True))
    ]
    return write_video(tmp_path_factory.mktemp("pair") / "pair.mp4", images, fps=5)


@pytest.fixture(scope="module")
def results(video):
    return predict(video, box=True).query("frame in (10, 16)").sort_values(["face_id", "frame"])


@pytest.fixture
def rows(video, results):
    keys = results[["frame", "face_id"]].reset_index(drop=True)
    return keys.assign(subject=keys["face_id"].map("P{}".format), video=str(video), AU12=1)


def assert_same_faces(table, results):
    table = clean_table(table, videos=True)
    np.testing.assert_array_equal(
        predict_table(open_runner(None), table), results.filter(regex="_r$")
    )
    left = load_crops(table, 16).meshes(slice(None))[..., 0].min(axis=1)
    np.testing.assert_allclose(left, results["face_x"], atol=5)


def test_ids_are_those_of_predict_however_sparse_the_coding(rows, results):
    assert (results["face_x"] > 200).tolist() == [True, True, False, False]
    assert_same_faces(rows, results)


def test_a_box_outweighs_the_id(rows, results):
    boxes = results[list(BOX)].reset_index(drop=True)
    assert_same_faces(rows.assign(face_id=7 - rows["face_id"]).join(boxes), results)


def test_a_box_with_no_face_in_it_takes_no_other(rows):
    table = clean_table(rows[:1].assign(face_x=200, face_y=0, face_width=30, face_height=30))
    assert not load_crops(table, 16).found.any()


def test_one_subject_may_have_several_ids_or_none(rows, results):
    table = rows.iloc[[0, 3]].assign(subject="merged")
    assert_same_faces(table, results.iloc[[0, 3]])
    assert_same_faces(table.assign(face_id=[0, None]), results.iloc[[0, 3]])


def test_swapped_ids_do_not_share_what_was_made_from_the_crops(rows):
    tables = rows, rows.assign(face_id=1 - rows["face_id"])
    assert len({load_crops(clean_table(table), 16).key for table in tables}) == 2


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"face_id": [1, 1, 2, 2]}, "face_id 2 is coded, but the coded frames show only 0, 1"),
        ({"face_id": 0}, "face_id 0 is coded for several subjects in frame 10"),
        ({"face_id": [0, 0, 1, None]}, r"several subjects \(P0, P1\), such as frame 16"),
        ({"face_id": "left"}, "column face_id: must be a whole number from 0"),
        ({"subject": "pair"}, "two people need two subjects"),
        ({"people": 1}, "the ids of 1 people are 0 to 0"),
        ({"people": [2, 2, None, None]}, "`people` must be the same"),
    ],
)
def test_doubt_about_whose_face_it_is_is_refused(rows, changes, fault):
    with pytest.raises(InputError, match=fault):
        load_crops(clean_table(rows.assign(**changes), videos=True), 16)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_faces_and_presence_survive_a_file(rows, tmp_path, suffix):
    spelt = {"Face ID": [0, 0, 1, None], "People": 2, "au6.c": [1, 0, None, True]}
    table = clean_table(rows.drop(columns="face_id").assign(**spelt))
    assert list(table)[3:] == ["face_id", "people", "AU06_c", "AU12"]
    write_table(table, tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"t{suffix}"), table)
