"""Random batches for the head: streams of windows of cached features."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dpg_tf.training.features import Features
from dpg_tf.training.recipes import Recipe

_LONGEST_STREAM = 64  # windows, on average


class Batch(NamedTuple):
    inputs: np.ndarray
    labels: np.ndarray
    continues: np.ndarray  # whether each item takes over the state of the batch before


def streams(
    sequences: np.ndarray, rows: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield (batch, window) rows, and whether each window continues the one before it.

    A stream starts with a window around one of `rows`. At an end of its sequence it turns back,
    so it never crosses a gap, and a short clip or a photo still teaches a long, steady state.
    Streams restart at rates from every window to rarely, so that cold starts are learnt too.
    With `slow_motion`, some play more slowly, and their rows are fractions.
    """
    count, window = recipe.head_batch, recipe.window
    restart = np.geomspace(1, 1 / _LONGEST_STREAM if recipe.carry_state else 1, count)
    starts, ends = (sequences.searchsorted(sequences[rows], side) for side in ("left", "right"))
    # A photo says less about time than a row of a video does.
    odds = np.cumsum(np.sqrt(np.minimum(ends - starts, window)))
    streams = np.zeros((4, count))  # each one's first row, length, place and speed
    continues = np.zeros(count, bool)
    while True:
        anchors = odds.searchsorted(rng.random(count) * odds[-1])
        first, length = starts[anchors], (ends - starts)[anchors]
        around = rows[anchors] - first - rng.integers(window, size=count)
        speed = float(recipe.slow_motion) ** -rng.random(count)
        fresh = [first, length, around.clip(0, np.maximum(length - window, 0)), speed]
        first, length, place, speed = streams = np.where(continues, streams, fresh)

        there_and_back = 2 * length[:, None]
        steps = (place[:, None] + speed[:, None] * np.arange(window)) % there_and_back
        steps = np.minimum(steps, there_and_back - 1 - steps).clip(0, length[:, None] - 1)
        yield first[:, None] + steps, continues
        place += speed * window
        continues = rng.random(count) >= restart


def window_batches(
    features: Features,
    labels: np.ndarray,
    windows: Iterator[tuple[np.ndarray, np.ndarray]],
    identities: np.ndarray,
    jitter: float,
    rng: np.random.Generator,
) -> Iterator[Batch]:
    """The features of `windows`. Each stream keeps one random view and one made-up identity.

    An identity is a random mix of the (S, M, F) `identities`, added to every frame. `jitter` adds
    to each frame some of the encoder's own error: the gap between the views of a random face.
    """
    views, mixes = np.zeros(1, int), np.zeros((1, len(identities)), np.float32)
    strengths = np.zeros(1, np.float32)
    for rows, continues in windows:
        count = len(rows)
        views = np.where(continues, views, rng.integers(features.views, size=count))
        drawn = rng.standard_normal((count, len(identities)), np.float32)
        mixes = np.where(continues[:, None], mixes, drawn)
        inputs = _interpolate(partial(features.read, views=views[:, None]), rows)
        if len(identities):
            inputs += np.tensordot(mixes, identities, 1)[:, None]
        if jitter:
            strengths = np.where(continues, strengths, jitter * rng.random(count, np.float32))
            others = rng.integers(len(labels), size=rows.shape)
            errors = features.read(others, features.views - 1) - features.read(others)
            inputs += strengths[:, None, None, None] * errors
        yield Batch(inputs, _interpolate(labels.__getitem__, rows), continues)


def _interpolate(read: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    values = read(rows.astype(int))
    if (shares := (rows % 1).astype(np.float32)).any():
        values += np.einsum("st,st...->st...", shares, read(np.ceil(rows).astype(int)) - values)
    return values
