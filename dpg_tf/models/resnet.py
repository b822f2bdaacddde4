"""`keras.applications.ResNet50`, turned into the v1.5 network that timm's weights belong to."""

import re
from pathlib import Path
from typing import Any

import keras

from dpg_tf.layers.graph_conv import Tensor
from dpg_tf.models import imagenet


def build(shape: tuple[int, int, int], weights: Path | None) -> keras.Model:
    """RGB crops (N, *shape), valued 0-255 -> 2,048 pooled features."""
    original = keras.applications.ResNet50(
        include_top=False, weights=None, input_shape=shape, pooling="avg"
    )
    port = keras.models.clone_model(original, clone_function=_clone, call_function=_call)
    model = keras.Model(port.inputs[0], port.outputs[0], name="resnet50")
    if weights:
        imagenet.load_weights(model, weights, _timm_name)
    return model


def _timm_name(name: str) -> str:
    """ "conv3_block1_2_bn" gives "layer2.0.bn2"."""
    match = re.fullmatch(r"conv(\d)_block(\d)_(\d)_(conv|bn)", name)
    if not match:
        return {"conv1_conv": "conv1", "conv1_bn": "bn1"}[name]
    stage, block, place, kind = match.groups()
    part = f"downsample.{int(kind == 'bn')}" if place == "0" else kind + place
    return f"layer{int(stage) - 1}.{int(block) - 1}.{part}"


def _strided(name: str) -> bool:
    """v1.5 halves the image in a stage's first 3x3 convolution, v1 in the 1x1 before it."""
    return bool(re.fullmatch(r"conv[345]_block1_2_conv", name))


def _clone(layer: keras.Layer) -> keras.Layer:
    if isinstance(layer, keras.layers.BatchNormalization):
        return imagenet.batch_norm(layer.name)
    config = layer.get_config()
    if isinstance(layer, keras.layers.Conv2D):
        config["use_bias"] = False
        if _strided(layer.name):
            config.update(strides=2, padding="valid")
        elif layer.name.endswith("block1_1_conv"):
            config["strides"] = 1
    return type(layer).from_config(config)


def _call(layer: keras.Layer, inputs: Tensor, **kwargs: Any) -> Tensor:
    if layer.name == "conv1_pad":
        inputs = imagenet.rescaling()(inputs)
    elif _strided(layer.name):  # "same" would pad one side only
        inputs = keras.layers.ZeroPadding2D(1, name=f"{layer.name}_pad")(inputs)
    return layer(inputs, **kwargs)
