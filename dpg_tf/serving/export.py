"""A model folder as the next version of a SavedModel."""

import errno
import os
from pathlib import Path

import keras
import tensorflow as tf
from google.protobuf.wrappers_pb2 import BytesValue

from dpg_tf.errors import DpgError, InputError
from dpg_tf.files import scratch_beside
from dpg_tf.models.info import ModelInfo
from dpg_tf.models.store import load_model, require_tensorflow
from dpg_tf.serving.docker import CONFIG_FILE, SERVER_CONFIG
from dpg_tf.serving.signatures import Signature, signatures

WARMUP_FILE = Path("assets.extra", "tf_serving_warmup_requests")


def export_model(model: str | Path | None, base: str | Path) -> Path:
    """Write `model` (None for the default one) under `base`, and return the version's folder.

    The version appears whole or not at all, so a running server may watch `base`.
    """
    require_tensorflow("Export")
    base = Path(base)
    if base.is_file() or (base / "saved_model.pb").exists():
        raise InputError(f"{base}: give the folder that is to hold the numbered versions.")
    network, info = load_model(model)
    endpoints = signatures(network, info)
    archive = keras.export.ExportArchive()
    archive.track(network)
    for name, (function, inputs) in endpoints.items():
        archive.add_endpoint(name, function, inputs)
    with scratch_beside(base / "version") as scratch:
        draft = scratch / "draft"
        try:
            archive.write_out(str(draft), verbose=False)
            _write_warmup(draft / WARMUP_FILE, endpoints, info)
            (draft / CONFIG_FILE).write_text(SERVER_CONFIG)
        except (tf.errors.OpError, OSError) as error:
            full = os.strerror(errno.ENOSPC)  # TensorFlow's errors carry it only in their text
            raise DpgError(f"{base}: {full if full in str(error) else error}.") from error
        return _publish(draft, base)


def _publish(draft: Path, base: Path) -> Path:
    latest = max((int(path.name) for path in base.iterdir() if path.name.isdecimal()), default=0)
    target = base / str(latest + 1)
    try:
        return draft.rename(target)
    except OSError:
        if not target.exists():
            raise
    return _publish(draft, base)  # another export has just taken the number


def _example(spec: tf.TensorSpec, info: ModelInfo) -> tf.Tensor:
    """A valid input of one clip of one frame."""
    shape = [size or 1 for size in spec.shape]
    if spec.dtype == tf.string:
        return tf.fill(shape, tf.io.encode_png(tf.zeros(info.architecture.input_shape, "uint8")))
    return tf.ones(shape, spec.dtype)


def _write_warmup(path: Path, endpoints: dict[str, Signature], info: ModelInfo) -> None:
    """A `PredictionLog` per signature, put together here since its package is an optional extra."""
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as records:
        for name, (_, inputs) in endpoints.items():
            request = _field(1, _field(3, name.encode()))  # model_spec.signature_name
            for spec in inputs:
                tensor = tf.make_tensor_proto(_example(spec, info)).SerializeToString()
                request += _field(2, _field(1, spec.name.encode()) + _field(2, tensor))  # inputs
            records.write(_field(6, _field(1, request)))  # predict_log.request


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field: a `BytesValue` with its tag replaced."""
    return bytes([number << 3 | 2]) + BytesValue(value=content).SerializeToString()[1:]
