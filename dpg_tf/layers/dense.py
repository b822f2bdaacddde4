"""Linear layers in which every AU has its own weights."""

from typing import Any

import keras
from keras import ops

from dpg_tf.layers.cell import per_au
from dpg_tf.layers.graph_conv import Shape, Tensor


@keras.saving.register_keras_serializable("dpg_tf")
class FeatureHeads(keras.layers.Layer):
    """A dense layer per AU on one shared vector: (batch, width) -> (batch, M, feature_dim)."""

    def __init__(self, n_aus: int, feature_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n_aus, self.feature_dim = n_aus, feature_dim

    def build(self, input_shape: Shape) -> None:
        shape = (self.n_aus, input_shape[-1], self.feature_dim)
        self.kernel = self.add_weight(shape, per_au("glorot_uniform"), name="kernel")
        self.bias = self.add_weight((self.n_aus, self.feature_dim), "zeros", name="bias")

    def call(self, inputs: Tensor) -> Tensor:
        kernel = ops.reshape(ops.transpose(self.kernel, (1, 0, 2)), (inputs.shape[-1], -1))
        features = ops.reshape(ops.matmul(inputs, kernel), (-1, self.n_aus, self.feature_dim))
        return features + self.bias

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.n_aus, self.feature_dim)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "n_aus": self.n_aus, "feature_dim": self.feature_dim}


@keras.saving.register_keras_serializable("dpg_tf")
class Readout(keras.layers.Layer):
    """Each AU's intensity, linear in its own part of the input: (..., M * width) -> (..., M)."""

    def __init__(self, n_aus: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.n_aus = n_aus

    def build(self, input_shape: Shape) -> None:
        shape = (self.n_aus, input_shape[-1] // self.n_aus)
        self.kernel = self.add_weight(shape, "glorot_uniform", name="kernel")
        self.bias = self.add_weight((self.n_aus,), "zeros", name="bias")

    def call(self, inputs: Tensor) -> Tensor:
        by_au = ops.reshape(inputs, (*ops.shape(inputs)[:-1], *self.kernel.shape))
        return ops.sum(by_au * self.kernel, axis=-1) + self.bias

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.n_aus)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "n_aus": self.n_aus}
