"""timm's MobileNetV3-Large, cut short. Layers carry timm's names, with "-" for "."."""

from pathlib import Path
from typing import NamedTuple

import keras
from keras import layers

from dpg_tf.errors import InputError
from dpg_tf.layers.graph_conv import Tensor
from dpg_tf.models import imagenet


class Block(NamedTuple):
    name: str
    kernel: int
    stride: int
    expanded: int
    squeezed: int  # 0 for no squeeze-and-excitation
    channels: int
    activation: str


# The inverted residual blocks, which follow the stem and one depthwise-separable block.
BLOCKS = (
    Block("blocks-1-0", 3, 2, 64, 0, 24, "relu"),
    Block("blocks-1-1", 3, 1, 72, 0, 24, "relu"),
    Block("blocks-2-0", 5, 2, 72, 24, 40, "relu"),
    Block("blocks-2-1", 5, 1, 120, 32, 40, "relu"),
    Block("blocks-2-2", 5, 1, 120, 32, 40, "relu"),
    Block("blocks-3-0", 3, 2, 240, 0, 80, "hard_silu"),
    Block("blocks-3-1", 3, 1, 200, 0, 80, "hard_silu"),
    Block("blocks-3-2", 3, 1, 184, 0, 80, "hard_silu"),
    Block("blocks-3-3", 3, 1, 184, 0, 80, "hard_silu"),
    Block("blocks-4-0", 3, 1, 480, 120, 112, "hard_silu"),
    Block("blocks-4-1", 3, 1, 672, 168, 112, "hard_silu"),
    Block("blocks-5-0", 5, 2, 672, 168, 160, "hard_silu"),
    Block("blocks-5-1", 5, 1, 960, 240, 160, "hard_silu"),
    Block("blocks-5-2", 5, 1, 960, 240, 160, "hard_silu"),
)


def build(shape: tuple[int, int, int], blocks: int, weights: Path | None) -> keras.Model:
    """RGB crops (N, *shape), valued 0-255 -> pooled features.

    The network ends after timm's first `blocks` blocks and the 1x1 expansion of the next one.
    """
    if not 1 <= blocks <= len(BLOCKS):
        raise InputError(f"`blocks` must be from 1 to {len(BLOCKS)}. Received {blocks}.")
    crops = keras.Input(shape, name="crops")
    x = layers.ZeroPadding2D(1)(imagenet.rescaling()(crops))
    x = layers.Conv2D(16, 3, 2, use_bias=False, name="conv_stem")(x)
    stem = _normalise(x, "bn1", "hard_silu")
    x = _normalise(_depthwise(stem, 3, 1, "blocks-0-0"), "blocks-0-0-bn1", "relu")
    x = stem + _normalise(_pointwise(x, 16, "blocks-0-0-conv_pw"), "blocks-0-0-bn2")
    for block in BLOCKS[: blocks - 1]:
        x = _inverted_residual(x, block)
    pooled = layers.GlobalAveragePooling2D()(_expand(x, BLOCKS[blocks - 1]))
    model = keras.Model(crops, pooled, name="mobilenet")
    if weights:
        imagenet.load_weights(model, weights, lambda name: name.replace("-", "."))
    return model


def _inverted_residual(inputs: Tensor, block: Block) -> Tensor:
    x = _depthwise(_expand(inputs, block), block.kernel, block.stride, block.name)
    x = _normalise(x, f"{block.name}-bn2", block.activation)
    if block.squeezed:
        x = _excite(x, block)
    x = _normalise(_pointwise(x, block.channels, f"{block.name}-conv_pwl"), f"{block.name}-bn3")
    return inputs + x if x.shape == inputs.shape else x


def _expand(x: Tensor, block: Block) -> Tensor:
    x = _pointwise(x, block.expanded, f"{block.name}-conv_pw")
    return _normalise(x, f"{block.name}-bn1", block.activation)


def _excite(x: Tensor, block: Block) -> Tensor:
    name = f"{block.name}-se-conv"
    gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
    gate = layers.Conv2D(block.squeezed, 1, activation="relu", name=f"{name}_reduce")(gate)
    return x * layers.Conv2D(x.shape[-1], 1, activation="hard_sigmoid", name=f"{name}_expand")(gate)


def _depthwise(x: Tensor, kernel: int, stride: int, block: str) -> Tensor:
    if stride > 1:  # "same" would pad one side only
        x = layers.ZeroPadding2D(kernel // 2)(x)
    padding = "valid" if stride > 1 else "same"
    name = f"{block}-conv_dw"
    return layers.DepthwiseConv2D(kernel, stride, padding, use_bias=False, name=name)(x)


def _pointwise(x: Tensor, channels: int, name: str) -> Tensor:
    return layers.Conv2D(channels, 1, use_bias=False, name=name)(x)


def _normalise(x: Tensor, name: str, activation: str | None = None) -> Tensor:
    x = imagenet.batch_norm(name)(x)
    return layers.Activation(activation)(x) if activation else x
