"""Distortions that keep a network from relying on how rendered faces look."""

import math

import keras
from keras import ops

from dpg_tf.layers.graph_conv import Tensor


class Distort(keras.Layer):
    """Crops with a border, valued 0-255 -> size x size crops, each moved and recoloured anew."""

    def __init__(self, size: int, seed: int) -> None:
        super().__init__(dtype="float32")
        self.size = size
        self.seeds = keras.random.SeedGenerator(seed)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], self.size, self.size, 3

    def call(self, crops: Tensor) -> Tensor:
        images = self._move(ops.cast(crops, "float32")) / 255
        return 255 * ops.clip(self._recolour(self._retexture(images)), 0, 1)

    def _normal(self, images: Tensor, deviation: float, *shape: int) -> Tensor:
        """Noise for each image, with axes of length 1 after `shape`."""
        shape = (ops.shape(images)[0], *shape, *[1] * (3 - len(shape)))
        return keras.random.normal(shape, stddev=deviation, seed=self.seeds)

    def _field(self, images: Tensor, deviation: float, cells: int, channels: int = 1) -> Tensor:
        """Smooth noise over each image, of a strength that differs between images."""
        grains = self._normal(images, deviation, cells, cells, channels) * self._normal(images, 1)
        return ops.image.resize(grains, (self.size, self.size))

    def _move(self, images: Tensor) -> Tensor:
        """Mirror, turn, stretch and shift about the centre."""

        def draw(deviation: float) -> Tensor:
            return self._normal(images, deviation)[:, 0, 0, 0]

        zoom, aspect, turn = ops.exp(draw(0.04)), ops.exp(draw(0.025)), draw(math.radians(2.5))
        wide, tall = zoom * aspect * ops.sign(draw(1)), zoom / aspect
        a, b, c, d = wide, -tall * turn, wide * turn, tall
        inside, outside = (self.size - 1) / 2, (images.shape[1] - 1) / 2
        x, y = (outside + draw(1.5) - inside * row for row in (a + b, c + d))
        transform = ops.stack([a, b, x, c, d, y, 0 * a, 0 * a], axis=1)
        moved = ops.image.affine_transform(images, transform, fill_mode="nearest")
        return moved[:, : self.size, : self.size]

    def _retexture(self, images: Tensor) -> Tensor:
        for shrink, mean, deviation in ((2, 0.3, 0.45), (7, 0.05, 0.2)):
            small = ops.image.resize(images, (self.size // shrink,) * 2, antialias=True)
            detail = images - ops.image.resize(small, (self.size, self.size))
            images += detail * (mean + self._normal(images, deviation))
        fields = ((0.2, 3), (0.07, 8), (0.04, 20), (0.03, 56), (0.04, 6, 3))
        blotches = sum(self._field(images, *field) for field in fields)
        return images * ops.exp(blotches)

    def _recolour(self, images: Tensor) -> Tensor:
        def factor(deviation: float, *shape: int) -> Tensor:
            return ops.exp(self._normal(images, deviation, *shape))

        grey = ops.mean(images, axis=-1, keepdims=True)
        images = ops.maximum(grey + (images - grey) * factor(0.3), 1e-3) * factor(0.05, 1, 1, 3)
        middle = ops.mean(images, axis=(1, 2, 3), keepdims=True)
        images = middle * (images / middle) ** factor(0.18) * factor(0.12)
        haze = ops.relu(self._normal(images, 0.18))
        return images + haze * (middle - images)
