"""What every runner does, wherever its network is: in LiteRT, in Keras or on a server."""

from abc import ABC, abstractmethod

import numpy as np

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.errors import InputError
from dpg_tf.models.info import ModelInfo


class Runner(ABC):
    """Turns one face's frames into intensities, a chunk at a time. Use it from one thread.

    The caller keeps the state, so one runner serves any number of faces, and the result does
    not depend on how a sequence is cut into chunks.
    """

    info: ModelInfo

    def initial_state(self) -> np.ndarray:
        return np.zeros(self.info.state_size, "float32")

    def run(
        self, inputs: np.ndarray, state: np.ndarray, neutral: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Intensities (T, M) of the next T frames, and the state after them.

        `inputs` are as for `encode`, and `neutral` comes from `calibrate`.
        """
        features = self.encode(inputs)
        return self.advance(features if neutral is None else features - neutral, state)

    def calibrate(self, inputs: np.ndarray) -> np.ndarray:
        """How a person's neutral frames differ from neutral training faces, in feature space."""
        if self.info.neutral_features is None or not len(inputs):
            raise InputError(
                "Calibration needs a neutral frame, and a model that was trained with neutral "
                "frames among its data."
            )
        return self.encode(inputs).mean(axis=0) - self.info.neutral_features

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        """Aligned RGB crops (N, S, S, 3) or aligned landmarks (N, P, 2) -> features (N, M, F)."""
        self._check(inputs)
        if not len(inputs):
            return np.empty((0, *self.info.feature_shape), "float32")
        return self._encode(np.asarray(inputs))

    def advance(self, features: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features (T, M, F) -> intensities (T, M) from 0 to 5, and the state after them."""
        if not len(features):
            return np.empty((0, len(self.info.aus)), "float32"), state
        intensities, state = self._advance(np.asarray(features, "float32"), state)
        return intensities.clip(0, MAX_LEVEL), state

    def _check(self, inputs: np.ndarray) -> None:
        expected = self.info.architecture.input_shape
        if len(inputs) and (received := np.shape(inputs)[1:]) != expected:
            raise InputError(f"The model takes frames of shape {expected}. Received {received}.")

    @abstractmethod
    def _encode(self, inputs: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _advance(self, features: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, ...]: ...
