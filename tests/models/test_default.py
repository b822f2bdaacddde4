"""What the model card promises of the packaged model."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dpg_tf
from dpg_tf.aus import ALL_AUS
from dpg_tf.cli import main
from dpg_tf.data import SAMPLE
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.track import find_faces
from dpg_tf.models.info import read_info
from dpg_tf.models.runner import open_runner
from dpg_tf.simulate.person import Person
from dpg_tf.simulate.render import Renderer, Scene
from tests import clips

COLUMNS = [f"{au}_r" for au in ALL_AUS]


def streamed(images):
    stream = dpg_tf.Stream()
    rows = [stream.push(image, index / clips.FPS)[0] for index, image in enumerate(images)]
    return pd.DataFrame(rows)[COLUMNS].to_numpy()


def test_it_says_what_it_is():
    info = read_info()
    assert info.aus == ALL_AUS and "rendered faces only" in info.description
    assert len(info.probs) > 1 and info.adjacencies.any()
    assert info.validation["icc"]["mean"] >= 0.8


def test_it_follows_the_samples_people_whom_it_never_saw():
    assert dpg_tf.evaluate(None, SAMPLE / "labels.csv").mean_icc > 0.75


@pytest.mark.parametrize("subject", range(4))
def test_a_still_face_gives_a_still_output(subject):
    values = streamed([clips.person(subject)[-1]] * 60)
    assert np.ptp(values, axis=0).max() < 0.35  # the first row is what a photo gets
    assert np.ptp(values[15:], axis=0).max() < 0.05


def test_a_mirrored_face_gives_nearly_the_same_values():
    videos = [clips.person(subject) for subject in range(4)]
    plain = np.vstack([streamed(video) for video in videos])
    mirrored = np.vstack([streamed([image[:, ::-1].copy() for image in v]) for v in videos])
    assert plain.max() > 3 and abs(plain - mirrored).mean() < 0.1


def test_an_hour_does_not_drift():
    runner, images = open_runner(), clips.person(1)
    features = runner.encode([crop_face(image, find_faces(image)[0].mesh, 112) for image in images])
    loop = np.concatenate([features, features[::-1]])
    values, _ = runner.advance(np.tile(loop, (900, 1, 1)), runner.initial_state())
    passes = values.reshape(900, len(loop), -1)
    assert abs(passes[-1] - passes[1]).max() < 0.05


def test_a_turning_neutral_head_stays_neutral(rig):
    renderer, values = Renderer(rig), []
    for seed in range(6):
        rng = np.random.default_rng([7, seed])
        person, scene = Person(renderer.population, rng), Scene.studio(rng, 256)
        turns = [{"yaw": 40 * np.sin(t), "pitch": 15 * np.sin(2 * t)} for t in np.arange(32) / 5]
        values.append(streamed([renderer.picture(person, t, scene, rng).image for t in turns]))
    assert np.mean(values) < 0.15 and np.quantile(values, 0.99) < 1


def test_a_real_smile_raises_au12_and_it_falls_again(shared, tmp_path):
    video = shared / "faces" / "clips" / "smile.mp4"
    assert main(["predict", str(video), "-o", str(tmp_path / "out.csv")]) == 0
    table = pd.read_csv(tmp_path / "out.csv")
    pd.testing.assert_frame_equal(table, dpg_tf.predict(video), check_dtype=False)
    smile = table["AU12_r"]
    assert len(table) == 72 and smile.max() - 1 >= max(smile[:5].max(), smile.iloc[-1])


def test_a_real_frown_raises_au4(shared):
    angry, calm = (
        dpg_tf.predict(shared / "faces" / "clips" / f"{mood}_speech.flv")["AU04_r"]
        for mood in ("angry", "neutral")
    )
    assert angry.max() - calm.mean() >= 1


@pytest.fixture(scope="module")
def figures(shared):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "evaluate_real_faces.py"))
    return script["figures"](shared / "faces")


def test_the_targets_on_real_photos(figures):
    assert figures["London AU12 AUC"] >= 0.95 and figures["RAVDESS mean AUC"] >= 0.9
    assert figures["London neutral, mean"] <= 0.25 and figures["London neutral, worst AU"] <= 0.5
    assert figures["RAVDESS AU04 rise, disgusted"] >= 1


@pytest.mark.xfail(reason="AU2 reaches 0.75; two of the eight actors do not raise their brows")
def test_every_au_tells_its_acted_emotion_from_neutral(figures):
    assert figures["RAVDESS lowest AUC"] >= 0.8
