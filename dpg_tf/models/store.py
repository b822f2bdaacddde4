"""A Keras network to a model folder, and back. docs/model-folder.md describes the format."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np

from dpg_tf import __version__
from dpg_tf.errors import DpgError, InputError
from dpg_tf.models.dpg import advance
from dpg_tf.models.folder import check_destination, writing_model
from dpg_tf.models.info import (
    HEAD_FILE,
    INFO_FILE,
    WEIGHTS_FILE,
    ModelInfo,
    model_folder,
    read_info,
    verified,
)
from dpg_tf.models.network import Network, backbones, build_network


def require_tensorflow(purpose: str) -> None:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise DpgError(f"{purpose} needs KERAS_BACKEND=tensorflow, not {backend}.")


def save_model(
    folder: str | Path, network: Network, info: ModelInfo, overwrite: bool = False
) -> None:
    """Write the folder whole or not at all. Call it outside any distribution scope.

    `overwrite` replaces a model, and keeps whatever else is in its folder.
    """
    require_tensorflow("Saving a model")
    import tensorflow as tf

    check_destination(folder, overwrite)
    network = _plain_copy(network, info)
    versions = {"dpg_tf": __version__, "keras": keras.__version__, "tensorflow": tf.__version__}
    info = dataclasses.replace(info, versions={**info.versions, **versions})
    encoders = [network.encoder]
    if info.architecture.per_au:
        margins = keras.layers.Cropping2D((0, info.architecture.margin), dtype="float32")
        encoders = [
            lambda crops, part=part: part(margins(crops)) for part in backbones(network.encoder)
        ]
    with writing_model(folder, info, overwrite) as draft:
        network.save_weights(draft / WEIGHTS_FILE)
        for name, encoder in zip(info.encoder_files, encoders, strict=True):
            write_litert(draft / name, encoder, info.architecture.input_shape)
        write_litert(
            draft / HEAD_FILE,
            lambda features, state: advance(network.head, features, state),
            (1, *info.feature_shape),
            (info.state_size,),
        )


def load_model(folder: str | Path | None = None) -> tuple[Network, ModelInfo]:
    """The float32 Keras network of a model folder; None means the default model."""
    folder = model_folder(folder)
    info = read_info(folder)
    weights = verified(folder, WEIGHTS_FILE)
    network = _float32_network(info)
    try:
        network.load_weights(weights)
    except ValueError:
        raise InputError(f"{weights}: does not fit the architecture in {INFO_FILE}.") from None
    return network, info


def _float32_network(info: ModelInfo) -> Network:
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        return build_network(info)
    finally:
        keras.config.set_dtype_policy(policy)


def _plain_copy(network: Network, info: ModelInfo) -> Network:
    """What `load_model` will build: no optimizer, mixed precision or replicas."""
    copy = _float32_network(info)
    weights = network.encoder.get_weights() + network.head.get_weights()
    if not all(np.isfinite(weight).all() for weight in weights):
        raise DpgError("The network's weights are not all finite: training diverged.")
    copy.set_weights(weights)
    return copy


def write_litert(path: Path, function: Callable[..., Any], *shapes: tuple[int, ...]) -> None:
    """Convert `function` for a batch of one, with its weights as constants."""
    import tensorflow as tf

    specs = [tf.TensorSpec((1, *shape)) for shape in shapes]
    traced = tf.function(lambda *inputs: function(*inputs), autograph=False)
    graph = traced.get_concrete_function(*specs)
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([graph], traced).convert())
