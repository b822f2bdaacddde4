"""Prediction with a model folder: LiteRT on a CPU, with no TensorFlow; Keras on a GPU."""

import logging
import os
from pathlib import Path

import numpy as np

from dpg_tf.errors import DpgError, InputError
from dpg_tf.faces.lite import LiteModel
from dpg_tf.models.base_runner import Runner
from dpg_tf.models.info import HEAD_FILE, model_folder, read_info, verified
from dpg_tf.quiet import load_tensorflow

log = logging.getLogger(__name__)

DEVICES = ("auto", "cpu", "gpu")
_DEVICE_FILES = Path("/dev")


class LiteRunner(Runner):
    """A frame at a time, which keeps the activations in the CPU's cache."""

    def __init__(self, folder: str | Path | None = None, threads: int | None = None) -> None:
        folder = model_folder(folder)
        self.info = read_info(folder)
        if threads is None:  # on the small encoders, more threads mostly wait for each other
            threads = usable_cores() if self.info.encoder.large else 1
        self._encoders = [
            LiteModel(verified(folder, name), threads) for name in self.info.encoder_files
        ]
        self._head = LiteModel(verified(folder, HEAD_FILE), threads=1)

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


def _has_gpu_driver() -> bool:
    """A look that spares machines without a GPU the seconds that TensorFlow takes to load."""
    shown = any(_DEVICE_FILES.glob("nvidia[0-9]*")) or (_DEVICE_FILES / "dxg").exists()  # WSL
    return shown and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")


def _has_gpu() -> bool:
    load_tensorflow()
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))


def open_runner(
    folder: str | Path | None = None, threads: int | None = None, device: str = "auto"
) -> Runner:
    """A runner for a model folder; None means the default model.

    Args:
        threads: For the encoder on a CPU: by default all cores for ResNet50, otherwise one.
        device: "cpu", "gpu", or "auto", which gives a GPU to ResNet50 models alone.
    """
    if device not in DEVICES:
        raise InputError(f"`device` must be one of {DEVICES}. Received {device!r}.")
    encoder = read_info(folder).encoder
    if device == "gpu" and not _has_gpu():
        raise DpgError(
            "TensorFlow finds no GPU. Install its CUDA libraries with "
            "pip install 'tensorflow[and-cuda]', or use --device cpu."
        )
    if device == "auto" and encoder.large and _has_gpu_driver() and _has_gpu():
        log.info("%s runs on the GPU; --device cpu keeps it off.", encoder.title)
    elif device != "gpu":
        return LiteRunner(folder, threads)
    from dpg_tf.models.keras_runner import KerasRunner

    return KerasRunner(folder)
