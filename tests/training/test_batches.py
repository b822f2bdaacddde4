from dataclasses import replace
from itertools import islice

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dpg_tf.training.batches import streams, window_batches
from dpg_tf.training.features import Features, write_features
from dpg_tf.training.recipes import FAST, PAPER


def played(lengths, recipe, rows=None, steps=30):
    sequences = np.repeat(np.arange(len(lengths)), lengths)
    rows = np.arange(len(sequences)) if rows is None else rows
    return sequences, list(
        islice(streams(sequences, rows, recipe, np.random.default_rng(0)), steps)
    )


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(1, 9))
def test_a_stream_moves_a_frame_at_a_time_within_one_sequence(lengths, window):
    sequences, batches = played(lengths, replace(FAST, window=window, head_batch=6))
    assert not batches[0][1].any()
    last = batches[0][0][:, 0]
    for rows, continues in batches:
        joined = np.column_stack([np.where(continues, last, rows[:, 0]), rows])
        assert (np.abs(np.diff(joined)) <= 1).all() and not np.diff(
            sequences[joined.astype(int)]
        ).any()
        last = rows[:, -1]


def test_carried_state_has_both_cold_starts_and_streams_far_longer_than_the_clips():
    _, batches = played([20, 20], FAST, steps=100)
    continues = np.array([flags for _, flags in batches])
    assert not continues[:, 0].any() and continues[:, -1].mean() > 0.9


def test_the_papers_windows_are_eight_consecutive_frames_around_a_label():
    _, batches = played([50, 9], PAPER, rows=np.array([0, 30, 58]))
    for rows, continues in batches:
        assert rows.shape == (90, 8) and (np.diff(rows) == 1).all() and not continues.any()
        assert np.isin(rows, [0, 30, 58]).any(axis=1).all()


def test_a_stream_keeps_its_view_and_identity(tmp_path):
    stored = np.zeros((40, 2, 1, 3), np.float32)
    stored[:, :, 0, 0], stored[:, 1, 0, 1] = np.arange(40)[:, None], 1
    write_features(tmp_path / "f.npy", iter(np.split(stored, 4)), stored.shape)
    _, windows = played([40], FAST)
    labels, identities = np.arange(40.0)[:, None], np.float32([[[0, 0, 1]]])
    rng, last = np.random.default_rng(0), None
    for batch in window_batches(
        Features([tmp_path / "f.npy"]), labels, windows, identities, 0, rng
    ):
        np.testing.assert_array_equal(batch.inputs[..., 0], batch.labels)
        person = batch.inputs[:, :, 0, 1:]
        assert not np.diff(person, axis=1).any() and set(person[:, 0, 0]) == {0, 1}
        if last is not None:
            np.testing.assert_array_equal((person == last).all(axis=(1, 2)), batch.continues)
        last = person


def test_slow_motion_keeps_its_pace_and_blends_features_with_their_labels(tmp_path):
    labels = np.arange(40, dtype="float32")[:, None]
    write_features(tmp_path / "f.npy", iter([labels[:, None, :, None]]), (40, 1, 1, 1))
    _, windows = played([25, 15], replace(FAST, slow_motion=8))
    features, rng = Features([tmp_path / "f.npy"]), np.random.default_rng(0)
    batches = list(window_batches(features, labels, windows, np.empty((0, 1, 1)), 0, rng))
    for batch, (rows, _) in zip(batches, windows, strict=True):
        np.testing.assert_allclose(batch.inputs[..., 0, 0], rows, atol=1e-4)
        np.testing.assert_allclose(batch.labels[..., 0], rows, atol=1e-4)
        assert ((rows <= 24).all(axis=1) | (rows >= 25).all(axis=1)).all()
    paces = abs(np.diff(windows[0][0])).max(axis=1)
    assert 1 / 8 <= paces.min() < 0.3 and 0.7 < paces.max() <= 1
