import numpy as np
import pytest

from dpg_tf import read_table
from dpg_tf.aus import BP4D_AUS, DISFA_AUS
from dpg_tf.cli import main
from dpg_tf.data import SAMPLE
from dpg_tf.data.disfa import read_disfa
from dpg_tf.data.table import landmarks
from dpg_tf.faces.decode import read_frames
from dpg_tf.labels import au_columns
from dpg_tf.simulate.dataset import write_landmarks


def test_simulated_video_reads_as_disfa_and_as_a_table(rig_folder, tmp_path):
    options = ["--subjects", "2", "--frames", "30", "--size", "96"]
    assert main(["simulate", "--rig", str(rig_folder), "--out", str(tmp_path), *options]) == 0
    disfa, table = read_disfa(tmp_path), read_table(tmp_path / "labels.csv")
    assert list(disfa["subject"].unique()) == ["SN001", "SN006"]
    np.testing.assert_array_equal(disfa[list(DISFA_AUS)], table[list(DISFA_AUS)])
    assert [frame.image.shape for frame in read_frames(table["video"][0])] == [(96, 96, 3)] * 30


def test_landmarks_are_like_bp4d_and_follow_the_seed(rig, tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        write_landmarks(rig, tmp_path / name, subjects=2, frames=20, seed=seed)
    a, b, c = (read_table(tmp_path / name / "landmarks.csv") for name in "abc")
    assert tuple(au_columns(a)) == BP4D_AUS
    assert landmarks(a).shape == (40, 49, 2)
    assert a.equals(b) and not a.equals(c)


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "has no FaceXModel"), (["--frames", "0"], "--frames"), (["--size", "99"], "even")],
)
def test_bad_arguments_are_named_and_nothing_is_written(tmp_path, capsys, options, message):
    assert main(["simulate", "--rig", str(tmp_path), "--out", str(tmp_path / "out"), *options]) == 1
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_the_packaged_sample_is_small():
    assert sum(path.stat().st_size for path in SAMPLE.rglob("*") if path.is_file()) < 3e6
