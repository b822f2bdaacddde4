import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest

from dpg_tf.errors import DpgError, InputError
from dpg_tf.models import store
from dpg_tf.models.folder import copy_model
from dpg_tf.models.info import FORMAT_VERSION, ModelInfo, read_info
from dpg_tf.models.runner import LiteRunner
from dpg_tf.models.store import load_model, save_model
from tests import tiny

STORED = Path(__file__).parent / "stored"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / f"format-{FORMAT_VERSION}" / "pixels", tmp_path / "model")


def test_loads_what_was_saved(saved):
    folder, network, info = saved
    loaded, loaded_info = load_model(folder)
    np.testing.assert_equal(loaded.get_weights(), network.get_weights())
    assert loaded_info.versions["keras"] == keras.__version__
    np.testing.assert_equal(vars(loaded_info), {**vars(info), "versions": loaded_info.versions})


def test_the_description_is_standard_json():
    figures = {"icc": np.array([0.5, np.nan]), "n": np.int64(3), "table": Path("a.csv")}
    info = dataclasses.replace(read_info(STORED / "format-1" / "pixels"), validation=figures)
    validation = ModelInfo.from_json(info.to_json(), "text").validation
    assert validation == {"icc": [0.5, None], "n": 3, "table": "a.csv"}


def test_a_trained_mixed_precision_network_is_saved_plain(tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        network, info = tiny.tiny_network()
        network.head.compile("adam", "mse")
        network.head.optimizer.build(network.head.trainable_weights)
        network.encoder.trainable = False
        save_model(tmp_path, network, info)
        assert keras.config.dtype_policy().name == "mixed_float16"
    finally:
        keras.config.set_dtype_policy("float32")
    with h5py.File(tmp_path / "model.weights.h5") as weights:
        names = []
        weights.visit(names.append)
    assert not any("optimizer" in name for name in names)
    frames, runner = tiny.random_frames(info, 3), LiteRunner(tmp_path)
    expected = tiny.keras_intensities(tiny.tiny_network()[0], frames[None])[0]
    np.testing.assert_allclose(runner.run(frames, runner.initial_state())[0], expected, atol=1e-4)


def test_overwriting_needs_asking_and_keeps_the_users_files(folder):
    (folder / "notes").mkdir()
    (folder / "notes" / "model.json").write_text("mine")
    replacement = tiny.tiny_network(tiny.LANDMARKS)
    with pytest.raises(InputError, match="already exists"):
        save_model(folder, *replacement)
    save_model(folder, *replacement, overwrite=True)
    assert LiteRunner(folder).info.architecture == tiny.LANDMARKS
    assert (folder / "notes" / "model.json").read_text() == "mine"


def test_a_copy_takes_a_new_description_and_keeps_the_weights(folder):
    (folder / "notes.txt").write_text("mine")
    before, copy = contents(folder), folder.with_name("copy")
    info = dataclasses.replace(read_info(folder), intervals={"coverage": 0.8})
    copy_model(folder, copy, info)
    assert contents(folder) == before
    assert LiteRunner(copy).info.intervals == {"coverage": 0.8}
    assert all((copy / name).read_bytes() == before[folder / name] for name in info.weight_files)
    with pytest.raises(InputError, match="already exists"):
        copy_model(folder, folder, info)
    copy_model(folder, folder, info, overwrite=True)
    assert read_info(folder).intervals == {"coverage": 0.8}
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_copy_neither_changes_the_network_nor_vouches_for_damage(folder):
    info, copy = read_info(folder), folder.with_name("copy")
    for name, value in {"architecture": tiny.PIXELS, "probs": [0.5, 0.5]}.items():
        with pytest.raises(InputError, match=f"`{name}` belongs to the weights"):
            copy_model(folder, copy, dataclasses.replace(info, **{name: value}))
    (folder / "head.tflite").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"head\.tflite: is damaged"):
        copy_model(folder, copy, info)
    assert not copy.exists()


def test_copying_imports_no_framework():
    code = "import sys, dpg_tf.models.folder; assert not {'tensorflow', 'keras'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["thesis.tex", "model.json"])
def test_overwriting_never_touches_what_is_not_a_model(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for place in (tmp_path, tmp_path / name):
        with pytest.raises(InputError):
            save_model(place, *tiny.tiny_network(tiny.LANDMARKS), overwrite=True)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_failed_save_leaves_the_old_model(folder, monkeypatch):
    def disk_full(*_):
        raise OSError("disk full")

    before = contents(folder.parent)
    network, info = tiny.tiny_network(tiny.LANDMARKS)
    monkeypatch.setattr(store, "write_litert", disk_full)
    with pytest.raises(OSError, match="disk full"):
        save_model(folder, network, info, overwrite=True)
    network.head.get_layer("readout").bias.assign([0, np.nan, 0])
    with pytest.raises(DpgError, match="not all finite"):
        save_model(folder, network, info, overwrite=True)
    assert contents(folder.parent) == before


@pytest.mark.parametrize(
    ("name", "opener"),
    [("model.weights.h5", load_model), ("encoder.tflite", LiteRunner), ("head.tflite", LiteRunner)],
)
def test_damaged_and_missing_files_are_named(folder, name, opener):
    data = bytearray((folder / name).read_bytes())
    data[len(data) // 2] ^= 1
    (folder / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}: is damaged"):
        opener(folder)
    (folder / name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        opener(folder)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda fields: {**fields, "format_version": 99, "new": 1}, "version 99.*Upgrade"),
        (lambda fields: {**fields, "aus": ["AU01"]}, "`adjacencies` must have shape"),
        (lambda fields: {"format_version": 1}, "'architecture' is missing"),
        (lambda fields: {**fields, "thresholds": {"AU99": 1}}, "lacks: AU99"),
        (lambda fields: {**fields, "asymmetry": [1]}, "`asymmetry` must have shape"),
        (lambda fields: [1], "not a dpg_tf model"),
    ],
)
def test_unusable_descriptions_are_named(folder, edit, message):
    path = folder / "model.json"
    path.write_text(json.dumps(edit(json.loads(path.read_text()))))
    with pytest.raises(InputError, match=f"model.json: .*{message}"):
        read_info(folder)


def test_other_places_are_not_model_folders(folder):
    with pytest.raises(InputError, match="no such folder"):
        read_info(folder / "absent")
    with pytest.raises(InputError, match=r"has no model\.json"):
        read_info(folder.parent)
    (folder / "model.json").write_bytes(b'{"aus": \xff')
    with pytest.raises(InputError, match="damaged"):
        read_info(folder)
