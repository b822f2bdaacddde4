"""What earlier releases stored opens with its values. stored/ holds the scripts that wrote it."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

from dpg_tf.models.folder import copy_model
from dpg_tf.models.info import FORMAT_VERSION, read_info
from dpg_tf.models.runner import LiteRunner
from dpg_tf.models.store import load_model
from dpg_tf.models.subjects import among
from tests import tiny

STORED = Path(__file__).parent / "stored"
NAMES = ["SN001", "SN002", "SN003", "007"]


def assert_gives_recorded_outputs(folder, recorded):
    recorded, runner = np.load(recorded), LiteRunner(folder)
    lite, _ = runner.run(recorded["frames"], runner.initial_state())
    full = tiny.keras_intensities(load_model(folder)[0], recorded["frames"][None])[0]
    np.testing.assert_allclose([lite, full], [recorded["intensities"]] * 2, atol=1e-4)


def assert_knows_its_subjects(info):
    assert among(NAMES, info.training_subjects) == ["SN001", "SN002", "007"]
    assert among(NAMES, info.validation["held_out"]) == ["SN002"]
    assert info.validation["frames"] == 10


@pytest.mark.parametrize("name", ["pixels", "landmarks"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_folders_of_every_format_give_their_recorded_outputs(version, name):
    folder = STORED / f"format-{version}" / name
    assert json.loads((folder / "model.json").read_text())["format_version"] == version
    assert_gives_recorded_outputs(folder, folder.with_suffix(".npz"))


def test_format_1_migrates_and_loses_only_its_subjects_names(tmp_path):
    old = shutil.copytree(STORED / "format-1" / "pixels", tmp_path / "old")
    before = json.loads((old / "model.json").read_text())
    named = json.loads((STORED / "format-1" / "named-subjects.json").read_text())
    stored = {**named, "sha256": before["sha256"]}
    (old / "model.json").write_text(json.dumps(stored))
    info = read_info(old)
    assert (info.architecture.margin, info.asymmetry, info.thresholds) == (0, None, None)
    assert_knows_its_subjects(info)

    copy_model(old, tmp_path / "new", info)
    assert_knows_its_subjects(read_info(tmp_path / "new"))
    assert_gives_recorded_outputs(tmp_path / "new", STORED / "format-1" / "pixels.npz")
    text = (tmp_path / "new" / "model.json").read_text()
    assert "SN00" in json.dumps(named) and "SN00" not in text
    after = json.loads(text)
    changed = {name for name in stored if after[name] != stored[name]}
    assert changed == {"architecture", "format_version", "training_subjects", "validation"}


def test_format_2_keeps_its_sides_thresholds_and_subjects():
    info = read_info(STORED / "format-2" / "pixels")
    assert info.architecture.margin == 4
    np.testing.assert_array_equal(info.asymmetry.ravel(), np.arange(18) / 8)
    assert info.thresholds == {"AU04": 0.75, "AU06": 1.0, "AU12": 1.25}
    assert_knows_its_subjects(info)


def test_a_head_that_0_1_0_saved_predicts_the_same_and_trains_on():
    head = keras.saving.load_model(STORED / "format-1" / "head.keras")
    features, intensities = np.load(STORED / "format-1" / "head.npz").values()
    np.testing.assert_allclose(head(features), intensities, atol=1e-5)
    head.train_on_batch(features, intensities)
    assert head.optimizer.iterations.numpy() == 2
