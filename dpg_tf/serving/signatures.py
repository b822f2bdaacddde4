"""The SavedModel's signatures. docs/serving.md lists their inputs and outputs.

Every input and output has the batch as its first dimension, as the row format and server-side
batching require. Batching pads short clips at their end, and `lengths` keeps that out of the state.
A frame that cannot be used has NaN for its features and intensities, and leaves the state alone.
"""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.models.dpg import advance
from dpg_tf.models.info import ModelInfo
from dpg_tf.models.network import Network
from dpg_tf.serving.inputs import align_landmarks, decode_images

Outputs = dict[str, tf.Tensor]
Signature = tuple[Callable[..., Outputs], list[tf.TensorSpec]]


def signatures(network: Network, info: ModelInfo) -> dict[str, Signature]:
    """Each signature's function and inputs, by name."""
    encoder = info.encoder
    name = "crops" if encoder.reads_pixels else "landmarks"
    frames = tf.TensorSpec((None, None, *encoder.input_shape), encoder.input_dtype, name)
    images = tf.TensorSpec((None, None), "string", "images")
    features = tf.TensorSpec((None, None, *info.feature_shape), name="features")
    memory = [
        tf.TensorSpec((None, info.state_size), name="state"),
        tf.TensorSpec((None,), "int32", "lengths"),
    ]
    encode = tf.function(network.encode, [frames], autograph=False)  # traced once for all

    def encode_usable(inputs: tf.Tensor, usable: tf.Tensor) -> tf.Tensor:
        return tf.where(usable[..., None, None], encode(inputs), math.nan)

    def encode_images(files: tf.Tensor) -> tf.Tensor:
        return encode_usable(*decode_images(files, info.architecture.size))

    def encode_frames(clips: tf.Tensor) -> tf.Tensor:
        if encoder.reads_pixels:
            return encode(clips)
        return encode_usable(*align_landmarks(clips, np.asarray(info.mean_shape)))

    def resume(features: tf.Tensor, state: tf.Tensor, lengths: tf.Tensor) -> Outputs:
        usable = tf.reduce_all(tf.math.is_finite(features), axis=(2, 3))
        mask = usable & tf.sequence_mask(lengths, tf.shape(features)[1])
        intensities, state = advance(network.head, features, state, mask)
        intensities = tf.clip_by_value(intensities, 0, MAX_LEVEL)
        return {"intensities": tf.where(usable[..., None], intensities, math.nan), "state": state}

    def whole(features: tf.Tensor) -> Outputs:
        batch, time = tf.unstack(tf.shape(features)[:2])
        outputs = resume(features, tf.zeros((batch, info.state_size)), tf.fill([batch], time))
        return {"intensities": outputs["intensities"]}

    common: dict[str, Signature] = {
        "serving_default": (lambda clips: whole(encode_frames(clips)), [frames]),
        "stream": (
            lambda clips, state, lengths: resume(encode_frames(clips), state, lengths),
            [frames, *memory],
        ),
        "stream_features": (resume, [features, *memory]),
        "metadata": (lambda ask: _metadata(ask, info), [tf.TensorSpec((None,), "int32", "ask")]),
    }
    if not encoder.reads_pixels:
        return {**common, "features": (lambda aligned: {"features": encode(aligned)}, [frames])}
    return {
        **common,
        "encoded": (lambda files: whole(encode_images(files)), [images]),
        "features": (lambda files: {"features": encode_images(files)}, [images]),
    }


def _metadata(ask: tf.Tensor, info: ModelInfo) -> Outputs:
    """Clients get what prediction needs, and nothing about the people the model was trained on."""
    public = dataclasses.replace(info, training_subjects=(), recipe={}, validation={})
    rows = tf.shape(ask)[0]
    return {"aus": tf.tile([info.aus], (rows, 1)), "info": tf.fill([rows], public.to_json())}
