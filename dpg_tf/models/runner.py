"""Prediction with a model folder: LiteRT on a CPU, with no TensorFlow; Keras on a GPU."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.errors import InputError
from dpg_tf.faces.lite import swallow_banner
from dpg_tf.models.info import HEAD_FILE, ModelInfo, model_folder, read_info, verified
from dpg_tf.quiet import load_tensorflow

_DEVICES = Path("/dev")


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


class _LiteFunction:
    """A LiteRT file that was converted for a batch of one, as a function of single items."""

    def __init__(self, path: Path, threads: int) -> None:
        swallow_banner()
        self._interpreter = Interpreter(path, num_threads=threads)
        self._interpreter.allocate_tensors()
        self._inputs = [tensor["index"] for tensor in self._interpreter.get_input_details()]
        self._outputs = [tensor["index"] for tensor in self._interpreter.get_output_details()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        for index, value in zip(self._inputs, inputs, strict=True):
            self._interpreter.tensor(index)()[0] = value
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


class LiteRunner(Runner):
    """A frame at a time, which keeps the activations in the CPU's cache."""

    def __init__(self, folder: str | Path | None = None, threads: int | None = None) -> None:
        folder = model_folder(folder)
        self.info = read_info(folder)
        if threads is None:  # on the small encoders, more threads mostly wait for each other
            threads = usable_cores() if self.info.architecture.encoder == "resnet50" else 1
        self._encoders = [
            _LiteFunction(verified(folder, name), threads) for name in self.info.encoder_files
        ]
        self._head = _LiteFunction(verified(folder, HEAD_FILE), threads=1)

    def _encode(self, inputs: np.ndarray) -> np.ndarray:
        features = [[encoder(frame)[0] for frame in inputs] for encoder in self._encoders]
        return np.stack(features, axis=1).reshape(-1, *self.info.feature_shape)

    def _advance(self, features: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, ...]:
        intensities = np.empty(features.shape[:2], "float32")
        for step, frame in enumerate(features):
            intensities[step : step + 1], state = self._head(frame, state)
        return intensities, state


def usable_cores() -> int:
    """A cluster's job may use only some of the machine's cores."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _has_gpu() -> bool:
    """Whether TensorFlow can use a GPU. It is asked only where a driver shows one."""
    shown = any(_DEVICES.glob("nvidia[0-9]*")) or (_DEVICES / "dxg").exists()  # the latter on WSL
    if not shown or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    load_tensorflow()
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))


def open_runner(folder: str | Path | None = None, threads: int | None = None) -> Runner:
    """The fastest runner for this machine; None means the default model.

    `threads` is for the encoder on a CPU: by default all cores for ResNet50, otherwise one.
    """
    if read_info(folder).architecture.encoder != "landmarks" and _has_gpu():
        from dpg_tf.models.keras_runner import KerasRunner

        return KerasRunner(folder)
    return LiteRunner(folder, threads)
