"""DINOv2-small (Oquab et al., arXiv 2304.07193), cut short and frozen, for use as a teacher.

Since nothing is trained, every constant factor is folded into a neighbouring dense layer: the
layer norms' scale and offset, LayerScale, and attention's 1 / sqrt(64).
"""

from collections.abc import Iterator

import cv2
import keras
import numpy as np
from keras import layers, ops

from dpg_tf.errors import InputError
from dpg_tf.layers.graph_conv import Tensor
from dpg_tf.models import imagenet
from dpg_tf.models.hub import Checkpoint, Pretrained, read_tensors

CHECKPOINT = Checkpoint("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
PATCH, WIDTH, HEADS, BLOCKS = 14, 384, 6, 12
_TRAINED_GRID = 37  # patches along a side of the pictures that it was trained on
_EPSILON = 1e-6

Tensors = dict[str, np.ndarray]


def build(shape: tuple[int, int, int], blocks: int, weights: Pretrained) -> keras.Model:
    """RGB (N, *shape), valued 0-255 -> float32 patch tokens (N, rows, columns, 384).

    The tokens are those after the first `blocks` blocks, passed through the final layer norm.
    """
    if min(shape[:2]) < PATCH or shape[0] % PATCH or shape[1] % PATCH:
        raise InputError(f"Height and width must be multiples of {PATCH}. Received {shape}.")
    if not 1 <= blocks <= BLOCKS:
        raise InputError(f"`blocks` must be from 1 to {BLOCKS}. Received {blocks}.")
    grid = shape[0] // PATCH, shape[1] // PATCH
    pictures = keras.Input(shape, name="pictures")
    x = _Embedding(name="embedding")(imagenet.rescaling()(pictures))
    for index in range(blocks):
        x = _TransformerBlock(name=f"block_{index}")(x)
    x = layers.LayerNormalization(epsilon=_EPSILON, dtype="float32", name="norm")(x[:, 1:])
    model = keras.Model(pictures, ops.reshape(x, (-1, *grid, WIDTH)), name="dinov2")
    if weights is not False:
        path = CHECKPOINT.path(weights)
        tensors = read_tensors(path)
        try:
            model.set_weights(list(_folded(tensors, grid, blocks)))
        except (KeyError, ValueError) as error:
            raise InputError(f"{path}: these are not DINOv2-small's weights: {error}") from None
    model.trainable = False
    return model


class _Embedding(keras.Layer):
    """Pictures -> the class token and a token for each patch, with their positions added."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.grid = shape[1] // PATCH, shape[2] // PATCH
        self.kernel = self.add_weight((PATCH * PATCH * 3, WIDTH))
        self.offsets = self.add_weight((1 + self.grid[0] * self.grid[1], WIDTH))

    def call(self, pictures: Tensor) -> Tensor:
        rows, columns = self.grid
        x = ops.swapaxes(ops.reshape(pictures, (-1, rows, PATCH, columns, PATCH * 3)), 2, 3)
        x = ops.matmul(ops.reshape(x, (-1, PATCH * PATCH * 3)), self.kernel)
        x = ops.pad(ops.reshape(x, (-1, rows * columns, WIDTH)), ((0, 0), (1, 0), (0, 0)))
        return x + self.offsets


class _TransformerBlock(keras.Layer):
    """Self-attention, then a two-layer perceptron, each added to its input."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.qkv, self.projection = layers.Dense(3 * WIDTH), layers.Dense(WIDTH)
        self.expand, self.reduce = layers.Dense(4 * WIDTH, "gelu"), layers.Dense(WIDTH)
        for layer in (self.qkv, self.projection, self.expand):
            layer.build((None, WIDTH))
        self.reduce.build((None, 4 * WIDTH))

    def call(self, tokens: Tensor) -> Tensor:
        count = tokens.shape[1]
        x = ops.reshape(tokens, (-1, WIDTH))  # one large product is quicker than a batch of them
        qkv = ops.reshape(self.qkv(self._standardise(x)), (-1, count, 3, HEADS, WIDTH // HEADS))
        query, key, value = ops.unstack(ops.transpose(qkv, (2, 0, 3, 1, 4)))
        attention = ops.softmax(ops.matmul(query, ops.swapaxes(key, 2, 3)))
        mixed = ops.swapaxes(ops.matmul(attention, value), 1, 2)
        x += self.projection(ops.reshape(mixed, (-1, WIDTH)))
        x += self.reduce(self.expand(self._standardise(x)))
        return ops.reshape(x, (-1, count, WIDTH))

    def _standardise(self, x: Tensor) -> Tensor:
        x = ops.cast(x, "float32")
        x -= ops.mean(x, axis=-1, keepdims=True)
        return x * ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + _EPSILON)


def _folded(tensors: Tensors, grid: tuple[int, int], blocks: int) -> Iterator[np.ndarray]:
    """The model's weights in order, from those of Hugging Face's `Dinov2Model`."""
    kernel, bias = _pair(tensors, "embeddings.patch_embeddings.projection")
    first, patches = np.split(tensors["embeddings.position_embeddings"][0], [1])
    yield kernel.transpose(2, 3, 1, 0).reshape(-1, WIDTH)
    yield np.vstack([tensors["embeddings.cls_token"][0] + first, _resized(patches, grid) + bias])
    for index in range(blocks):
        block = f"encoder.layer.{index}"
        parts = [
            _after_norm(tensors, f"{block}.norm1", f"{block}.attention.attention.{part}")
            for part in ("query", "key", "value")
        ]
        for query, key, value in zip(*parts, strict=True):
            yield np.concatenate([query / np.sqrt(WIDTH // HEADS), key, value], axis=-1)
        yield from _scaled(tensors, f"{block}.attention.output.dense", f"{block}.layer_scale1")
        yield from _after_norm(tensors, f"{block}.norm2", f"{block}.mlp.fc1")
        yield from _scaled(tensors, f"{block}.mlp.fc2", f"{block}.layer_scale2")
    yield from _pair(tensors, "layernorm")


def _pair(tensors: Tensors, name: str) -> tuple[np.ndarray, np.ndarray]:
    return tensors[f"{name}.weight"], tensors[f"{name}.bias"]


def _after_norm(tensors: Tensors, norm: str, dense: str) -> tuple[np.ndarray, np.ndarray]:
    (scale, offset), (weight, bias) = _pair(tensors, norm), _pair(tensors, dense)
    return (weight * scale).T, weight @ offset + bias


def _scaled(tensors: Tensors, dense: str, layer_scale: str) -> tuple[np.ndarray, np.ndarray]:
    (weight, bias), scale = _pair(tensors, dense), tensors[f"{layer_scale}.lambda1"]
    return weight.T * scale, bias * scale


def _resized(positions: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """OpenCV's bicubic kernel is PyTorch's; Keras's is another."""
    planes = positions.T.reshape(WIDTH, _TRAINED_GRID, _TRAINED_GRID)
    resized = [cv2.resize(plane, grid[::-1], interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.reshape(resized, (WIDTH, -1)).T
