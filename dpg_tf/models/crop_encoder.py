"""Per-AU features from square crops (N, S, S, 3), through backbones that see less the margins."""

import keras
from keras import ops

from dpg_tf.errors import InputError
from dpg_tf.layers.dense import FeatureHeads
from dpg_tf.layers.graph_conv import Tensor


def build_shared(backbone: keras.Model, margin: int, n_aus: int, feature_dim: int) -> keras.Model:
    """One backbone, with a feature head for each AU."""
    crops, faces = _inputs(backbone, margin)
    features = ops.silu(FeatureHeads(n_aus, feature_dim, name="heads")(backbone(faces)))
    return keras.Model(crops, features, name="encoder")


def build_per_au(backbones: list[keras.Model], margin: int, feature_dim: int) -> keras.Model:
    """A backbone for each AU, as in the paper."""
    if (width := backbones[0].output_shape[-1]) != feature_dim:
        raise InputError(
            f"With a backbone per AU, `feature_dim` must be the backbone's {width}. "
            f"Received {feature_dim}."
        )
    crops, faces = _inputs(backbones[0], margin)
    for index, backbone in enumerate(backbones):
        backbone.name += f"_{index}"
    features = ops.stack([backbone(faces) for backbone in backbones], axis=1)
    return keras.Model(crops, features, name="encoder")


def _inputs(backbone: keras.Model, margin: int) -> tuple[Tensor, Tensor]:
    size = backbone.input_shape[1]
    crops = keras.Input((size, size, 3), name="crops")
    return crops, keras.layers.Cropping2D((0, margin))(crops) if margin else crops
