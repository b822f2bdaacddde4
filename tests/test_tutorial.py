"""The tutorial's commands run, and give what it says."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

import dpg_tf
from tests.test_docs import ROOT, blocks


def test_from_videos_to_a_report_and_a_better_model(tmp_path):
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    commands = "".join(blocks(ROOT / "docs" / "tutorial.md", "sh"))
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=environment, check=True)

    study = tmp_path / "study"
    trials = pd.read_csv(study / "summary" / "trials.csv")
    changes = trials.pivot_table("mean_change", "condition", "au")
    assert changes.loc["smile", "AU12"] > 1 and changes.loc["frown", "AU04"] > 1
    assert "<svg" in (study / "summary" / "report.html").read_text()

    before, after = (
        dpg_tf.evaluate(model, study / "test.csv").to_frame() for model in (None, study / "tuned")
    )
    assert after["mae"]["AU12"] < 0.6 * before["mae"]["AU12"]
    assert before["icc"]["AU04"] > 0.9 and (after["icc"] > before["icc"] - 0.01).all()
    old, new = (dpg_tf.read_results(study / name) for name in ("results", "results-tuned"))
    uncoded = old.filter(regex="_r$").drop(columns=["AU04_r", "AU06_r", "AU12_r"])
    assert len(uncoded.columns) == 17 and uncoded.corrwith(new[uncoded.columns]).min() > 0.9
