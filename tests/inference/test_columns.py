import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dpg_tf import InputError, Stream, evaluate, predict
from dpg_tf.data.table import clean_table
from dpg_tf.evaluation.run import predict_table
from dpg_tf.faces.track import find_faces
from dpg_tf.faces.visibility import Quality, QualityFilter
from dpg_tf.models.info import read_info
from dpg_tf.models.runner import open_runner
from dpg_tf.results.columns import landmark_schema
from dpg_tf.results.options import ColumnOptions
from dpg_tf.results.schema import Estimates
from tests.clips import person, scene, write_video
from tests.inference.conftest import STORED
from tests.inference.covers import covered
from tests.inference.test_stream import aus, pair, pushed

ALL = dict.fromkeys(["intervals", "sides", "openface", "box", "landmarks"], True)


@pytest.mark.parametrize(
    ("part", "empty"), [("brows", "AU04"), ("eyes", "AU06|gaze"), ("mouth", "AU12")]
)
def test_a_hidden_part_empties_its_own_columns_and_no_others(model, part, empty):
    images = [person(0)[0], covered(person(0)[1], part), person(0)[2]]
    table, kept = pushed(model, images, **ALL), pushed(model, images, keep_hidden=True, **ALL)
    own = table.filter(regex=f"^({empty})").columns
    assert len(own) >= 6 and kept[own].notna().all(axis=None)
    kept.loc[1, own] = np.nan
    pd.testing.assert_frame_equal(table, kept)
    assert table[f"visible_{part}"].tolist() == [0.9, 0.1, 0.9]
    assert table.confidence.tolist() == [0.95, 0.2, 0.95] and table.success.all()


@pytest.mark.parametrize("visibility", [0.4994, 0.4996, 0.5, np.nan])
def test_the_written_visibility_agrees_with_what_is_empty(model, monkeypatch, visibility):
    monkeypatch.setattr(QualityFilter, "update", lambda *_: Quality(np.full(3, visibility), 1))
    [row] = Stream(model).push(person(0)[0])
    assert (row["visible_mouth"] >= 0.5) == (visibility > 0.4995) == (row["AU12_r"] >= 0)


def test_each_face_has_one_filter_that_sees_each_of_its_frames_once(model, monkeypatch):
    seen = {}

    def update(self, image, mesh, timestamp):
        seen.setdefault(self, []).append((timestamp, mesh[0, 0] > 320))
        return Quality(np.ones(3), 1)

    monkeypatch.setattr(QualityFilter, "update", update)
    pushed(model, map(pair, range(3)), **ALL)
    assert list(seen.values()) == [[(t, right) for t in (0, 0.05, 0.1)] for right in (False, True)]


def test_a_mouth_outside_the_picture_is_empty_for_a_format_1_model(real_visibility):
    image = person(0)[0]
    [face] = find_faces(image)
    [row] = Stream(STORED / "pixels").push(image[: int(face.mesh[2, 1])])  # cut under the nose
    assert np.isnan(row["AU12_r"]) and row["AU04_r"] >= 0 and row["confidence"] < 0.8


def test_more_columns_change_no_intensity(model):
    plain = pushed(model, person(0)[:5])
    pd.testing.assert_frame_equal(pushed(model, person(0)[:5], **ALL)[plain.columns], plain)


@pytest.mark.parametrize("calibrated", [False, True])
def test_sides_differ_by_the_asymmetry_of_the_calibrated_features(model, calibrated):
    rest, image, runner = person(0)[0], person(0)[30], open_runner(model)

    def crop(image):
        return runner.info.encoder.face_input(image, find_faces(image)[0].mesh)[None]

    features = runner.encode(crop(image))[0] - calibrated * runner.calibrate(crop(rest))
    [row] = Stream(model, sides=True, neutral=rest if calibrated else None).push(image)
    for au, kernel, own in zip(runner.info.aus, runner.info.asymmetry, features, strict=True):
        expected = [row[f"{au}_r"] + sign * (kernel @ own) / 2 for sign in (1, -1)]
        assert [row[f"{au}_left"], row[f"{au}_right"]] == pytest.approx(expected, abs=2e-4)


@given(st.floats(0, 5), st.floats(-20, 20))
def test_sides_stay_on_the_scale_and_show_nothing_that_the_whole_lacks(
    model, intensity, difference
):
    schema = landmark_schema(read_info(model), ColumnOptions(sides=True))
    keys = {"subject": ["a"], "video": ["b"], "frame": [1], "success": [1]}
    estimates = Estimates(np.full((1, 3), intensity), np.full((1, 3), difference))
    [row] = schema.batch(keys, estimates).to_pylist()
    half = max(-intensity, min(intensity, difference / 2))
    expected = min(intensity + half, 5), min(intensity - half, 5)
    assert (row["AU12_left"], row["AU12_right"]) == pytest.approx(expected, abs=1e-4)


def test_openface_fills_what_py_feat_and_exploface_read(model, clip, caplog):
    numbers = [1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45]
    needed = {f"AU{n:02}_r" for n in numbers} | {f"AU{n:02}_c" for n in [*numbers, 28]}
    geometry = {f"pose_{kind}{axis}" for kind in "TR" for axis in "xyz"}
    geometry |= {f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"}
    table = predict(clip, model, openface=True)
    assert needed | geometry < set(table) and table.columns.is_unique
    assert set(table.dropna(axis=1, how="all").filter(like="AU")) == {
        f"AU{n}_{kind}" for n in ("04", "06", "12") for kind in "rc"
    }
    assert "does not measure AU01, AU02, AU05" in caplog.text and "AU28, AU45" in caplog.text
    assert (table.AU12_c == (table.AU12_r >= 2.2)).all()
    assert (table.AU04_c == (table.AU04_r >= 1)).all()
    row = table.dropna(subset="gaze_angle_x").iloc[0]
    angles = np.arctan2([row.gaze_0_x, row.gaze_1_y], -row.gaze_0_z)  # as OpenFace derives them
    assert angles == pytest.approx([row.gaze_angle_x, row.gaze_angle_y], abs=2e-3)
    assert row.pose_Tz > 100


def test_presence_follows_the_written_intensity(model, monkeypatch):
    stream = Stream(model, openface=True)
    for intensity, present in [(2.19994, 0), (2.19996, 1)]:
        values = np.full((1, 3), intensity, np.float32)
        monkeypatch.setattr(stream.model.runner, "advance", lambda _, state, v=values: (v, state))
        assert stream.push(person(0)[0])[0]["AU12_c"] == present


def test_a_neutral_face_with_a_hidden_part_calibrates_nothing(model, tmp_path, caplog):
    masked = covered(person(0)[0], "mouth")
    Image.fromarray(masked).save(tmp_path / "rest.png")
    video = write_video(tmp_path / "a.mp4", [masked, *person(0)[1:3]])
    with pytest.raises(InputError, match=r"rest\.png: .*it hides: mouth"):
        predict(video, model, neutral=tmp_path / "rest.png")
    with pytest.raises(InputError, match="frame 1 shows no face that is wholly visible"):
        predict(video, model, neutral=1)
    assert "a.mp4: face 0 is not calibrated, since the neutral frame 1 hides: mouth" in caplog.text
    assert not pushed(model, [masked, person(0)[1]], neutral=1).calibrated.any()


@pytest.mark.parametrize("step", [1, 5])
def test_evaluation_scores_the_very_cells_that_prediction_gives(model, tmp_path, step):
    images = [scene((person(5)[i], 0, 50, 170), (person(0)[i], 380, 50)) for i in range(40)]
    images[8:14] = [covered(image, "mouth") for image in images[8:14]]
    images[20:23] = [scene()] * 3
    video = write_video(tmp_path / "a.mp4", images)
    labels = pd.DataFrame({"subject": "a", "video": str(video), "frame": range(1, 41, step)})
    labels["AU04"] = labels["AU12"] = np.arange(len(labels)) % 3
    larger = predict(video, model).query("face_id == 1").set_index("frame").reindex(labels.frame)
    np.testing.assert_array_equal(
        predict_table(open_runner(model), clean_table(labels)), aus(larger)
    )
    scores = evaluate(model, labels)
    errors = np.abs(larger[["AU04_r", "AU12_r"]] - labels[["AU04", "AU12"]].to_numpy())
    assert scores.mae == pytest.approx(errors.mean())
    assert (scores.left_out, scores.hidden) == ((3, 6) if step == 1 else (1, 1))
    assert evaluate(model, labels, keep_hidden=True).hidden == 0
