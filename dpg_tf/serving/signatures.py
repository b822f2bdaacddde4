"""The SavedModel's signatures. docs/serving.md lists their inputs and outputs.

Every input and output has the batch as its first dimension, as the row format and server-side
batching require. Batching pads short clips at their end, and `lengths` keeps that out of the state.
"""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.models.dpg import advance
from dpg_tf.models.info import ModelInfo
from dpg_tf.models.network import Network

Outputs = dict[str, tf.Tensor]
Signature = tuple[Callable[..., Outputs], list[tf.TensorSpec]]


def signatures(network: Network, info: ModelInfo) -> dict[str, Signature]:
    """Each signature's function and inputs, by name."""
    shape = info.architecture
    pixels = shape.encoder != "landmarks"
    frames = tf.TensorSpec(
        (None, None, *shape.input_shape),
        info.encoder.input_dtype,
        "crops" if pixels else "landmarks",
    )
    images = tf.TensorSpec((None, None), "string", "images")
    features = tf.TensorSpec((None, None, *info.feature_shape), name="features")
    memory = [
        tf.TensorSpec((None, info.state_size), name="state"),
        tf.TensorSpec((None,), "int32", "lengths"),
    ]
    encode = tf.function(network.encode, [frames], autograph=False)  # traced once for all

    def resume(features: tf.Tensor, state: tf.Tensor, mask: tf.Tensor | None) -> Outputs:
        intensities, state = advance(network.head, features, state, mask)
        return {"intensities": tf.clip_by_value(intensities, 0, MAX_LEVEL), "state": state}

    def run(frames: tf.Tensor, state: tf.Tensor, mask: tf.Tensor | None) -> Outputs:
        if pixels:
            return resume(encode(frames), state, mask)
        aligned = _align(frames, info)
        found = tf.reduce_all(tf.math.is_finite(aligned), axis=(2, 3))
        outputs = resume(encode(aligned), state, found if mask is None else found & mask)
        intensities = tf.where(found[..., None], outputs["intensities"], float("nan"))
        return {**outputs, "intensities": intensities}

    def whole(frames: tf.Tensor) -> Outputs:
        start = tf.zeros((tf.shape(frames)[0], info.state_size))
        return {"intensities": run(frames, start, None)["intensities"]}

    def streaming(step: Callable[..., Outputs]) -> Callable[..., Outputs]:
        return lambda clips, state, lengths: step(
            clips, state, tf.sequence_mask(lengths, tf.shape(clips)[1])
        )

    common: dict[str, Signature] = {
        "serving_default": (whole, [frames]),
        "stream": (streaming(run), [frames, *memory]),
        "stream_features": (streaming(resume), [features, *memory]),
        "metadata": (lambda ask: _metadata(ask, info), [tf.TensorSpec((None,), "int32", "ask")]),
    }
    if not pixels:
        return {**common, "features": (lambda aligned: {"features": encode(aligned)}, [frames])}
    return {
        **common,
        "encoded": (lambda files: whole(_decode(files, shape.size)), [images]),
        "features": (lambda files: {"features": encode(_decode(files, shape.size))}, [images]),
    }


def _decode(images: tf.Tensor, size: int) -> tf.Tensor:
    """JPEG or PNG files (batch, time) -> crops (batch, time, size, size, 3)."""

    def decode_one(file: tf.Tensor) -> tf.Tensor:
        # This op reads PNG too; its default JPEG method is several grey levels off.
        image = tf.io.decode_jpeg(file, channels=3, dct_method="INTEGER_ACCURATE")
        height, width = tf.unstack(tf.shape(image)[:2])
        square = tf.Assert(height == width, ["Images must be square, aligned face crops."])
        with tf.control_dependencies([square]):
            return tf.cond(height == size, lambda: image, lambda: _resize(image, size))

    crop = tf.TensorSpec((size, size, 3), "uint8")
    crops = tf.map_fn(decode_one, tf.reshape(images, [-1]), fn_output_signature=crop)
    return tf.reshape(crops, (*tf.unstack(tf.shape(images)), size, size, 3))


def _resize(image: tf.Tensor, size: int) -> tf.Tensor:
    return tf.saturate_cast(tf.round(tf.image.resize(image, (size, size), antialias=True)), "uint8")


def _align(landmarks: tf.Tensor, info: ModelInfo) -> tf.Tensor:
    """`data.shapes.align` as graph ops, for complete shapes; others come out not finite."""
    mean = tf.constant(info.mean_shape, "float32")
    centre = tf.reduce_mean(mean, axis=0)
    target = tf.complex(*tf.unstack(mean - centre, axis=-1))
    shifted = landmarks - landmarks[:, :, :1]  # exactly zero where a tracker repeats one point
    points = tf.complex(*tf.unstack(shifted - tf.reduce_mean(shifted, 2, keepdims=True), axis=-1))
    turn = tf.reduce_sum(points * tf.math.conj(target), axis=2, keepdims=True)
    points *= tf.reduce_sum(target * tf.math.conj(target)) / turn
    return tf.stack([tf.math.real(points), tf.math.imag(points)], axis=-1) + centre


def _metadata(ask: tf.Tensor, info: ModelInfo) -> Outputs:
    """Clients get what prediction needs, and nothing about the people the model was trained on."""
    public = dataclasses.replace(info, training_subjects=(), recipe={}, validation={})
    rows = tf.shape(ask)[0]
    return {"aus": tf.tile([info.aus], (rows, 1)), "info": tf.fill([rows], public.to_json())}
