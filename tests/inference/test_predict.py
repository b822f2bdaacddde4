import json
import signal
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dpg_tf import InputError, predict
from dpg_tf.data.table import read_table, with_landmarks, write_table
from dpg_tf.evaluation.run import predict_table
from dpg_tf.models.info import Architecture
from dpg_tf.models.runner import open_runner
from tests.clips import person, scene, truncate, write_video
from tests.inference.conftest import STORED

HEAD = ["frame", "face_id", "timestamp", "confidence", "success", "AU04_r", "AU06_r", "AU12_r"]
READERS = {"csv": pd.read_csv, "parquet": pd.read_parquet}


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("several", [False, True])
def test_the_command_writes_the_table_that_python_returns(dpg, model, study, kind, several):
    video = write_video(study / "gap.mp4", [person(0)[0], scene(size=(256, 256))])
    source, out = study if several else video, study.parent / f"out.{kind}"
    options = ["box", "pose", "landmarks", "openface", "intervals", "sides", "gaze"]
    assert dpg(source, "-o", out, *(f"--{option}" for option in options)) == 0
    table = predict(source, model, **dict.fromkeys(options, True))
    pd.testing.assert_frame_equal(READERS[kind](out), table, check_exact=True)
    assert list(table)[:8] == HEAD and ("source" in table) == several
    record = json.loads(out.with_name(f"out.{kind}.json").read_text())
    assert record["complete"] and record["settings"]["pose"] and record["format_version"] == 2
    assert (out.parent / record["model"]["name"]).resolve() == model


def test_folders_and_globs_in_natural_order_and_each_file_once(model, study):
    def sources(*inputs):
        return [name.removeprefix(f"{study}/") for name in predict(inputs, model).source.unique()]

    assert sources(study) == ["day 2/p2.mp4", "p2.mp4", "p10.mkv", "портрет.png"]
    assert sources(study / "p10.mkv", f"{study}/**/*.m*") == ["p10.mkv", "day 2/p2.mp4", "p2.mp4"]
    assert sources(f"{study}/*.png") == ["портрет.png"]
    with pytest.raises(InputError, match=r"\*.avi: no video or photo"):
        sources(f"{study}/*.avi")


def test_photos_are_independent_unless_they_are_a_sequence(model, tmp_path):
    for number in (1, 2, 10):
        Image.fromarray(person(0)[0]).save(tmp_path / f"{number}.png")
    apart = predict(tmp_path, model)
    assert len(apart) == 3 and len(apart[HEAD].drop_duplicates()) == 1
    (tmp_path / "3.png").touch()
    joined = predict(sorted(tmp_path.iterdir()), model, sequence=True, fps=10)
    assert joined.frame.tolist() == [1, 2, 4] and joined.timestamp.tolist() == [0, 0.1, 0.3]
    assert joined.AU12_r[0] == apart.AU12_r[0] != joined.AU12_r[1] and "source" not in joined
    assert "3.png" in joined.attrs["incomplete"][str(tmp_path)]


def test_a_stack_of_pages_is_a_video_of_its_own(dpg, tmp_path):
    first, *others = map(Image.fromarray, person(0)[:3])
    first.save(tmp_path / "stack.tif", save_all=True, append_images=others)
    assert dpg(tmp_path, "-o", tmp_path / "out", "--sequence", "--overlay") == 0
    assert pd.read_csv(tmp_path / "out/stack.csv").frame.tolist() == [1, 2, 3]
    assert (tmp_path / "out/stack.overlay.mp4").exists()


def test_python_names_broken_inputs_and_goes_on(model, study, caplog):
    (study / "p2.mp4").write_text("broken")
    cut = truncate(write_video(study / "p10.mkv", person(0)))
    table = predict(study, model)
    assert list(table.attrs["failed"]) == [str(study / "p2.mp4")] and "p2.mp4" in caplog.text
    assert list(table.attrs["incomplete"]) == [str(cut)]
    assert table.source.nunique() == 3 and 10 < (table.source == str(cut)).sum() < 60
    with pytest.raises(InputError, match=r"p2\.mp4: is not a readable video"):
        predict(study / "p2.mp4", model)


def test_a_file_name_stays_text_in_a_spreadsheet(dpg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ('=1+1,"a".png', "$x^$.png"):
        Image.fromarray(person(0)[0]).save(name)
    assert dpg(".", "-o", "out.csv", "--plot") == 0
    assert pd.read_csv("out.csv").source.tolist() == ["$x^$.png", './=1+1,"a".png']


def test_a_camera_runs_until_ctrl_c_and_keeps_its_rows(dpg, tmp_path, monkeypatch):
    class Camera:
        reads, released = 0, False

        def read(self):
            self.reads += 1
            if self.reads == 12:
                signal.raise_signal(signal.SIGINT)
            return True, person(0)[0][..., ::-1].copy()

        def release(self):
            self.released = True

    camera, out = Camera(), tmp_path / "live.csv"
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: camera)
    assert dpg("camera:0", "-o", out) == 0 and camera.released
    table = pd.read_csv(out)
    assert len(table) >= 5 and table.success.all() and table.timestamp.is_monotonic_increasing
    assert dpg("camera:0", "-o", out) == 1  # a recording cannot be made again
    assert pd.read_csv(out).equals(table)


def test_a_cold_command_gives_its_account_and_imports_no_framework(model, clip, tmp_path):
    code = (
        "import sys; from dpg_tf.cli import main; main(sys.argv[1:]);"
        "heavy = {'tensorflow', 'keras', 'pandas', 'scipy', 'matplotlib'};"
        "print(*heavy & set(sys.modules), end='')"
    )
    args = ["predict", clip, "-o", tmp_path / "out.csv", "--model", model]
    done = subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("", "Done: 1 of 1 input; 40 frames.\n")
    assert len(pd.read_csv(tmp_path / "out.csv")) == 40


def test_a_terminal_shows_progress(dpg, clip, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    dpg(clip, "-o", tmp_path / "out.csv")
    assert "40/40" in capsys.readouterr().err


def test_help_has_examples(dpg, capsys):
    with pytest.raises(SystemExit):
        dpg("--help")
    assert "dpg predict clip.mp4 -o clip.csv" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"server": "http://127.0.0.1:1"}, "not both"),
        ({"model": None, "server": "http://127.0.0.1:1", "device": "gpu"}, "for a local model"),
        ({"device": "tpu"}, "`device` must be one of"),
        ({"model": STORED / "pixels", "sides": True}, "cannot tell left from right"),
        ({"fps": 25}, "rate of a `sequence`"),
        ({"model": STORED / "pixels", "intervals": True}, "no prediction intervals"),
        ({"model": STORED / "landmarks"}, "takes 7 landmarks"),
    ],
)
def test_options_that_do_not_fit_are_refused(model, clip, options, cause):
    with pytest.raises(InputError, match=cause):
        predict(clip, **{"model": model, **options})


def test_a_table_of_landmarks(dpg, model, tmp_path, capsys):
    points = np.random.default_rng(0).normal(size=(6, 7, 2))
    points[4] = np.nan
    keys = pd.DataFrame({"subject": "007", "video": "talk", "frame": range(1, 7)})
    path, out, own = tmp_path / "points.csv", tmp_path / "aus.csv", STORED / "landmarks"
    write_table(with_landmarks(keys, points), path)
    table = predict(path, own)
    expected = predict_table(open_runner(own), read_table(path, labelled=False))
    np.testing.assert_allclose(table[HEAD[5:]], expected, atol=1e-4)
    assert table.success.tolist() == [1, 1, 1, 1, 0, 1]
    assert dpg(path, "-o", out, "--model", own) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out, dtype={"subject": "str"}), table)
    read_table(path, labelled=False).to_parquet(tmp_path / "points.parquet")
    pd.testing.assert_frame_equal(predict(tmp_path / "points.parquet", own), table)
    for args, cause in [
        (["-o", path, "--model", own], "is an input"),
        (["-o", out, "--model", own, "--overlay"], "`overlay` is for videos"),
        (["-o", tmp_path / "new.csv"], "reads pixels"),
    ]:
        assert dpg(path, *args) == 1 and cause in capsys.readouterr().err


def test_a_model_of_68_landmarks_reads_video_as_it_reads_their_table(clip, tmp_path):
    from tests.tiny import tiny_model

    shape = predict(clip, STORED / "pixels", landmarks=True).filter(regex="^[xy]_").iloc[0]
    mean = shape.to_numpy().reshape(2, 68).T
    mean = (mean - mean.mean(axis=0)) / 40
    own = tiny_model(tmp_path / "model", Architecture("landmarks", 68), mean_shape=mean)
    tracked = predict(clip, own, landmarks=True)
    tracked.filter(regex="^frame|^[xy]_").assign(subject="a", video="b").to_csv(
        tmp_path / "points.csv", index=False
    )
    from_table = predict(tmp_path / "points.csv", own)
    np.testing.assert_allclose(from_table[HEAD[5:]], tracked[HEAD[5:]], atol=0.01)
