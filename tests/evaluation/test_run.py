import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dpg_tf import InputError, icc, predict, train
from dpg_tf.cli import main
from dpg_tf.data import SAMPLE, shapes
from dpg_tf.data.table import clean_table, landmarks, read_table, with_landmarks, write_table
from dpg_tf.evaluation.intervals import calibrate
from dpg_tf.evaluation.run import evaluate, predict_table
from dpg_tf.inference.sequences import state_ids
from dpg_tf.models.runner import open_runner

STORED = Path(__file__).parents[1] / "models" / "stored" / "format-1"


@pytest.fixture(scope="module")
def runner():
    return open_runner(STORED / "landmarks")


@pytest.fixture
def table(runner):
    rng, frames = np.random.default_rng(0), [*range(1, 81), *range(111, 121)]
    keys = pd.DataFrame({"subject": np.repeat(["a", "b"], 90), "video": "v", "frame": frames * 2})
    labelled = keys.assign(**{au: rng.integers(0, 6, 180) for au in ("AU12", "AU04", "AU25")})
    points = 50 * (runner.info.mean_shape + rng.normal(0, 0.1, (180, 7, 2))) + 300
    points[100] = np.nan
    return clean_table(with_landmarks(labelled, points))


@pytest.fixture
def dpg(table, tmp_path, capsys):
    """Runs `dpg evaluate` on a landmark model with some fields of model.json changed."""

    def dpg(*options, rows=table, **fields):
        model = shutil.copytree(STORED / "landmarks", tmp_path / "model", dirs_exist_ok=True)
        info = json.loads((model / "model.json").read_text())
        (model / "model.json").write_text(json.dumps(info | fields))
        write_table(rows, tmp_path / "t.csv")
        status = main(["evaluate", str(model), str(tmp_path / "t.csv"), *options])
        return status, *capsys.readouterr()

    return dpg


@pytest.mark.parametrize(
    ("window", "starts"),
    [(None, [80, 90, 169]), (50, [50, 80, 90, 140, 169])],
)
def test_state_is_carried_within_a_sequence_and_never_beyond(runner, table, window, starts):
    inputs = shapes.encoder_inputs(landmarks(table), runner.info.mean_shape)[0]
    sequences = np.split(np.delete(inputs, 100, axis=0), starts)  # one lost frame is bridged
    parts = [runner.run(part, runner.initial_state())[0] for part in sequences]
    expected = np.insert(np.concatenate(parts), 100, np.nan, axis=0)
    ids = state_ids(table.drop(index=100), window)
    assert (np.flatnonzero(np.diff(ids)) + 1).tolist() == starts
    assert np.nanstd(expected, 0).max() > 0
    np.testing.assert_allclose(predict_table(runner, table, window=window), expected, atol=1e-4)


def test_json_has_the_shared_aus_by_name(dpg, runner, table):
    status, out, err = dpg("--json")
    scores, predictions = json.loads(out), predict_table(runner, table)
    expected = icc(table[["AU04", "AU12"]], predictions[:, [0, 2]])
    assert status == 0
    assert scores["icc"] == pytest.approx(
        {"AU04": expected[0], "AU12": expected[1], "mean": expected.mean()}
    )
    assert (scores["frames"], scores["left_out"], list(scores["mae"])) == (
        179,
        1,
        list(scores["icc"]),
    )
    assert "does not give them: AU25" in err


def test_training_subjects_are_refused_unless_asked_for(dpg):
    status, out, err = dpg(training_subjects=["b"])
    assert (status, out) == (1, "")
    assert "(b)" in err
    assert "ICC(3,1)" in dpg("--allow-training-subjects", training_subjects=["b"])[1]


def test_coverage_is_reported_for_a_model_with_intervals(dpg, runner, table):
    assert "no prediction intervals" in dpg("--intervals")[2]
    intervals = calibrate(table.assign(AU06=0), predict_table(runner, table), runner.info.aus)
    assert json.loads(dpg("--json", intervals=intervals)[1])["coverage"]["mean"] >= 0.9


def test_a_table_that_does_not_suit_the_model_is_named(dpg, table):
    for rows, cause in (
        (table.drop(columns=["AU04", "AU12"]), "codes AU25, but the model gives AU04"),
        (table.iloc[:, :6], "no landmarks"),
        (with_landmarks(table, landmarks(table)[:, :5]), "expected 7 landmarks"),
        (with_landmarks(table, landmarks(table) * np.nan), "no labelled frame shows a face"),
    ):
        status, _, err = dpg(rows=rows)
        assert status == 1
        assert "t.csv: " in err
        assert cause in err


def test_a_pixel_model_is_scored_without_tensorflow(tmp_path):
    rows = read_table(SAMPLE / "labels.csv").iloc[[*range(20, 30), *range(220, 230)]]
    write_table(rows, tmp_path / "t.csv")
    code = (
        "import sys, dpg_tf.cli as c; c.main(); assert not {'tensorflow', 'keras'} & {*sys.modules}"
    )
    command = [
        sys.executable,
        "-c",
        code,
        "evaluate",
        STORED / "pixels",
        tmp_path / "t.csv",
        "--json",
    ]
    scores = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    parts = [predict(video, STORED / "pixels")[20:30] for video in rows["video"].unique()]
    errors = rows[["AU04", "AU06", "AU12"]].to_numpy() - pd.concat(parts).filter(regex="_r$")
    assert scores["mae"]["mean"] == pytest.approx(errors.abs().mean().mean())
    assert evaluate(STORED / "pixels", rows).to_dict() == scores


def test_an_au_that_the_labels_never_show_has_no_icc_and_is_in_no_mean(dpg, table):
    scores = json.loads(dpg("--json", rows=table.assign(AU04=0))[1])
    for name in ("icc", "icc_low", "within_subject_icc"):
        assert scores[name]["AU04"] is None and scores[name]["mean"] == scores[name]["AU12"]
    assert scores["mae"]["AU04"] > 1


def test_presence_alone_is_scored_and_never_taken_for_an_intensity(dpg, table, tmp_path):
    rows = table.drop(columns=["AU04", "AU25"])
    rated = json.loads(dpg("--json", rows=rows)[1])
    rows = rows.assign(AU12=np.sign(rows["AU12"])).rename(columns={"AU12": "AU12_c"})
    scores = json.loads(dpg("--json", rows=rows)[1])
    assert scores["icc"]["AU12"] is scores["mae"]["AU12"] is None
    assert scores["f1"]["AU12"] > 0 and scores["episodes_coded"]["AU12"] > 0
    assert all(scores[name] == rated[name] for name in ("f1", "kappa", "episode_f1", "frames"))
    text = dpg(rows=rows)[1]
    assert "kappa" in text and "ICC" not in text
    with pytest.raises(InputError, match="says only whether AUs are present"):
        train(rows, tmp_path / "new", features="landmarks")
