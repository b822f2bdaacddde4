"""Small models with seeded random weights."""

import keras
import numpy as np

from dpg_tf.models.encoders import Architecture, encoder_for
from dpg_tf.models.info import ModelInfo
from dpg_tf.models.network import build_network
from dpg_tf.models.store import save_model

AUS = ("AU04", "AU06", "AU12")
PIXELS = Architecture("mobilenet", 32, feature_dim=6, units=5, blocks=2)
PER_AU = Architecture("mobilenet", 32, per_au=True, feature_dim=64, units=5, blocks=1, margin=2)
NARROW = Architecture("mobilenet", 32, feature_dim=6, units=5, blocks=2, margin=4)
LANDMARKS = Architecture("landmarks", 7, feature_dim=6, units=5)


def tiny_network(architecture=PIXELS, aus=AUS, seed=0, **fields):
    """A network and its ModelInfo. Outputs lie around 2.5 and depend on inputs and state."""
    rng = np.random.default_rng(seed)
    chain = np.eye(len(aus), k=1, dtype=int)
    graphs = [chain + chain.T, np.zeros_like(chain)]
    fields.setdefault("neutral_features", rng.normal(0, 0.1, (len(aus), architecture.feature_dim)))
    if not encoder_for(architecture).reads_pixels:
        shape = rng.normal(size=(architecture.size, 2))
        fields.setdefault("mean_shape", shape - shape.mean(axis=0))
    info = ModelInfo(aus, architecture, graphs, [0.75, 0.25], seed=seed, **fields)
    network = build_network(info)
    for weight in network.weights:
        if weight.name.endswith("kernel"):
            fan_in = weight.shape[-2] if weight.ndim == 3 else np.prod(weight.shape[:-1])
            weight.assign(rng.normal(0, 1.3 / np.sqrt(fan_in), weight.shape))
        elif weight.name in ("beta", "peepholes"):
            weight.assign(rng.normal(0, 0.3, weight.shape))
    network.head.get_layer("readout").bias.assign(np.full(len(aus), 2.5))
    return network, info


def tiny_model(folder, architecture=PIXELS, aus=AUS, seed=0, **fields):
    """Write a model folder and return its path; `fields` go to ModelInfo."""
    save_model(folder, *tiny_network(architecture, aus, seed, **fields))
    return folder


def random_frames(info, *leading, seed=0):
    """Inputs for a model. Crops are blocks of colour: noise would pool to the same features."""
    rng = np.random.default_rng(seed)
    size = info.architecture.size
    if not info.encoder.reads_pixels:
        return (info.mean_shape + rng.normal(0, 0.3, (*leading, size, 2))).astype("float32")
    colours = rng.integers(0, 256, (*leading, 2, 2, 3), dtype="uint8")
    return colours.repeat(size // 2, axis=-2).repeat(size // 2, axis=-3)


def keras_intensities(network, frames):
    """What every export must give for (batch, time, ...) frames."""
    return keras.ops.convert_to_numpy(network(frames)).clip(0, 5)
