"""The second stage: DPG learns sequences of the frozen encoder's features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
from keras import ops
from numpy.random import Generator

from dpg_tf.training.batches import Batch
from dpg_tf.training.forgetting import advance_twice, forgetful
from dpg_tf.training.loop import Task
from dpg_tf.training.losses import IntensityLoss, Tensor, Total
from dpg_tf.training.starter.encoder import frame_loss

_SEQUENCES, _STEPS, _RATE = 48, 16, 5e-3
_FEATURE_NOISE = 0.15  # of each feature's deviation
_LONGEST_STREAM = 200  # batches, on average


@dataclass(frozen=True)
class Footage:
    """Features (people, frames, M, F) and their levels (people, frames, M)."""

    features: np.ndarray
    levels: np.ndarray

    def replay(self, person: np.ndarray, time: np.ndarray, blend: bool) -> tuple[np.ndarray, ...]:
        """Each person's frames at (sequences, steps) times, which turn back at the ends."""
        last, person = self.levels.shape[1] - 1, person[:, None] % len(self.levels)
        time = abs(time % (2 * last) - last)
        before = np.minimum(time.astype(int), last - 1)
        share = (time - before if blend else np.round(time - before)).astype(np.float32)

        def between(values: np.ndarray) -> np.ndarray:
            start, end = values[person, before], values[person, before + 1]
            return start + np.einsum("st,st...->st...", share, end - start)

        return between(self.features), between(self.levels)


def sequences(clips: Footage, photos: Footage, rng: Generator) -> Iterator[Batch]:
    """Clips at many frame rates, and photos that are held still or cut from one to the next."""
    half = _SEQUENCES // 2
    noise = _FEATURE_NOISE * photos.features.std(axis=(0, 1))
    restart = np.tile(np.geomspace(1, 1 / _LONGEST_STREAM, half), 2)
    # Each stream's person, time, frames a step and share of the noise.
    streams, continues = np.zeros((4, _SEQUENCES)), np.zeros(_SEQUENCES, bool)
    while True:
        speeds = [np.exp(rng.uniform(np.log(0.1), 0, half)), rng.choice([0, 0.1, 0.5], half)]
        fresh = [*rng.uniform(0, 1e6, (2, _SEQUENCES)), np.hstack(speeds), rng.random(_SEQUENCES)]
        person, start, speed, shaky = streams = np.where(continues, streams, fresh)
        person, time = person.astype(int), start[:, None] + speed[:, None] * np.arange(_STEPS)
        moving = clips.replay(person[:half], time[:half], blend=True)
        held = photos.replay(person[half:], time[half:], blend=False)
        features, levels = map(np.concatenate, zip(moving, held, strict=True))
        features += noise * shaky[:, None, None, None] * rng.standard_normal(features.shape, "f")
        yield Batch(features, levels, continues)
        start += speed * _STEPS
        continues = rng.random(_SEQUENCES) >= restart


def _loss(levels: Tensor, predicted: Tensor, total: Total) -> Tensor:
    """On the levels; on their changes, against jitter; and magnified near 0, for faint traces."""
    faint = IntensityLoss()(ops.tanh(6 * levels), ops.tanh(6 * predicted), total)
    changes = IntensityLoss()(ops.diff(levels, axis=1), ops.diff(predicted, axis=1), total)
    return frame_loss(levels, predicted, total) + changes + faint


def head_task(head: keras.Model, clips: Footage, photos: Footage, steps: int) -> Task:
    batches, state_size = partial(sequences, clips, photos), sum(head.get_layer("lstm").state_size)
    forward, loss = partial(advance_twice, head), forgetful(_loss)
    return Task("DPG", head, forward, batches, loss, None, steps, _RATE, state_size=state_size)
