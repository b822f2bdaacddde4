import logging
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from filelock import FileLock

from dpg_tf.cli import main
from dpg_tf.data.table import read_table
from dpg_tf.errors import DpgError, InputError
from dpg_tf.evaluation.run import evaluate
from dpg_tf.models.info import read_info
from dpg_tf.models.store import load_model
from dpg_tf.models.subjects import among
from dpg_tf.training import loop, run, workspace
from dpg_tf.training.devices import Devices
from dpg_tf.training.pipeline import train
from tests.training.tables import TINY, sample_table


def assert_same_weights(first, second):
    for ours, theirs in zip(
        *(load_model(m)[0].get_weights() for m in (first, second)), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_the_saved_model_gives_the_validation_figures_that_it_records(pixel_model, pixel_table):
    validation, table = read_info(pixel_model).validation, read_table(pixel_table)
    held_out = table[table["subject"].isin(among(table["subject"], validation["held_out"]))]
    scores = evaluate(pixel_model, held_out, allow_training_subjects=True)
    assert scores.to_dict()["mae"] == pytest.approx(validation["mae"], abs=1e-4)


def test_logs_stay_with_the_model_and_the_rest_is_cleared_away(pixel_model):
    stages = {path.parent.name.split("-")[0] for path in pixel_model.glob("logs/*/events.out.*")}
    assert stages == {"MobileNet", "DPG"}
    assert not pixel_model.with_name("model.dpg-work").exists()


def test_a_finished_command_leaves_the_model_alone(pixel_model, tiny_command, capsys):
    before = (pixel_model / "model.json").stat().st_mtime_ns
    assert main([*tiny_command[2:], str(pixel_model)]) == 0
    assert "already trained" in capsys.readouterr().err
    assert main([*tiny_command[2:], str(pixel_model), "--seed", "1"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (pixel_model / "model.json").stat().st_mtime_ns == before


def test_overwrite_never_replaces_what_is_not_a_model(pixel_table, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        train(pixel_table, tmp_path, overwrite=True)


def test_two_runs_cannot_share_a_folder(pixel_table, tmp_path):
    with FileLock(tmp_path / "m.dpg-work" / "lock"), pytest.raises(DpgError, match="another"):
        train(pixel_table, tmp_path / "m")


def test_a_run_killed_at_every_stage_ends_with_the_same_weights(
    pixel_model, pixel_table, tiny_command, tmp_path, monkeypatch, caplog
):
    out, work = tmp_path / "model", tmp_path / "model.dpg-work"
    with subprocess.Popen([sys.executable, *tiny_command, out]) as process:
        while process.poll() is None and not any(work.glob("MobileNet-*.npz")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL

    def stop_after(module, name, wanted=lambda *_: True):
        def stopping(*args):
            real(*args)
            if wanted(*args):
                raise KeyboardInterrupt

        real = getattr(module, name)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(module, name, stopping)
            train(pixel_table, out, settings=TINY)

    (work / ".partial-left-by-a-kill").mkdir()
    caplog.set_level(logging.INFO)
    stop_after(workspace, "write_features")
    assert not any(work.glob(".partial-*"))
    stop_after(loop, "_save", lambda path, *_: path.name.startswith("DPG"))
    stop_after(run, "save_model")
    train(pixel_table, out, settings=TINY)
    assert "DPG: resuming after step 10" in caplog.text
    assert caplog.text.count("MobileNet: step 10 ") == 0
    assert_same_weights(out, pixel_model)
    assert (out / "logs").is_dir() and not work.exists()


def test_fine_tuning_in_place_and_in_mixed_precision_moves_weights_by_au(
    pixel_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(Devices, "backbone_policy", "mixed_bfloat16")
    out = shutil.copytree(pixel_model, tmp_path / "model")
    still = {**TINY, "encoder_rate": 1e-9, "head_rate": 1e-9, "frozen_backbone": False}
    train(sample_table(aus=["AU04", "AU06", "AU12"]), out, init=out, settings=still, overwrite=True)
    (before, _), (after, info) = load_model(pixel_model), load_model(out)
    assert info.aus == ("AU04", "AU06", "AU12", "AU25")
    for old, new in zip(before.weights, after.weights, strict=True):
        by_au = "graph_conv" not in old.path and any(
            layer in old.path for layer in ("heads", "cell", "readout")
        )
        np.testing.assert_allclose(new.numpy()[1:] if by_au else new, old, atol=1e-6)
