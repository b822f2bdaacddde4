import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from dpg_tf.cli import main
from tests.clips import person, truncate, write_video

TABLES = ["day 2/p2.csv", "p10.csv", "p2.csv", "портрет.csv"]


def files(folder, pattern="*"):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob(pattern) if path.is_file())


def record(table):
    return json.loads(table.with_name(f"{table.name}.json").read_text())


@pytest.mark.parametrize("name", ["out", "out.csv"])
def test_a_broken_file_is_named_and_the_rest_is_done(dpg, study, runs, capsys, name):
    out = study.parent / name
    (study / "p2.mp4").write_text("broken")
    assert dpg(study, study / "absent.mp4", "-o", out) == 1
    said = capsys.readouterr().err
    assert "p2.mp4: is not a readable video" in said and "absent.mp4: no such file" in said
    if name == "out":
        assert files(out, "*.csv") == [table for table in TABLES if table != "p2.csv"]
    else:
        assert pd.read_csv(out).source.nunique() == 3 and not record(out)["complete"]
    runs.clear()
    write_video(study / "p2.mp4", person(0)[:4])
    assert dpg(study, "-o", out) == 0 and runs == ["p2.mp4"]


def test_a_truncated_video_keeps_its_rows_and_is_marked(dpg, tmp_path, capsys):
    cut, out = truncate(write_video(tmp_path / "cut.mkv", person(0))), tmp_path / "cut.csv"
    for _ in range(2):  # it never counts as finished
        assert dpg(cut, "-o", out, "--overlay") == 1
        assert "incomplete" in capsys.readouterr().err
    assert not record(out)["complete"] and "cut short" in record(out)["faults"][0]
    assert f"{len(pd.read_csv(out))} frames could be read" in record(out)["faults"][0]
    assert (tmp_path / "cut.overlay.mp4").exists()


def test_a_refused_input_leaves_nothing(dpg, tmp_path):
    (tmp_path / "empty.mp4").touch()
    assert dpg(tmp_path / "empty.mp4", "-o", tmp_path / "out.csv", "--overlay", "--plot") == 1
    assert os.listdir(tmp_path) == ["empty.mp4"]  # noqa: PTH208


@pytest.mark.parametrize("name", ["out", "out.parquet"])
def test_an_interrupted_batch_resumes(dpg, study, runs, name):
    out = study.parent / "results" / name
    runs.stop_at = ["p10.mkv"]
    assert dpg(study, "-o", out) == 130
    assert files(out.parent, "*.csv") == ["out/day 2/p2.csv", "out/p2.csv"] * (name == "out")
    assert not files(out.parent, "*.parquet")
    runs.stop_at = runs.clear() or ()
    assert dpg(study, "-o", out) == 0 and runs == ["p10.mkv", "портрет.png"]
    assert dpg(study, "-o", out) == 0 and len(runs) == 2
    if name != "out":
        assert len(pd.read_parquet(out)) == 13
        assert files(out.parent) == [name, f"{name}.json"]


def test_what_has_changed_is_done_again(dpg, study, runs):
    out = study.parent / "out"

    def redone(*options):
        runs.clear()
        assert dpg(study, "-o", out, *options) == 0
        return runs

    redone()
    write_video(study / "p2.mp4", person(0)[:5])
    (out / "p10.csv").unlink()
    assert redone() == ["p2.mp4", "p10.mkv"]
    for options in (["--box"], ["--box", "--overlay"], ["--box", "--overwrite"]):
        assert len(redone(*options)) == 4


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_no_table(model, tmp_path, number):
    video, out = write_video(tmp_path / "long.mp4", person(0) * 10), tmp_path / "out"
    args = ["predict", video, "-o", out / "long.csv", "--model", model]
    with subprocess.Popen([sys.executable, "-m", "dpg_tf", *args], stderr=subprocess.PIPE) as job:
        while job.poll() is None and not any(out.rglob("*.partial")):
            time.sleep(0.01)
        job.send_signal(number)
    assert job.returncode != 0
    assert [Path(name).suffix for name in files(out)] == [".lock", ".partial"] * (number == 9)
    assert main(list(map(str, args))) == 0  # its lock holds no one up


@pytest.mark.parametrize("first", [0, 1])
def test_shards_cover_each_input_once(dpg, study, runs, first):
    for index in range(first, first + 3):
        assert dpg(study, "-o", study, "--shard", f"{index}/3", "--overlay") == 0
    assert len(runs) == 4 and files(study, "*.csv") == TABLES


def test_shards_do_not_replace_each_others_table(dpg, study, capsys):
    out = study.parent / "out.csv"
    assert dpg(study, "-o", out, "--shard", "1/2") == 0
    assert dpg(study, "-o", out, "--shard", "2/2") == 1
    assert "holds shard 1/2" in capsys.readouterr().err and pd.read_csv(out).source.nunique() == 2


@pytest.mark.parametrize("shard", ["3/2", "1/0", "2", "-1/2"])
def test_a_bad_shard_is_refused(dpg, study, shard):
    with pytest.raises(SystemExit):
        dpg(study, "-o", study, f"--shard={shard}")


def test_inputs_of_one_name_get_tables_of_their_own(dpg, study):
    write_video(study / "p2.avi", person(0)[:2])
    out, names = study.parent / "out", ["p2.mp4", "p2.avi", "day 2/p2.mp4"]
    assert dpg(*(study / name for name in names), "-o", out, "--format", "parquet") == 0
    assert files(out, "*.parquet") == ["day 2/p2.parquet", "p2.avi.parquet", "p2.mp4.parquet"]


def test_a_folder_keeps_tables_that_came_from_elsewhere(dpg, study, capsys):
    (study / "p10.csv").write_text("my labels")
    assert dpg(study / "p2.mp4", "-o", study) == 0
    before = (study / "p2.csv").read_text()
    assert dpg(study / "day 2/p2.mp4", study / "p10.mkv", "-o", study) == 1
    said = capsys.readouterr().err
    assert "p2.csv: exists, and did not come from" in said and "p10.csv: is no known output" in said
    assert ((study / "p2.csv").read_text(), (study / "p10.csv").read_text()) == (
        before,
        "my labels",
    )


def test_inputs_are_never_overwritten(dpg, tmp_path):
    video = write_video(tmp_path / "a.overlay.mp4", person(0)[:2])
    before = video.read_bytes()
    (tmp_path / "link.csv").symlink_to(video)
    for args in (["a.csv", "--overlay"], ["a.overlay.mp4"], ["link.csv"]):
        assert dpg(video, "-o", tmp_path / args[0], *args[1:], "--overwrite") == 1
    assert video.read_bytes() == before and files(tmp_path) == ["a.overlay.mp4", "link.csv"]
