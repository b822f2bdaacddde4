import numpy as np
import pytest

import dpg_tf
from dpg_tf.cli import main
from dpg_tf.data.table import write_table
from dpg_tf.evaluation.intervals import widen
from dpg_tf.models.info import read_info
from tests.training.tables import sample_table


def test_intervals_come_to_cover_a_coder_with_another_scale(tmp_path):
    table = sample_table(frames=120, aus=["AU12"])
    table["AU12"] = (table["AU12"] + 3).clip(0, 5)
    coded, out = tmp_path / "coded.csv", tmp_path / "mine"
    write_table(table, coded)
    assert main(["calibrate", "default", str(coded), "--out", str(out)]) == 0
    before, after = (dpg_tf.evaluate(model, coded).to_dict() for model in (None, out))
    assert before["coverage"]["AU12"] < 0.5 and after["coverage"]["AU12"] >= 0.9
    assert before["mae"] == after["mae"]
    assert read_info(out).intervals["radii"]["AU04"] == read_info().intervals["radii"]["AU04"]
    assert main(["calibrate", "default", str(coded), "--out", str(out)]) == 1


def test_disagreement_adds_to_a_radius_in_quadrature():
    intervals = {"coverage": 0.9, "edges": [1, 3], "radii": {"AU12": [0.3, 0.6, 0.6]}}
    predictions = np.array([[0.5], [2.0], [np.nan]])
    opinions = predictions + np.array([[[0.4], [0.8], [9]], [[-0.4], [-0.8], [9]]])
    radii = widen(intervals, predictions, opinions, ["AU12"])["radii"]["AU12"]
    assert radii == pytest.approx([0.5, 1.0, 1.0])
