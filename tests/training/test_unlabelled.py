import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dpg_tf
from dpg_tf.aus import DEFAULT_AUS
from dpg_tf.errors import InputError
from dpg_tf.models.info import read_info
from dpg_tf.simulate import corpus
from dpg_tf.training import unlabelled
from dpg_tf.training.default import train_default
from dpg_tf.training.unlabelled import footage_table
from tests import clips
from tests.training.tables import TINY, sample_table

BRIEF = {**TINY, "teacher_epochs": 0.5, "student_epochs": 0.04, "rounds": 1}


@pytest.fixture(scope="module")
def other_people():
    table = sample_table(subjects=5)
    return table[~table["subject"].isin(sample_table()["subject"])]


def test_videos_are_thinned_to_a_limit_and_every_photo_counts(other_people, tmp_path, monkeypatch):
    Image.fromarray(clips.person(0)[0]).save(tmp_path / "photo.png")
    inputs = [tmp_path, *other_people["video"].unique()]
    assert footage_table(inputs).groupby("video", sort=False).size().tolist() == [1, 19, 19]
    monkeypatch.setattr(unlabelled, "MOST_FRAMES", 10)
    assert len(footage_table(inputs)) <= 11


def test_footage_changes_the_model_and_cannot_be_its_test(
    pixel_table, pixel_model, other_people, tmp_path
):
    videos = list(other_people["video"].unique())
    model = dpg_tf.train(pixel_table, tmp_path / "model", settings=BRIEF, unlabelled=videos[0])
    stages = {path.name.rpartition("-")[0] for path in model.glob("logs/*")}
    assert stages == {"MobileNet", "DINOv2", "Mesh", "Student-1", "DPG"}
    assert not np.allclose(*(read_info(m).neutral_features for m in (model, pixel_model)))

    used, new = (other_people[other_people["video"] == video] for video in videos)
    moved = used.assign(video=str(shutil.copy(videos[0], tmp_path)))
    with pytest.raises(InputError, match=f"unlabelled footage, such as {Path(videos[0]).name}"):
        dpg_tf.evaluate(model, moved)
    assert dpg_tf.evaluate(model, new).frames == len(new)


@pytest.mark.parametrize("options", [{"features": "landmarks"}, {"recipe": "paper"}])
def test_footage_needs_one_backbone(pixel_table, tmp_path, options):
    with pytest.raises(InputError, match="one backbone"):
        dpg_tf.train(pixel_table, tmp_path / "model", unlabelled=tmp_path, **options)


def test_the_default_model_is_rebuilt_by_the_same_trainer(rig_folder, tmp_path):
    (photos := tmp_path / "train").mkdir()
    for number in range(4):
        Image.fromarray(clips.person(number)[0]).save(photos / f"{number}.png")
    files, ages = [f"train/{number}.png" for number in range(4)], ["20-29", "60-69"] * 2
    pd.DataFrame({"file": files, "age": ages}).to_csv(tmp_path / "labels.csv")
    scripts, settings = [corpus.photos] * 3 + [corpus.clip], {**BRIEF, "margin": 4, "blocks": 4}
    (tmp_path / "shut.csv").write_text("file,eyes\ntrain/1.png,shut\n")
    paths = [tmp_path / name for name in ("labels.csv", "shut.csv", "model", "work")]
    train_default(rig_folder, photos, *paths, scripts=scripts, settings=settings)
    info = read_info(tmp_path / "model")
    assert (info.aus, info.recipe["name"], info.training_subjects) == (DEFAULT_AUS, "default", ())
    assert info.asymmetry.any()
