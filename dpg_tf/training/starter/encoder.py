"""The first stage: the encoder learns single photos, through a linear readout."""

from collections.abc import Iterator
from itertools import takewhile

import keras
import numpy as np
from keras import ops

from dpg_tf.models.network import backbones
from dpg_tf.simulate.corpus import Corpus
from dpg_tf.training.batches import Batch
from dpg_tf.training.loop import Task
from dpg_tf.training.losses import IntensityLoss, Tensor, Total
from dpg_tf.training.pixels import with_readout
from dpg_tf.training.starter.distort import Distort

BORDER = 8  # pixels around each crop, for `Distort` to move in

_BATCH, _RATE = 32, 1.5e-3
_FIRST_TRAINED = "blocks-2-0"  # the layers before it keep what they learnt from real pictures


def frame_loss(levels: Tensor, predicted: Tensor, total: Total) -> Tensor:
    """Eq. 10, and again on a scale that ends early: a trace must stand out from a resting face."""
    traces = IntensityLoss()(ops.tanh(levels), ops.tanh(predicted), total)
    return IntensityLoss(concordance=0.4)(levels, predicted, total) + 2 * traces


def encoder_task(encoder: keras.Model, photos: Corpus, steps: int, seed: int) -> Task:
    [backbone] = backbones(encoder)
    for layer in takewhile(
        lambda layer: not layer.name.startswith(_FIRST_TRAINED), backbone.layers
    ):
        layer.trainable = False
    distort = Distort(encoder.input_shape[1], seed)
    _, model = with_readout(encoder)
    found = np.argwhere(photos.found)

    def batches(rng: np.random.Generator) -> Iterator[Batch]:
        while True:
            chosen = tuple(rng.choice(found, _BATCH).T)
            yield Batch(photos.crops[chosen], photos.levels[chosen], np.zeros(_BATCH, bool))

    def forward(crops: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return model(distort(crops), training=True), state

    return Task("Encoder", model, forward, batches, frame_loss, None, steps, _RATE)
