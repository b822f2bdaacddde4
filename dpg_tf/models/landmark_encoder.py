"""Per-AU features from aligned 2-D landmarks."""

from typing import Any

import keras

from dpg_tf.layers.dense import FeatureHeads
from dpg_tf.layers.graph_conv import Shape, Tensor

_MOST_AXES = 128
_HINGES = 256


@keras.saving.register_keras_serializable("dpg_tf")
class Standardise(keras.layers.Layer):
    """(x - mean) / scale, with statistics that training sets and the weights file keeps."""

    def build(self, input_shape: Shape) -> None:
        self.mean = self.add_weight(input_shape[1:], "zeros", trainable=False, name="mean")
        self.scale = self.add_weight(input_shape[1:], "ones", trainable=False, name="scale")

    def call(self, inputs: Any) -> Tensor:
        return (inputs - self.mean) / self.scale


def build(points: int, n_aus: int, feature_dim: int) -> keras.Model:
    """Aligned landmarks (N, points, 2) -> features (N, n_aus, feature_dim).

    The features are linear in a basis of the shape's principal axes and of rectified units, so
    that training can solve for them in closed form.
    """
    landmarks = keras.Input((points, 2), name="landmarks")
    flat = keras.layers.Flatten()(Standardise(dtype="float32", name="standardise")(landmarks))
    axes = keras.layers.Dense(min(2 * points, _MOST_AXES), use_bias=False, name="axes")(flat)
    hinges = keras.layers.Dense(_HINGES, activation="relu", name="hinges")(flat)
    basis = keras.layers.Concatenate(name="basis")([axes, hinges])
    features = FeatureHeads(n_aus, feature_dim, name="heads")(basis)
    return keras.Model(landmarks, features, name="encoder")
