from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from dpg_tf.aus import ALL_AUS
from dpg_tf.models.info import Architecture, read_info
from dpg_tf.models.store import load_model
from dpg_tf.simulate import corpus
from dpg_tf.training.starter.distort import Distort
from dpg_tf.training.starter.head import Footage, sequences
from dpg_tf.training.starter.pipeline import train_starter
from dpg_tf.training.starter.plan import Plan

TINY = Plan(
    Architecture("mobilenet", 32, feature_dim=4, units=4, blocks=4),
    pretrained=False,
    encoder_photos=(2, 3),
    encoder_steps=2,
    head_photos=(3, 4),
    head_clips=(2, 4),
    head_steps=2,
    test_photos=(3, 3),
)


def test_it_builds_a_model_and_a_longer_head_reuses_the_rest(rig_folder, tmp_path, monkeypatch):
    work = tmp_path / "work"
    train_starter(rig_folder, tmp_path / "first", work, TINY)
    info = read_info(tmp_path / "first")
    assert info.aus == ALL_AUS and "rendered" in info.description
    assert sum(group["frames"] for group in info.validation["groups"].values()) == (
        3 * info.validation["frames"]
    )

    monkeypatch.delattr(corpus, "render_corpus")
    train_starter(rig_folder, tmp_path / "second", work, replace(TINY, head_steps=3))
    assert [len(list(work.glob(f"{stage}-*.npz"))) for stage in ("Encoder", "DPG")] == [1, 2]
    first, second = (load_model(tmp_path / name)[0] for name in ("first", "second"))
    np.testing.assert_equal(first.encoder.get_weights(), second.encoder.get_weights())


def test_a_stream_keeps_its_person_and_its_pace_and_features_stay_with_their_levels():
    levels = (100 * np.arange(5)[:, None] + np.arange(9))[..., None].astype("float32")
    clips = Footage(levels[..., None], levels)
    photos = Footage(np.zeros((2, 3, 1, 1), "float32"), np.zeros((2, 3, 1), "float32"))
    batches = list(islice(sequences(clips, photos, np.random.default_rng(0)), 20))
    assert not batches[0].continues.any() and batches[-1].continues.any()
    for before, after in pairwise(batches):
        np.testing.assert_allclose(after.inputs[..., 0], after.labels, atol=1e-4)
        joined = np.hstack([before.labels, after.labels])[after.continues]
        assert abs(np.diff(joined, axis=1)).max() <= 1


def test_distortion_mirrors_half_of_the_crops_and_keeps_them_centred():
    crops = np.full((200, 48, 48, 3), 20, "uint8")
    crops[:, 22:26, 32:36] = 230
    distorted = Distort(32, seed=0)(crops).numpy()
    assert distorted.shape == (200, 32, 32, 3) and 0 <= distorted.min() < distorted.max() <= 255
    y, x = np.unravel_index(distorted.sum(axis=-1).reshape(200, -1).argmax(axis=1), (32, 32))
    assert 0.4 < np.mean(x < 16) < 0.6
    assert abs(y.mean() - 15.5) < 1 and abs(abs(x - 15.5).mean() - 10) < 1
