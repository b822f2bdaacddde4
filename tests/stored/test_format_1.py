"""What release 0.1.0 wrote opens with its values. tests/models has its model folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dpg_tf import InputError, predict_to_files, read_results
from dpg_tf.graphs import GraphPosterior
from dpg_tf.inference.events import find_events
from dpg_tf.inference.sources import find_sources
from dpg_tf.latent_tree.landmarks import LandmarkTree
from dpg_tf.models.subjects import among
from dpg_tf.results.side_file import SideFile
from tests.clips import person

TESTS = Path(__file__).parents[1]
STORED, MODEL = TESTS / "stored/format-1", TESTS / "models/stored/format-1/pixels"


def test_a_graphs_file():
    graphs = GraphPosterior.load(STORED / "graphs.json")
    assert graphs.edges(0) == [("AU06", "AU12"), ("AU12", "AU25")]
    assert graphs.probs.tolist() == [0.9328753474225182, 0.06712465257748178]
    assert (graphs.frames, graphs.diagnostics.samples, graphs.edge_probs[0, 2]) == (
        2400,
        20000,
        0.04595,
    )


def test_a_tree_keeps_its_values_and_knows_its_training_subjects():
    folder = TESTS / "latent_tree/stored"
    tree, table = LandmarkTree.load(folder / "format-1"), pd.read_csv(folder / "landmarks.csv")
    expected = pd.read_csv(folder / "expected.csv")[["AU06_r", "AU12_r"]]
    np.testing.assert_allclose(tree.predict_proba(table) @ np.arange(6), expected, atol=1e-4)
    assert among(["S1", "S6"], tree.training_subjects) == ["S1"]


def test_a_table_with_its_side_file_and_episodes():
    table = read_results(STORED / "clip.csv")
    pd.testing.assert_frame_equal(table, pd.read_csv(STORED / "clip.csv"))
    np.testing.assert_array_equal(table.AU12_r, [2.6377, np.nan, 2.6799])
    events = pd.read_csv(STORED / "clip.events.csv").assign(duration=0.1)
    pd.testing.assert_frame_equal(find_events(table), events)
    side = SideFile.read(STORED / "clip.csv")
    assert side.complete and side.settings["pose"] and side.inputs[0].path.name == "frames"
    assert side.model["aus"] == ["AU04", "AU06", "AU12"]


def test_a_study_resumes_past_such_a_table_and_replaces_it_only_on_request(tmp_path):
    frames, out = tmp_path / "frames", shutil.copytree(STORED, tmp_path / "out") / "clip.csv"
    frames.mkdir()
    Image.fromarray(person(0)[0]).save(frames / "1.png")
    side = json.loads((STORED / "clip.csv.json").read_text())
    side["inputs"] = [
        {"path": str(frames), "stamp": find_sources([frames], True)[0].record().stamp}
    ]
    out.with_name("clip.csv.json").write_text(json.dumps(side))

    def run(model=MODEL, **options):
        return predict_to_files(frames, out, model, sequence=True, pose=True, **options)

    assert run(events=True).skipped == 1
    with pytest.raises(InputError, match="made by another model"):
        run(None)
    with pytest.raises(InputError, match="comes from an earlier release"):
        run(box=True)
    assert out.read_bytes() == (STORED / "clip.csv").read_bytes()
    run(overwrite=True)
    assert len(read_results(out)) == 1 and not out.with_name("clip.events.csv").exists()
