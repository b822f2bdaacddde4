import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dpg_tf import Stream
from dpg_tf.cli import main
from dpg_tf.inference import pool
from tests.clips import person, write_video
from tests.inference.covers import marked_covers  # noqa: F401

STORED = Path(__file__).parents[1] / "models/stored/format-1"


@pytest.fixture(autouse=True)
def no_workers_by_chance(monkeypatch):
    """A slow machine would start some, and they would not see what a test has patched."""
    monkeypatch.setattr(pool, "WORTH_SECONDS", math.inf)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Small and random, so its outputs depend on the crop and on the state; with all options."""
    folder = shutil.copytree(STORED / "pixels", tmp_path_factory.mktemp("models") / "pixels")
    info = json.loads((folder / "model.json").read_text())
    radii = {au: [0.5, 0.5] for au in info["aus"]}
    info["intervals"] = {"coverage": 0.9, "edges": [1], "radii": radii}
    info["asymmetry"] = np.random.default_rng(0).normal(0, 1, (3, 6)).tolist()
    info["thresholds"] = {"AU12": 2.2}
    (folder / "model.json").write_text(json.dumps(info))
    return folder


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clips") / "clip.mp4", person(0)[:40])


@pytest.fixture
def study(tmp_path):
    """A folder of three short videos and a photo."""
    folder = tmp_path / "study"
    (folder / "day 2").mkdir(parents=True)
    for who, name in enumerate(["p2.mp4", "p10.mkv", "day 2/p2.mp4"]):
        write_video(folder / name, person(who)[:4])
    Image.fromarray(person(3)[0]).save(folder / "портрет.png")
    (folder / "notes.txt").write_text("not a video")
    (folder / "._p2.mp4").write_text("macOS leaves these")
    return folder


@pytest.fixture
def dpg(model):
    """Runs `dpg predict` with the small model and returns the exit status."""
    return lambda *args: main(["predict", "--model", str(model), *map(str, args)])


@pytest.fixture
def real_visibility():
    """Asks for the face pipeline's own judgement in place of `covered`."""


@pytest.fixture
def runs(monkeypatch):
    """The inputs that get measured. One whose name is in `runs.stop_at` is interrupted midway."""

    class Runs(list):
        stop_at = ()

    names, run = Runs(), Stream.run

    def spy(stream, source, *args):
        names.append(str(source.short_name))
        for measurement in run(stream, source, *args):
            yield measurement
            if names[-1] in names.stop_at:
                raise KeyboardInterrupt

    monkeypatch.setattr(Stream, "run", spy)
    return names
