"""timm's ImageNet weights, and the input scaling and batch norm that they were trained with."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.models.hub import read_tensors

_MEAN = np.array([0.485, 0.456, 0.406])
_STD = np.array([0.229, 0.224, 0.225])
_TORCH_NAMES = {
    "kernel": "weight",
    "bias": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def rescaling() -> keras.Layer:
    """RGB from 0-255 to ImageNet's standard scores."""
    scale, offset = 1 / (255 * _STD), -_MEAN / _STD
    return keras.layers.Rescaling(scale.tolist(), offset.tolist(), dtype="float32", name="scale")


def batch_norm(name: str) -> keras.Layer:
    return keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=name)


def load_weights(model: keras.Model, path: Path, timm_name: Callable[[str], str]) -> None:
    """Set every weight of `model` from a timm file; `timm_name` translates layer names."""
    tensors = read_tensors(path)
    for layer in model.layers:
        depthwise = isinstance(layer, keras.layers.DepthwiseConv2D)
        for weight in layer.weights:
            name = f"{timm_name(layer.name)}.{_TORCH_NAMES[weight.name]}"
            value = tensors.get(name, np.empty(0))
            if value.ndim == 4:
                value = value.transpose((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))
            if value.shape != tuple(weight.shape):
                raise InputError(
                    f"{path}: these are not timm's {model.name} weights: "
                    f"{name} is missing or has another shape."
                )
            weight.assign(value)
