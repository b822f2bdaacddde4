"""Batched prediction with the Keras model, for a GPU."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from dpg_tf.models.base_runner import Runner
from dpg_tf.models.dpg import advance
from dpg_tf.models.store import load_model, require_tensorflow

_BATCH = 64


class KerasRunner(Runner):
    def __init__(self, folder: str | Path | None = None) -> None:
        require_tensorflow("Prediction on a GPU")
        # Without growth TensorFlow takes nearly all of every GPU's memory. It refuses the
        # setting where the caller has already started or divided the GPUs.
        with suppress(RuntimeError, ValueError):
            for gpu in tf.config.list_physical_devices("GPU"):
                tf.config.experimental.set_memory_growth(gpu, True)
        network, self.info = load_model(folder)
        frames = tf.TensorSpec((None, *self.info.architecture.input_shape))
        features = tf.TensorSpec((1, None, *self.info.feature_shape))
        state = tf.TensorSpec((1, self.info.state_size))
        self._encoder = tf.function(network.encoder, [frames], autograph=False)
        self._head = tf.function(partial(advance, network.head), [features, state], autograph=False)

    def _encode(self, inputs: np.ndarray) -> np.ndarray:
        batches = (inputs[start : start + _BATCH] for start in range(0, len(inputs), _BATCH))
        return np.concatenate([self._encoder(tf.cast(batch, "float32")) for batch in batches])

    def _advance(self, features: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(output.numpy()[0] for output in self._head(features[None], state[None]))
