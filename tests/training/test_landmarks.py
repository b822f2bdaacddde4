import numpy as np
import pytest

from dpg_tf.errors import InputError
from dpg_tf.evaluation.run import evaluate, predict_table
from dpg_tf.models.info import read_info
from dpg_tf.models.runner import open_runner
from dpg_tf.models.subjects import among
from dpg_tf.training.pipeline import train
from tests.training.tables import AUS, QUICK_HEAD, landmark_table

SHORT = {"head_epochs": 5, "head_batch": 32}
STRANGERS = landmark_table(4, seed=1, prefix="T")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Trained on a table with lost faces, lost points, and an AU coded in one frame out of five."""
    table = landmark_table()
    table.loc[table.index % 5 > 0, "AU17"] = np.nan
    table.loc[40:49, "x_0":] = table.loc[::11, "y_3"] = np.nan
    return train(table, tmp_path_factory.mktemp("m") / "m", features="landmarks", settings=SHORT)


def test_it_predicts_strangers_with_intervals_that_cover(model):
    scores = evaluate(model, STRANGERS)
    assert scores.icc.min() > 0.8 and scores.coverage.mean() > 0.85


def test_the_folder_records_its_subjects_and_validation(model):
    info = read_info(model)
    names = [f"S{n}" for n in range(7)]
    assert among(names, info.training_subjects) == names[:6] and len(info.training_subjects) == 6
    assert len(info.validation["held_out"]) == 1 and info.validation["icc"]["mean"] > 0.8
    with pytest.raises(InputError, match="was trained on"):
        evaluate(model, landmark_table())


def test_a_long_video_has_no_seams_and_no_drift(model):
    clip = STRANGERS[:150]
    looped = clip.iloc[np.tile(np.r_[0:150, 149:-1:-1], 40)].assign(frame=np.arange(12_000) + 1)
    passes = predict_table(open_runner(model), looped.reset_index(drop=True)).reshape(40, 300, 3)
    assert np.abs(passes[-1] - passes[1]).max() < 0.05


def test_calibration_on_a_neutral_frame_removes_a_persons_offset(model):
    runner = open_runner(model)
    face = runner.info.mean_shape[None].repeat(30, axis=0)  # the mean face is a little active
    plain, _ = runner.run(face, runner.initial_state())
    calibrated, _ = runner.run(face, runner.initial_state(), runner.calibrate(face[:1]))
    assert calibrated[-1].max() < 0.3 < plain[-1].min()


def test_fine_tuning_adds_an_au_and_keeps_the_others(model, tmp_path, caplog):
    aus = ("AU04", "AU06", "AU12", "AU17")
    table = landmark_table(3, aus=aus, seed=2, prefix="N").assign(AU25=np.nan).drop(columns="AU06")
    table.loc[table.index % 150 > 0, "AU17"] = np.nan  # three labels could not teach it
    tuned = train(table, tmp_path / "tuned", init=model, settings=SHORT)
    info = read_info(tuned)
    assert info.aus == aus and "for want of any label: AU25" in caplog.text
    assert among(["S0", "N1"], info.training_subjects) == ["S0", "N1"]
    assert info.intervals["radii"]["AU06"] == read_info(model).intervals["radii"]["AU06"]
    assert evaluate(tuned, landmark_table(4, aus=aus, seed=3, prefix="T")).icc[[0, 2]].min() > 0.7


def test_fine_tuning_on_one_person_is_refused_unless_unchecked(model, tmp_path):
    with pytest.raises(InputError, match=r"needs two subjects.*held_out=0"):
        train(landmark_table(1), tmp_path / "tuned", init=model)


def test_fine_tuning_refuses_another_landmark_scheme(model, tmp_path):
    table = landmark_table(2).drop(columns=["x_12", "y_12"])
    with pytest.raises(InputError, match=r"12 landmarks, and .* takes 13"):
        train(table, tmp_path / "tuned", init=model)


@pytest.mark.parametrize(
    "table",
    [
        landmark_table(1, aus=AUS[:1]).assign(AU45=0),
        landmark_table(3, 200)[::10].drop(columns=["x_12", "y_12", "x_11", "y_11"]),
        landmark_table(1, aus=AUS[:1])[:1].assign(AU06=3),
    ],
    ids=["one subject, and an AU that never occurs", "photos", "one row"],
)
def test_small_tables_give_a_working_model(table, tmp_path):
    folder = train(table, tmp_path / "m", features="landmarks", settings=QUICK_HEAD)
    predictions = predict_table(open_runner(folder), table.reset_index(drop=True))
    assert np.isfinite(predictions).all()
