"""Per-AU features from aligned 2-D landmarks."""

from typing import Any

import keras

from dpg_tf.layers.dense import FeatureHeads
from dpg_tf.layers.graph_conv import Shape, Tensor


@keras.saving.register_keras_serializable("dpg_tf")
class Standardise(keras.layers.Layer):
    """(x - mean) / scale, with statistics that training sets and the weights file keeps."""

    def build(self, input_shape: Shape) -> None:
        self.mean = self.add_weight(input_shape[1:], "zeros", trainable=False, name="mean")
        self.scale = self.add_weight(input_shape[1:], "ones", trainable=False, name="scale")

    def call(self, inputs: Any) -> Tensor:
        return (inputs - self.mean) / self.scale


def build(points: int, n_aus: int, feature_dim: int) -> keras.Model:
    """Aligned landmarks (N, points, 2) -> features (N, n_aus, feature_dim)."""
    landmarks = keras.Input((points, 2), name="landmarks")
    standard = Standardise(dtype="float32", name="standardise")(landmarks)
    features = FeatureHeads(n_aus, feature_dim, name="heads")(keras.layers.Flatten()(standard))
    return keras.Model(landmarks, features, name="encoder")
