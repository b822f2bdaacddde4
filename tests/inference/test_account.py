import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dpg_tf import InputError, predict, predict_to_files, read_results
from dpg_tf.inference import progress
from tests.clips import person, scene, write_video
from tests.inference.covers import covered
from tests.inference.test_batch import record


@pytest.mark.parametrize("name", ["out", "all.csv"])
def test_every_run_ends_by_naming_the_inputs_that_need_a_look(dpg, study, capsys, name):
    write_video(study / "empty.mp4", [scene()] * 3)
    write_video(study / "gone.mp4", [person(0)[0], *[scene(size=(256, 256))] * 3])
    write_video(study / "mask.mp4", [person(0)[0], *(covered(i, "mouth") for i in person(0)[1:4])])
    for totals in ("7 of 7 inputs; 24 frames.", "7 finished earlier"):
        assert dpg(study, "-o", study.parent / name) == 0
        first, *warnings = capsys.readouterr().err.replace(f"{study}/", "").splitlines()
        assert totals in first and warnings == [
            "warning: empty.mp4: no face was found.",
            "warning: gone.mp4: no face in 75% of the frames.",
            "warning: mask.mp4: much is hidden (share of rows: mouth 75%).",
        ]


def test_a_long_list_is_cut_short_and_a_log_file_shows_progress(dpg, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", -1)
    for number in range(23):
        Image.new("RGB", (32, 32)).save(tmp_path / f"{number}.png")
    assert dpg(tmp_path, "-o", tmp_path / "all.csv") == 0
    said = capsys.readouterr().err
    assert "11 of 23 inputs are done" in said and said.endswith("and 3 more with no face.\n")


def test_python_gets_the_account(model, study):
    (study / "p2.mp4").write_text("broken")
    account = predict_to_files(study, study.parent / "out", model, events=True)
    assert list(account.failed) == [str(study / "p2.mp4")] and not account.incomplete
    assert account.inputs[str(study / "p10.mkv")].frames_with_face == 4
    with pytest.raises(InputError, match="No input could be done"):
        predict_to_files([study / "p2.mp4", study / "absent.mp4"], study.parent / "a.csv", model)


@pytest.mark.parametrize("shake", [0, 1])
def test_a_portrait_is_recorded_as_still_and_gets_no_episodes(dpg, model, tmp_path, capsys, shake):
    """Also under a hand-held camera, with noise and changing light."""
    rng, images = np.random.default_rng(0), []
    for index in range(40):
        image = scene((person(5)[0], 30, 60, 200), (person(0)[index + 20], 350, 50))
        move = cv2.getRotationMatrix2D(
            (320, 180), shake * np.sin(index / 6), 1 + shake * index / 900
        )
        image = cv2.warpAffine(image, move, (640, 360)) * (1 - shake * index / 300)
        images.append((image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8))
    video, out = write_video(tmp_path / "wall.mp4", images), tmp_path / "wall.csv"
    assert dpg(video, "-o", out, "--events") == 0
    assert "wall.mp4: still face, which may be a picture: face_id 0." in capsys.readouterr().err
    assert record(out)["inputs"][0]["still_faces"] == [0]
    assert set(pd.read_csv(tmp_path / "wall.events.csv").face_id) == {1}
    expected = {str(video): [0]}
    assert read_results(out).attrs["still_faces"] == expected
    assert predict(video, model).attrs["still_faces"] == expected


def test_a_moment_of_rest_is_no_still_face(model, tmp_path):
    video = write_video(tmp_path / "a.mp4", [person(0)[0]] * 10)
    assert not predict(video, model).attrs["still_faces"]
