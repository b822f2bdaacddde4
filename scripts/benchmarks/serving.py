"""Each signature of the default model's SavedModel, against the compiled Keras model."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import tensorflow as tf

from benchmarks.measure import Result, in_turns, run_python
from dpg_tf.models.dpg import advance
from dpg_tf.models.store import load_model

CLIPS = {(1, 1): 40, (1, 16): 15, (4, 40): 5}  # (clips, frames): rounds


def run(work: Path) -> Iterator[Result]:
    elapsed, peak = run_python("-m", "dpg_tf", "export", "--out", work)
    yield Result("`dpg export`", elapsed, "s", peak_mb=peak)

    network, info = load_model()
    served = tf.saved_model.load(str(work / "1")).signatures
    frames_spec = tf.TensorSpec((None, None, *info.architecture.input_shape), "uint8")
    whole = tf.function(network, [frames_spec], autograph=False)
    encoder = tf.function(network.encode, [frames_spec], autograph=False)
    head_specs = [
        tf.TensorSpec((None, None, *info.feature_shape)),
        tf.TensorSpec((None, info.state_size)),
        tf.TensorSpec((None, None), "bool"),
    ]
    head = tf.function(partial(advance, network.head), head_specs, autograph=False)
    for (clips, frames), rounds in CLIPS.items():
        crops = _crops(clips, frames, info.architecture.size)
        images = tf.stack([[tf.io.encode_jpeg(crop) for crop in clip] for clip in crops])
        features = encoder(crops)
        memory = {"state": tf.zeros((clips, info.state_size)), "lengths": tf.fill([clips], frames)}
        for name, inputs, keras_job, part in (
            ("serving_default", {"crops": crops}, partial(whole, crops), "Keras"),
            ("encoded", {"images": images}, partial(whole, crops), "Keras, given decoded crops"),
            ("stream", {"crops": crops, **memory}, partial(whole, crops), "Keras"),
            ("features", {"images": images}, partial(encoder, crops), "the Keras encoder"),
            (
                "stream_features",
                {"features": features, **memory},
                partial(head, features, memory["state"], tf.ones((clips, frames), "bool")),
                "the Keras head",
            ),
        ):
            ours, theirs = in_turns(partial(served[name], **inputs), keras_job, rounds=rounds).T
            ratio, baseline = median(theirs / ours), f"the speed of {part}"
            if frames == 1:
                yield Result(
                    f"`{name}`, latency of a frame", 1e3 * median(ours), "ms", ratio, baseline
                )
            else:
                rate = clips * frames / median(ours)
                yield Result(
                    f"`{name}`, {clips} x {frames} frames", rate, "frames/s", ratio, baseline
                )
    latency = median(in_turns(partial(served["metadata"], ask=tf.constant([0])))[:, 0])
    yield Result("`metadata`, latency", 1e3 * latency, "ms")


def _crops(clips: int, frames: int, size: int) -> tf.Tensor:
    """Smooth pictures, which compress and decode as faces do."""
    coarse = np.random.default_rng(0).uniform(0, 255, (clips * frames, 12, 12, 3))
    pictures = tf.cast(tf.image.resize(coarse, (size, size)), "uint8")
    return tf.reshape(pictures, (clips, frames, size, size, 3))
