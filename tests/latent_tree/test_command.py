import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from dpg_tf import icc
from dpg_tf.aus import BP4D_AUS
from dpg_tf.cli import main
from dpg_tf.data import SAMPLE
from dpg_tf.data.table import landmarks, read_table, with_landmarks, write_table
from dpg_tf.latent_tree.landmarks import LandmarkTree
from dpg_tf.models.subjects import among
from scripts import tree_robustness
from scripts.benchmarks.landmark_sets import moving_points
from tests.clips import person, write_video
from tests.inference.covers import covered, marked_covers  # noqa: F401

STORED = Path(__file__).parent / "stored"
AUS = list(BP4D_AUS)
TABLE = moving_points(1200, points=8, subjects=12)
TRAINING, TEST = TABLE[:800], TABLE[800:].reset_index(drop=True)


def dpg_tree(*arguments):
    return main(["tree", *map(str, arguments)])


def saved(table, path):
    write_table(table, path)
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    table = saved(TRAINING.assign(AU01=np.nan), folder / "train.csv")
    assert dpg_tree("train", table, "--out", folder / "model", "--states", 4) == 0
    return folder / "model"


def predicted(model, table, folder, *options):
    source = saved(table, folder / "in.csv")
    assert dpg_tree("predict", model, source, "-o", folder / "out.csv", *options) == 0
    return pd.read_csv(folder / "out.csv")


def test_training_writes_a_model_and_its_pictures_and_leaves_out_an_uncoded_au(model):
    names = {"tree.json", "landmarks.json", "tree.png", "shapes.png"}
    assert {path.name for path in model.iterdir()} == names
    assert LandmarkTree.load(model).aus == BP4D_AUS


def test_evaluation_scores_what_prediction_writes(model, tmp_path, capsys):
    values = predicted(model, TEST, tmp_path, "--probabilities")
    levels = values[[f"AU12_p{level}" for level in range(6)]]
    assert_allclose(levels @ np.arange(6), values["AU12_r"], atol=2e-3)

    report = tmp_path / "report"
    assert dpg_tree("evaluate", model, tmp_path / "in.csv", "--json", "--report", report) == 0
    scores = json.loads(capsys.readouterr().out)["icc"]
    expected = icc(TEST[AUS], values[[f"{au}_r" for au in AUS]])
    assert_allclose([scores[au] for au in AUS], expected, atol=1e-3)
    assert scores["mean"] > 0.3
    assert f"{scores['mean']:.3f}" in (report / "report.md").read_text()


def test_where_the_face_stands_does_not_matter(model, tmp_path):
    turned = landmarks(TEST) @ np.array([[1.6, 1.2], [-1.2, 1.6]]) + [50, 900]
    plain = predicted(model, TEST, tmp_path).filter(like="_r")
    moved = predicted(model, with_landmarks(TEST, turned), tmp_path).filter(like="_r")
    assert_allclose(moved, plain, atol=0.01)


def test_gaps_are_bridged_a_lost_face_is_empty_and_names_stay_text(model, tmp_path):
    points = landmarks(TEST)
    points[0, ::2], points[1] = np.nan, np.nan
    table = with_landmarks(TEST.drop(columns=AUS).assign(subject="=1+1"), points)[:3]
    values = predicted(model, table, tmp_path)
    assert values["success"].tolist() == [1, 0, 1]
    assert values["AU06_r"].isna().tolist() == [False, True, False]
    assert values["subject"][0] == "'=1+1"


def test_training_subjects_are_refused_unless_allowed(model, capsys):
    table = model.parent / "train.csv"
    assert dpg_tree("evaluate", model, table) == 1
    assert "train.csv: the model was trained on 8" in capsys.readouterr().err
    assert dpg_tree("evaluate", model, table, "--allow-training-subjects") == 0


def test_mistakes_get_a_message_and_cost_nothing(model, tmp_path, capsys):
    good = saved(TEST, tmp_path / "good.csv")
    fewer = saved(with_landmarks(TEST, landmarks(TEST)[:, :5]), tmp_path / "fewer.csv")
    bare = saved(TEST[["subject", "video", "frame", *AUS]].assign(video=""), tmp_path / "bare.csv")
    video, new = next(SAMPLE.glob("Videos*/*")), tmp_path / "new.csv"
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, message in [
        (("train", good, "--out", model), "already exists"),
        (("train", good, "--out", tmp_path / "new", "--states", 1), "n_states must be"),
        (("train", bare, "--out", tmp_path / "new"), "bare.csv: has neither landmarks"),
        (("evaluate", tmp_path, good), "is not a Latent Tree's folder"),
        (("evaluate", model, fewer), "fewer.csv: expected 8 landmarks"),
        (("predict", model, bare, "-o", new), "bare.csv: the table has no landmarks"),
        (("predict", model, good, "-o", good), "would be overwritten"),
        (("predict", model, good, "-o", fewer), "fewer.csv: is no known output"),
        (("predict", model, video, "-o", new), "another tracker's landmarks"),
    ]:
        assert dpg_tree(*arguments) == 1
        assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_table_without_landmarks_is_tracked_and_so_is_a_video(tmp_path):
    table = read_table(SAMPLE / "labels.csv")[["subject", "video", "frame", "AU12", "AU25"]]
    table = table[:200:5]
    model, out = tmp_path / "model", tmp_path / "clip.csv"
    assert dpg_tree("train", saved(table, tmp_path / "t.csv"), "-o", model, "--states", 2) == 0
    assert dpg_tree("predict", model, table["video"][0], "-o", out) == 0
    values = pd.read_csv(out)
    assert values["frame"].tolist() == list(range(1, 201))
    assert icc(table["AU25"], values["AU25_r"][::5]) > 0.7

    masked = write_video(tmp_path / "mask.mp4", [person(0)[0], covered(person(0)[1], "mouth")])
    for options, empty in ([], [False, True]), (["--keep-hidden"], [False, False]):
        assert dpg_tree("predict", model, masked, "-o", out, *options) == 0
        assert pd.read_csv(out).query("success == 1")["AU25_r"].isna().tolist() == empty


def write_codes(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows[["frame", "AU12"]].astype(int).to_csv(path, header=False, index=False)


def check_experiment(out, part, training_subjects):
    stored = LandmarkTree.load(out / part).training_subjects
    assert len(among(training_subjects, stored)) == len(stored) == 2
    assert training_subjects[0] not in (out / part / "landmarks.json").read_text()
    scores = pd.read_csv(out / "scores.csv").set_index("au")
    assert scores.loc["AU12", "frames"] == 40
    assert scores.loc["AU12", "icc"] > 0.3


def test_disfa_is_read_from_its_own_files_and_split_by_fold(tmp_path):
    table = moving_points(120, points=66, subjects=3)
    for name, (_, rows) in zip(["SN001", "SN003", "SN006"], table.groupby("subject"), strict=True):
        write_codes(tmp_path / "ActionUnit_Labels" / name / f"{name}_au12.txt", rows)
        folder = tmp_path / "Landmark_Points" / name / "tmp_frame_lm"
        folder.mkdir(parents=True)
        for number, points in enumerate(landmarks(rows)):
            savemat(folder / f"{name}_{number:04d}_lm.mat", {"pts": points})
    assert dpg_tree("disfa", tmp_path, "--fold", 1, "-o", tmp_path / "out", "--states", 2) == 0
    check_experiment(tmp_path / "out", "fold1", ("SN003", "SN006"))


def test_bp4d_is_read_from_its_own_files_and_split_as_in_fera(tmp_path):
    table = moving_points(120, points=49, subjects=3)
    (tmp_path / "2DFeatures").mkdir()
    for name, (_, rows) in zip(["F001", "F002", "M003"], table.groupby("subject"), strict=True):
        write_codes(tmp_path / "AU12" / f"{name}_T1_AU12.csv", rows)
        with h5py.File(tmp_path / "2DFeatures" / f"{name}_T1.mat", "w") as file:
            frames = [file.create_dataset(str(n), data=p.T) for n, p in enumerate(landmarks(rows))]
            file["fit/pred"] = np.array([[frame.ref] for frame in frames], h5py.ref_dtype)
    assert dpg_tree("fera", tmp_path, "-o", tmp_path / "out", "--states", 2) == 0
    check_experiment(tmp_path / "out", "development", ("F001", "M003"))


def test_a_folder_of_the_first_format_still_opens_and_agrees(tmp_path):
    out = tmp_path / "out.csv"
    assert dpg_tree("predict", STORED / "format-1", STORED / "landmarks.csv", "-o", out) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out), pd.read_csv(STORED / "expected.csv"), atol=1e-3)


def test_the_robustness_experiment_damages_both_models():
    results = tree_robustness.sweep(TABLE[::3], seed=0)
    assert_allclose(results["missing"].iloc[0], results["noisy"].iloc[0])
    assert (results.iloc[0] > results.iloc[-1] + 0.1).all()
    figure = tree_robustness.draw(results, "simulated points")
    assert "simulated points" in figure.get_suptitle()
    assert_allclose(figure.axes[1].lines[1].get_ydata(), results["noisy", "SVR"])
