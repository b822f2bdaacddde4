"""The experiment scripts, end to end, at a reduced size."""

import runpy
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from dpg_tf.aus import BP4D_AUS, DISFA_AUS
from dpg_tf.data import SAMPLE, disfa
from dpg_tf.data.table import landmarks
from dpg_tf.experiments.dpg import DpgMethod
from dpg_tf.models.info import read_info
from dpg_tf.models.store import load_model
from dpg_tf.models.subjects import among
from dpg_tf.training.devices import Devices
from dpg_tf.training.job import Options, Split
from tests.training.tables import FACE, QUICK_HEAD, TINY, landmark_table, sample_table

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def script(monkeypatch, tmp_path):
    def run(name, *args, settings=None):
        changes = [f"--set={key}={value}" for key, value in (settings or {}).items()]
        monkeypatch.setattr(sys, "argv", [name, *map(str, args), *changes])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(SCRIPTS / name), run_name="__main__")
        return stop.value.code

    monkeypatch.chdir(tmp_path)
    return run


def test_without_disfa_it_says_how_to_obtain_it(script, monkeypatch, capsys):
    monkeypatch.delenv("DISFA_ROOT", raising=False)
    assert script("train_disfa.py", "--fold", 1) == 1
    message = capsys.readouterr().err
    assert "DISFA_ROOT" in message and "--sample" in message and "request it" in message


def test_a_fold_of_the_sample_is_trained_scored_reported_and_exported_once(script, capsys):
    command = ("train_disfa.py", "--fold", 1, "--sample", "--recipe", "fast", "--ablation")
    assert script(*command, settings=TINY) == 0
    printed = capsys.readouterr().out
    assert "ICC(3,1)" in printed and all(au in printed for au in DISFA_AUS)
    info = read_info("runs/disfa-sample-fast/fold1")
    everyone = disfa.read_disfa(SAMPLE)["subject"].unique()
    assert set(among(everyone, info.training_subjects)) == set(everyone) - set(disfa.FOLDS[1])
    scores = pd.read_csv("runs/disfa-sample-fast/report-fold1/scores.csv")
    trained = {"MobileNet", "DPG-T", "DPG-MPG", "DPG-PK", "DPG"}
    assert set(scores["variant"]) == {"Default model", *trained}
    assert scores.query("au == 'mean'").set_index("variant")["icc"]["Default model"] > 0.6
    assert set(scores["source"]) == {"measured"}  # the sample is not DISFA

    assert script(*command, settings=TINY) == 0
    assert capsys.readouterr().out == printed
    assert [path.parent.name for path in Path("saved_models").glob("*/*/saved_model.pb")] == ["1"]

    Path("runs/disfa-sample-fast/report-fold1/report.md").write_text("my notes")
    assert script(*command, settings=TINY) == 1
    assert "report.md: has changed" in capsys.readouterr().err


def test_the_paper_recipe_trains_a_resnet_for_each_au(tmp_path, caplog):
    caplog.set_level("INFO")
    table = sample_table(2, 30, aus=("AU12", "AU25"))
    tested = table["subject"] == table["subject"][0]
    reduced = {"size": 32, "border": 2, "pretrained": False, "units": 4, "head_batch": 4}
    reduced |= {"encoder_batch": 4, "encoder_epochs": 0.005, "head_epochs": 0.005}
    splits = [Split("fold1", 1, table[~tested], table[tested].reset_index(drop=True))]
    method = DpgMethod(Options("paper", settings=reduced), tmp_path, "reduced", Devices())
    [outcome] = method.outcomes(splits)
    info = read_info(tmp_path / "fold1")
    assert info.architecture.per_au and info.feature_shape == (2, 2048)
    assert np.isfinite(outcome.variants[-1].scores.mae).all()
    assert "`paper` will take" in caplog.text and "--recipe fast" in caplog.text


def write_bp4d(root, table):
    (root / "2DFeatures").mkdir(parents=True)
    for subject, rows in table.groupby("subject"):
        for au in BP4D_AUS:
            codes = rows[["frame", au]].astype(int)
            codes.to_csv(root / f"{subject}_T1_{au}.csv", header=False, index=False)
        with h5py.File(root / "2DFeatures" / f"{subject}_T1.mat", "w") as file:
            fits = landmarks(rows)[:, np.arange(49) % len(FACE)].mT
            places = [[file.create_dataset(f"#refs#/{i}", data=f).ref] for i, f in enumerate(fits)]
            file.create_dataset("fit/pred", data=places, dtype=h5py.ref_dtype)


def test_fera_reports_beside_the_published_figures_and_test_labels_change_no_weight(script):
    table = landmark_table(6, 60, BP4D_AUS, prefix="F00").query("subject != 'F000'")
    other = table.copy()
    other.loc[other["subject"].isin(["F002", "F004"]), list(BP4D_AUS)] = 5
    for name, labels in (("first", table), ("second", other)):
        write_bp4d(Path(name), labels)
        options = ("--recipe", "fast", "--features", "landmarks", "--out", f"runs/{name}")
        assert script("train_fera.py", "--data", name, *options, settings=QUICK_HEAD) == 0
    scores = pd.read_csv("runs/first/report-model/scores.csv")
    assert set(scores["source"]) == {"measured", "published"}
    np.testing.assert_equal(
        *(load_model(f"runs/{name}/model")[0].get_weights() for name in ("first", "second"))
    )
