"""Random batches: single frames for the encoder, and streams of windows for the head.

All augmentation happens here, in NumPy, so that it does not depend on the number of devices.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from dpg_tf.training.features import Features
from dpg_tf.training.recipes import Recipe

_LONGEST_STREAM = 64  # windows, on average
# How faces differ at `identity` 1: standard deviations of build, and of skin and light.
_STRETCH, _GAIN, _TINT, _GAMMA = 0.04, 0.15, 0.06, 0.2


class Batch(NamedTuple):
    inputs: np.ndarray
    labels: np.ndarray
    continues: np.ndarray  # whether each item takes over the state of the batch before


def frame_batches(
    read: Callable[[np.ndarray], np.ndarray],
    labels: np.ndarray,
    rows: np.ndarray,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Iterator[Batch]:
    """Randomly cut and altered crops of `rows`; `read` gives crops with their border."""
    while True:
        chosen = rng.choice(rows, recipe.encoder_batch)
        crops = np.stack([_altered(crop, recipe, rng) for crop in read(chosen)])
        yield Batch(crops, labels[chosen], np.zeros(len(chosen), bool))


def _altered(crop: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    """A random `size` square of the crop, perhaps mirrored, as if of a slightly other person."""
    size, border, strength = recipe.size, recipe.border, recipe.identity
    warp = np.eye(2) + rng.normal(0, _STRETCH * strength, (2, 2))
    if recipe.mirror and rng.random() < 0.5:
        warp[:, 0] *= -1
    middle = np.full(2, (size - 1) / 2)
    shift = middle + rng.integers(0, 2 * border + 1, 2) - warp @ middle
    cut = cv2.warpAffine(
        crop,
        np.column_stack([warp, shift]),
        (size, size),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    gain, gamma, *tint = np.exp(rng.normal(0, [_GAIN, _GAMMA, _TINT, _TINT, _TINT]) * strength)
    tones = np.linspace(0, 1, 256)[:, None, None] ** gamma * gain * np.array(tint)
    return cv2.LUT(cut, np.rint(255 * tones.clip(0, 1)).astype(np.uint8))


def streams(
    sequences: np.ndarray, rows: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield (batch, window) rows, and whether each window continues the one before it.

    A stream starts with a window around one of `rows`. At an end of its sequence it turns back,
    so it never crosses a gap, and a short clip or a photo still teaches a long, steady state.
    Streams restart at rates from every window to rarely, so that cold starts are learnt too.
    """
    count, window = recipe.head_batch, recipe.window
    restart = np.geomspace(1, 1 / _LONGEST_STREAM if recipe.carry_state else 1, count)
    first = length = place = np.zeros(count, int)
    continues = np.zeros(count, bool)
    while True:
        anchors = rng.choice(rows, count)
        starts, ends = (sequences.searchsorted(sequences[anchors], s) for s in ("left", "right"))
        latest = np.maximum(ends - starts - window, 0)
        around = (anchors - starts - rng.integers(window, size=count)).clip(0, latest)
        first = np.where(continues, first, starts)
        length = np.where(continues, length, ends - starts)
        place = np.where(continues, place + window, around)

        there_and_back = 2 * length[:, None]
        steps = (place[:, None] + np.arange(window)) % there_and_back
        yield first[:, None] + np.minimum(steps, there_and_back - 1 - steps), continues
        continues = rng.random(count) >= restart


def window_batches(
    features: Features,
    labels: np.ndarray,
    windows: Iterator[tuple[np.ndarray, np.ndarray]],
    identities: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[Batch]:
    """The features of `windows`. Each stream keeps one random view and one made-up identity.

    An identity is a random mix of the (S, M, F) `identities`, added to every frame.
    """
    views, mixes = np.zeros(1, int), np.zeros((1, len(identities)), np.float32)
    for rows, continues in windows:
        count = len(rows)
        views = np.where(continues, views, rng.integers(features.views, size=count))
        drawn = rng.standard_normal((count, len(identities)), np.float32)
        mixes = np.where(continues[:, None], mixes, drawn)
        inputs = features.read(rows, views[:, None])
        if len(identities):
            inputs += np.tensordot(mixes, identities, 1)[:, None]
        yield Batch(inputs, labels[rows], continues)
