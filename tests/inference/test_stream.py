import threading

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dpg_tf import InputError, Stream, predict
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.decode import read_frames
from dpg_tf.faces.track import FaceTracker, find_faces
from dpg_tf.inference.sources import find_sources
from dpg_tf.models.runner import open_runner
from tests.clips import FPS, person, scene, write_video

BLANK = scene(size=(256, 256))


def pushed(model, images, **options):
    stream = Stream(model, **options)
    return pd.DataFrame(
        row for i, image in enumerate(images) for row in stream.push(image, i / FPS)
    )


def aus(table):
    return table.filter(regex="_r$").to_numpy()


def pair(index, left=0, right=5):
    return scene((person(left)[index], 0, 50), (person(right)[index], 380, 50))


def test_each_face_is_its_own_sequence_through_the_model(model):
    """Also across a short gap, and whatever the other face does."""
    images = [pair(i) for i in range(6)] + [scene((person(5)[6], 380, 50))] * 4 + [pair(7)] * 3
    tracker, runner, crops = FaceTracker(), open_runner(model), {0: [], 1: []}
    for index, image in enumerate(images):
        for face in tracker.update(image, index / FPS):
            crops[face.face_id].append(crop_face(image, face.mesh, 32))
    table = pushed(model, images)
    assert [len(own) for own in crops.values()] == [9, 13]
    for face_id, own in crops.items():
        expected, _ = runner.run(np.stack(own), runner.initial_state())
        assert np.abs(expected[0] - expected[5]).max() > 0.01  # the state matters
        assert aus(table[table.face_id == face_id]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("who", "gap"), [(1, 0), (1, 3), (0, 25)])
def test_state_never_passes_to_another_person_or_across_a_long_gap(model, who, gap):
    after = person(who)[:4]
    table = pushed(model, [*person(0)[:8], *[BLANK] * gap, *after])
    assert aus(table)[-4:] == pytest.approx(aus(pushed(model, after)), abs=1e-4)


def test_no_face_gives_one_row_with_empty_cells(model):
    table = pushed(model, [BLANK, person(0)[0], BLANK], box=True, pose=True, intervals=True)
    assert table.frame.tolist() == [1, 2, 3] and table.success.tolist() == [0, 1, 0]
    assert table.iloc[[0, 2], 5:].isna().all(axis=None) and table.iloc[1].notna().all()


def test_files_give_the_pushed_rows_whatever_the_chunk_size(model, tmp_path):
    images = [*map(pair, range(9)), *[scene()] * 3, *map(pair, range(9, 18))]
    path = write_video(tmp_path / "pair.mp4", images)
    expected = pushed(model, (frame.image for frame in read_frames(path)))
    pd.testing.assert_frame_equal(predict(path, model), expected, check_exact=True)
    stream, [source] = Stream(model), find_sources([path])
    for chunk in (1, 7, 1000):
        rows = pd.concat(measured.rows.to_pandas() for measured in stream.run(source, chunk=chunk))
        np.testing.assert_array_equal(rows, expected)


def test_an_abandoned_run_leaves_no_thread(model, clip):
    before = threading.active_count()
    run = Stream(model).run(find_sources([clip])[0], chunk=2)
    next(run)
    run.close()
    assert threading.active_count() == before


def test_push_keeps_its_own_clock_and_takes_reversed_channels(model):
    stream, bgr = Stream(model), person(0)[0][..., ::-1].copy()
    [first], [second] = stream.push(bgr[..., ::-1]), stream.push(bgr[..., ::-1])
    assert first["timestamp"] == 0 < second["timestamp"] and second["success"] == 1


@pytest.mark.parametrize("image", [None, BLANK[..., 0], BLANK / 255, BLANK[:0]])
def test_push_refuses_what_is_no_rgb_image(model, image):
    with pytest.raises(InputError, match="uint8 RGB array"):
        Stream(model).push(image, 0)


@pytest.mark.parametrize("timestamp", [0.5, np.nan])
def test_push_refuses_time_that_runs_back(model, timestamp):
    stream = Stream(model)
    stream.push(BLANK, 1)
    with pytest.raises(InputError, match="never decreases"):
        stream.push(BLANK, timestamp)


def test_optional_columns(model):
    image = person(0)[0]
    [row] = Stream(model, box=True, landmarks=True, intervals=True).push(image)
    [face] = find_faces(image)
    box = [row[f"face_{name}"] for name in ("x", "y", "width", "height")]
    assert box == pytest.approx(face.box, abs=0.06)
    assert (row["x_36"], row["y_36"]) == pytest.approx(face.mesh[33, :2], abs=0.01)
    bounds = np.array([row["AU12_low"], row["AU12_high"]])
    assert bounds - row["AU12_r"] == pytest.approx([-0.5, 0.5], abs=2e-4)


def at_rest(model):
    """What a calibrated neutral face reads in a first frame, whoever it is."""
    runner = open_runner(model)
    return runner.advance(runner.info.neutral_features[None], runner.initial_state())[0][0]


def test_a_neutral_photo_calibrates_its_person_and_no_bystander(model, caplog):
    alone = scene((person(0)[0], 0, 50))
    images = [alone, *map(pair, range(1, 12)), *[scene((person(5)[0], 380, 50))] * 2]
    table, plain = pushed(model, images, neutral=alone), pushed(model, images)
    assert aus(table)[0] == pytest.approx(at_rest(model), abs=1e-4)
    assert (table.calibrated == (table.face_id == 0)).all() and table.face_id.max() == 1
    assert (aus(table) == aus(plain))[table.face_id == 1].all()
    assert caplog.text.count("not calibrated") == 1


def test_a_neutral_photo_finds_its_person_in_a_group_and_after_a_long_gap(model):
    images = [pair(0), pair(1), *[scene()] * 110, pair(2)]
    seen = pushed(model, images, neutral=person(5)[0]).query("success == 1")
    assert seen.face_id.tolist() == seen.calibrated.tolist() == [0, 1] * 3


def test_a_neutral_frame_calibrates_each_person_on_their_own_face(model, tmp_path):
    images = [*map(pair, range(4)), pair(4, right=7)]
    path = write_video(tmp_path / "pair.mp4", images)
    first = predict(path, model, neutral=1)
    assert aus(first)[:2] == pytest.approx(np.tile(at_rest(model), (2, 1)), abs=1e-4)
    assert predict(path, model, neutral=3).calibrated.tolist() == [1] * 9 + [0]


def test_unusable_neutrals_are_refused(model, clip, tmp_path):
    Image.fromarray(pair(0)).save(tmp_path / "two.png")
    blank = write_video(tmp_path / "blank.mp4", [BLANK] * 2)
    for source, neutral, cause in [
        (clip, tmp_path / "two.png", "two.png: .*one face; found 2"),
        (clip, BLANK, "one face; found 0"),
        (clip, 0, "count from 1"),
        (clip, 41, "ends before the neutral frame 41"),
        (blank, 2, "frame 2 shows no face"),
        (tmp_path / "two.png", 1, "give a neutral photo"),
    ]:
        with pytest.raises(InputError, match=cause):
            predict(source, model, neutral=neutral)
