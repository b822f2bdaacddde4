"""The whole model: an encoder of single frames, and the DPG head over time."""

import keras
from keras import ops

from dpg_tf.errors import InputError
from dpg_tf.layers.graph_conv import Tensor
from dpg_tf.models.dpg import build_dpg
from dpg_tf.models.encoders import Architecture, CropEncoder, encoder_for
from dpg_tf.models.hub import Pretrained
from dpg_tf.models.info import ModelInfo


def build_backbone(architecture: Architecture, pretrained: Pretrained) -> keras.Model:
    """RGB crops less their margins, valued 0-255 -> pooled features (N, width).

    `pretrained` is True for ImageNet weights from huggingface.co, the path of the same
    safetensors file, or False for random weights.
    """
    if not isinstance(encoder := encoder_for(architecture), CropEncoder):
        raise InputError(f"The {encoder.title} encoder has no backbone.")
    return encoder.backbone(pretrained)


def build_encoder(architecture: Architecture, n_aus: int, pretrained: Pretrained) -> keras.Model:
    """Crops (N, size, size, 3) or aligned landmarks (N, size, 2) -> features (N, M, F)."""
    return encoder_for(architecture).build(n_aus, pretrained)


def backbones(encoder: keras.Model) -> list[keras.Model]:
    """The encoder's one shared backbone, or its backbones in the order of the AUs."""
    nested = [layer for layer in encoder.layers if isinstance(layer, keras.Model)]
    return sorted(nested, key=lambda backbone: (len(backbone.name), backbone.name))


def batch_norms(model: keras.Model) -> list[keras.layers.BatchNormalization]:
    """For training, which sets `trainable` or `synchronized` on each."""
    own = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    nested = [layer for layer in model.layers if isinstance(layer, keras.Model)]
    return own + [norm for layer in nested for norm in batch_norms(layer)]


class Network(keras.Model):
    """Sequences of crops or landmarks (batch, time, ...) -> intensities (batch, time, M)."""

    def __init__(self, encoder: keras.Model, head: keras.Model) -> None:
        super().__init__(name="network", autocast=False)  # landmarks need all of float32
        self.encoder, self.head = encoder, head
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return self.head(self.encode(inputs, training), training=training)

    def encode(self, inputs: Tensor, training: bool = False) -> Tensor:
        """Features (batch, time, M, F).

        Time is folded into the batch: `TimeDistributed` miscounts dynamic steps in graph mode.
        """
        frames = ops.reshape(inputs, (-1, *self.encoder.input_shape[1:]))
        features = self.encoder(ops.cast(frames, "float32"), training=training)
        return ops.reshape(features, (*ops.shape(inputs)[:2], *features.shape[1:]))


def build_network(info: ModelInfo, pretrained: Pretrained = False) -> Network:
    """An untrained network of the shape that `info` describes."""
    shape = info.architecture
    head = build_dpg(info.adjacencies, info.probs, feature_dim=shape.feature_dim, units=shape.units)
    return Network(build_encoder(shape, len(info.aus), pretrained), head)
