"""Nothing of a user's is replaced, and nothing stale is left."""

import errno
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from PIL import Image

from dpg_tf import predict_to_files
from dpg_tf.results import write
from tests.clips import person, truncate, write_video
from tests.inference.conftest import STORED
from tests.inference.test_batch import files, record

EXTRAS = ("--plot", "--overlay", "--events")


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files(folder)}


@pytest.mark.parametrize("name", ["a.csv", "a.csv.json", "a.events.csv", "a.timeline.png"])
@pytest.mark.parametrize("several", [False, True])
def test_a_file_that_dpg_did_not_write_needs_overwrite(dpg, study, runs, capsys, name, several):
    out = study.parent / "out"
    foreign = out / ("a/p2.timeline.png" if several and name.endswith("png") else name)
    foreign.parent.mkdir(parents=True)
    foreign.write_text("my coding")
    command = (study if several else study / "p2.mp4", "-o", out / "a.csv", "--events", "--plot")
    assert dpg(*command) == 1 and not runs and f"{foreign}: is no" in capsys.readouterr().err
    assert list(contents(out).values()) == [b"my coding"]
    if name == "a.csv":
        assert dpg(*command, "--overwrite") == 0 and record(foreign)["complete"]


def test_notes_in_a_table_survive_a_rerun_and_the_rest_is_done(dpg, study, capsys):
    out = study.parent / "out"
    assert dpg(study / "p2.mp4", "-o", out) == 0
    pd.read_csv(out / "p2.csv").assign(notes="sneezed").to_csv(out / "p2.csv", index=False)
    for options in ([], ["--box"]):
        assert dpg(study, "-o", out, *options) == 1
        assert "p2.csv: has changed since dpg wrote it" in capsys.readouterr().err
        assert "notes" in pd.read_csv(out / "p2.csv") and len(files(out, "*.csv")) == 4


@pytest.mark.parametrize("name", ["out", "out/all.csv"])
def test_another_model_replaces_no_table_and_adds_none(dpg, study, capsys, name):
    out = study.parent / name
    assert dpg(study / "p2.mp4", "-o", out) == 0
    before, other = contents(study.parent / "out"), ("--model", STORED / "pixels")
    assert dpg(study, "-o", out, *other) == 1 and contents(study.parent / "out") == before
    assert "made by another model" in capsys.readouterr().err
    assert dpg(study, "-o", out, *other, "--overwrite") == 0


@pytest.mark.parametrize("several", [False, True])
def test_events_and_pictures_go_when_their_input_changes_and_not_before(dpg, study, several):
    out = study.parent / "out"
    command = (study / "p2.mp4", *[study / "p10.mkv"] * several, "-o", out / "a.csv")
    assert dpg(*command, *EXTRAS) == 0
    written = files(out)
    assert dpg(*command, "--box") == 0 and files(out) == written
    write_video(study / "p2.mp4", person(1)[:3])
    events = (out / "a.events.csv").read_bytes()
    (out / "a.events.csv").write_text("corrected by hand")
    assert dpg(*command) == 1 and files(out) == written
    (out / "a.events.csv").write_bytes(events)
    assert dpg(*command) == 0 and files(out) == ["a.csv", "a.csv.json"]


@pytest.mark.parametrize("name", ["all.csv", "folder"])
def test_runs_at_once_onto_one_output_lose_nothing(model, study, name):
    out = study.parent / "out"
    with ThreadPoolExecutor(3) as pool:
        accounts = list(pool.map(lambda _: predict_to_files(study, out / name, model), range(3)))
    assert sum(account.skipped for account in accounts) == 8
    assert not any(account.failed for account in accounts)
    assert sum(len(pd.read_csv(out / table)) for table in files(out, "*.csv")) == 13
    assert len(files(out)) == 2 * len(files(out, "*.csv"))


@pytest.mark.parametrize("name", ["out", "all.csv"])
def test_a_side_file_holds_no_absolute_path_and_a_moved_study_resumes(model, study, runs, name):
    home = study.parent / "home"
    home.mkdir()
    shutil.move(study, home), shutil.copytree(model, home / "model")
    Image.fromarray(person(0)[0]).save(home / "rest.png")
    truncate(write_video(home / "study/cut.mkv", person(0)))

    def run(root):
        runs.clear()
        return predict_to_files(
            root / "study", root / name, root / "model", neutral=root / "rest.png"
        )

    assert len(run(home).incomplete) == 1
    sides = [path.read_text() for path in home.rglob("*.csv.json")]
    assert not any(str(home.parent) in side or "home" in side for side in sides)
    assert any("study/cut.mkv: " in fault for side in sides for fault in json.loads(side)["faults"])
    run(home.rename(home.with_name("elsewhere")))
    assert runs == ["cut.mkv"]


def test_a_full_disk_names_the_table_and_keeps_the_old_one(
    dpg, clip, tmp_path, capsys, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert dpg(clip, "-o", tmp_path / "a.csv") == 0
    before = contents(tmp_path)
    monkeypatch.setattr(write, "_cells", full)
    assert dpg(clip, "-o", tmp_path / "a.csv", "--overlay") == 1 and contents(tmp_path) == before
    assert f"error: {tmp_path / 'a.csv'}: No space left on device." in capsys.readouterr().err
