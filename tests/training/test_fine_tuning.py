"""Fine-tuning the default model can only help."""

import numpy as np
import pandas as pd
import pytest

import dpg_tf
from dpg_tf.evaluation.metrics import icc
from dpg_tf.models.info import read_info
from dpg_tf.training.comparison import compare
from dpg_tf.training.examples import Examples
from tests.training.tables import landmark_table, sample_table

TUNED = ["AU25"]


def coding(subjects):
    """A coder whose AU25 has half the model's scale, and whose AU17 is noise."""
    table = sample_table(subjects, 200, aus=("AU17", "AU25"))
    noise = np.random.default_rng(0).integers(4, size=len(table) // 10).repeat(10)
    return table.assign(AU17=noise, AU25=(table["AU25"] / 2).round())


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned") / "model"
    return dpg_tf.train(coding(3), out, init="default", settings={"encoder_epochs": 0.5})


def test_it_learns_the_coders_scale_and_not_their_noise(tuned):
    results = read_info(tuned).validation["fine_tuning"]["result"]
    assert results == {"AU17": "no better", "AU25": "improved"}
    unseen = coding(5)[600:]
    assert dpg_tf.evaluate(tuned, unseen).icc[1] > dpg_tf.evaluate(None, unseen).icc[1] + 0.05


def test_every_other_output_stays_as_it_was_on_a_real_face(tuned, shared):
    video, options = (
        shared / "faces" / "clips" / "angry_speech.flv",
        {"sides": True, "intervals": True},
    )
    before, after = (dpg_tf.predict(video, model, **options) for model in (None, tuned))
    assert list(before) == list(after)
    change = (before - after).abs().filter(regex=r"AU(?!25)\d\d_(r|left|right)")
    assert change.max(axis=None) < 0.15 and (before["AU25_r"] - after["AU25_r"]).max() > 0.5


def test_what_the_folder_knows_of_the_other_aus_stays(tuned):
    start, info = read_info(), read_info(tuned)
    kept = [au for au in start.aus if au not in TUNED]
    rows = np.isin(start.aus, kept)
    assert info.aus == start.aus and (info.adjacencies == start.adjacencies).all()
    assert all(info.thresholds[au] == start.thresholds[au] for au in kept)
    assert all(info.intervals["radii"][au] == start.intervals["radii"][au] for au in kept)
    assert (info.asymmetry[rows] == start.asymmetry[rows]).all()
    assert (info.neutral_features[rows] == start.neutral_features[rows]).all()


def test_each_kind_of_result():
    rng = np.random.default_rng(0)
    truth = rng.integers(6, size=200).astype(float)
    near, far = (truth + rng.normal(0, spread, 200) for spread in (0.3, 1.5))
    labels = pd.DataFrame(
        {"AU01": truth, "AU02": truth, "AU04": 0.0, "AU05": np.nan, "AU06": truth}
    )
    before = pd.DataFrame({"AU01": far, "AU02": near, "AU04": far, "AU05": far})
    after = pd.DataFrame({"AU01": near, "AU02": far, "AU04": 0.0, "AU05": near, "AU06": near})
    table = compare(labels, before, after)
    assert list(table["result"]) == ["improved", "no better", "not shown", "not shown", "new"]
    assert table["icc_before"]["AU01"] == pytest.approx(icc(truth, far))
    assert table["rmse_after"]["AU01"] == pytest.approx(np.mean((truth - near) ** 2) ** 0.5)


@pytest.mark.parametrize("seed", range(5))
def test_the_held_out_people_show_every_au_that_two_people_show(seed):
    table = landmark_table(5, 150)
    table.loc[~table["subject"].isin(["S0", "S1"]), "AU06"] = 0
    table.loc[~table["subject"].isin(["S2", "S3"]), "AU12"] = 0
    examples = Examples(table, 0.25, seed, start=table[["AU06", "AU12", "AU17"]])
    for side in (examples.held_out, ~examples.held_out):
        assert examples.labels[side].max(axis=0).all()
