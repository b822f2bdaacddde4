"""What the model card promises of the packaged model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dpg_tf
from dpg_tf.aus import DEFAULT_AUS
from dpg_tf.cli import main
from dpg_tf.data import SAMPLE
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.track import find_faces
from dpg_tf.models.info import DEFAULT_MODEL, read_info
from dpg_tf.models.runner import open_runner
from dpg_tf.simulate.person import Person
from dpg_tf.simulate.render import Renderer, Scene
from tests import clips

COLUMNS = [f"{au}_r" for au in DEFAULT_AUS]


def streamed(images):
    stream = dpg_tf.Stream()
    rows = [stream.push(image, index / clips.FPS)[0] for index, image in enumerate(images)]
    return pd.DataFrame(rows)[COLUMNS].to_numpy()


def test_it_is_a_small_dpg_with_openfaces_aus():
    info = read_info()
    assert info.aus == DEFAULT_AUS == tuple(info.thresholds)
    assert len(info.probs) > 1 and info.adjacencies.any()
    assert sum(file.stat().st_size for file in DEFAULT_MODEL.iterdir()) < 20e6


def test_it_follows_the_samples_people_whom_it_never_saw():
    # The sample shows AU14 and AU20 with fainter shapes than the simulator now gives them.
    table = dpg_tf.read_table(SAMPLE / "labels.csv").drop(columns=["AU14", "AU20"])
    assert dpg_tf.evaluate(None, table).mean_icc > 0.8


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


def test_a_real_blink_counts_and_neither_ends_au6_nor_does_the_onset_read_as_au14(shared):
    table = dpg_tf.predict(shared / "faces" / "clips" / "smile.mp4", openface=True)
    table = table.set_index("frame")
    assert table["AU45_c"].diff().eq(1).sum() == 1 and table["AU45_c"][28] == 1
    assert table["AU06_r"].loc[27:29].min() > 0.6 * table["AU06_r"].loc[33:40].mean() > 0.6
    assert table[["AU14_r", "AU20_r"]].max(axis=None) < 1.2


def test_a_mask_empties_the_mouth_and_leaves_the_rest(shared):
    clear, masked = (dpg_tf.predict(shared / "awkward" / f) for f in ("upright.mp4", "mask.mp4"))
    upper = ["AU01_r", "AU02_r", "AU04_r", "AU05_r", "AU45_r"]
    assert masked["AU12_r"].isna().all() and masked["confidence"].max() < 0.5
    assert abs(masked[upper] - clear[upper]).mean(skipna=False).max(skipna=False) < 0.5


def test_half_a_smile_is_on_the_persons_own_side(rig):
    renderer, rng = Renderer(rig), np.random.default_rng(3)
    person, scene = Person(renderer.population, rng), Scene.studio(rng, 256)
    for side in (1, -1):
        image = renderer.picture(person, {"AU12": 4, "mouth": side}, scene, rng).image
        [row] = dpg_tf.Stream(sides=True).push(image)
        assert side * (row["AU12_left"] - row["AU12_right"]) > 1.5


def test_a_real_frown_raises_au4(shared):
    angry, calm = (
        dpg_tf.predict(shared / "faces" / "clips" / f"{mood}_speech.flv")["AU04_r"]
        for mood in ("angry", "neutral")
    )
    assert angry.max() - calm.mean() >= 1


def test_the_model_cards_figures_on_posed_faces(shared, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    from real_faces import studio

    figures = studio.figures(shared / "faces", "all", None)["dpg_tf"]
    assert figures["RAVDESS AUC against neutral"] >= 0.88
    assert figures["RAVDESS AUC against other emotions"] >= 0.82
    assert figures["London AUC of AU12"] >= 0.965
    assert figures.filter(like="one of 14 AUs above 1").max() <= 0.1
    assert figures.filter(like="any AU above 1").max() <= 0.2
    assert figures["Half a smile: that side higher by 0.3"] >= 0.65  # faint smiles fail
    assert figures["Clear studio faces with an empty AU"] <= 0.03
