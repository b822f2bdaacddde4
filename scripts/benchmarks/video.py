"""Prediction on video and photos, against a plain Keras ResNet50 in the same run."""

import statistics
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

import dpg_tf
from benchmarks.measure import Result, best_seconds, run_python, seconds
from dpg_tf.aus import DISFA_AUS
from dpg_tf.data import SAMPLE
from dpg_tf.faces.decode import read_frames

_FPS = 30
_SHORT = 540  # frames; ten times this is three minutes
_PHOTOS = 20
_RESNET = "Keras ResNet50"
_ONE_IMAGE = f"one image of {_RESNET}"


def _portraits() -> list[np.ndarray]:
    """A rendered subject, forwards and then backwards, so that the loop has no cut."""
    video = min(SAMPLE.glob("Videos_LeftCamera/*"))
    images = [frame.image for frame in islice(read_frames(video), _SHORT // 6)]
    return images + images[::-1]


def _widen(portrait: np.ndarray, width: int, height: int) -> np.ndarray:
    side = (width - height) // 2
    square = cv2.resize(portrait, (height, height), interpolation=cv2.INTER_CUBIC)
    return cv2.copyMakeBorder(square, 0, 0, side, side, cv2.BORDER_REPLICATE)


def _write_clip(path: Path, frames: int, size: tuple[int, int] = (640, 360)) -> Path:
    """One loop is encoded and its packets are repeated, which is quicker than encoding all."""
    portraits = _portraits()
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", _FPS, options={"preset": "veryfast"})
        stream.width, stream.height = size
        packets = []
        for portrait in portraits:
            packets += stream.encode(av.VideoFrame.from_ndarray(_widen(portrait, *size), "rgb24"))
        packets += stream.encode()
        for start in range(0, frames, len(portraits)):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.stream, copy.time_base = stream, packet.time_base
                copy.pts, copy.dts = (packet.pts or 0) + start, (packet.dts or 0) + start
                copy.duration, copy.is_keyframe = 1, packet.is_keyframe
                container.mux(copy)
    return path


def _resnet_rate() -> float:
    """Images a second at 224 px, batch 16."""
    import keras

    resnet = keras.applications.ResNet50(weights=None)
    batch = np.random.default_rng(0).random((16, 224, 224, 3), "float32")
    return len(batch) / best_seconds(lambda: resnet.predict_on_batch(batch))


def _write_shared_model(folder: Path) -> Path:
    """The `shared` recipe's architecture; speed does not depend on the weights."""
    from dpg_tf.models.info import ModelInfo
    from dpg_tf.models.network import build_network
    from dpg_tf.models.store import save_model
    from dpg_tf.training.recipes import RECIPES

    graphs = np.zeros((1, len(DISFA_AUS), len(DISFA_AUS)))
    info = ModelInfo(DISFA_AUS, RECIPES["shared"].architecture, graphs, np.ones(1))
    save_model(folder, build_network(info), info)
    return folder


def run(work: Path) -> Iterator[Result]:
    resnet = _resnet_rate()
    yield Result(f"{_RESNET}, 224 px, batch 16", resnet, "images/s")

    def command(*args: str | Path) -> tuple[float, float]:
        return run_python("-m", "dpg_tf", "predict", *args, "-o", work / "out.csv", "--overwrite")

    def rate(case: str, frames: int, elapsed: float, peak: float | None = None) -> Result:
        return Result(case, frames / elapsed, "frames/s", frames / elapsed / resnet, _RESNET, peak)

    short, long = (_write_clip(work / f"{n}.mp4", n) for n in (_SHORT, 10 * _SHORT))
    for clip, frames in ((short, _SHORT), (long, 10 * _SHORT)):
        what = f"640x360, {frames:,} frames"
        yield rate(f"dpg predict, {what}", frames, *command(clip))
        yield rate(f"dpg_tf.predict, {what}", frames, seconds(partial(dpg_tf.predict, clip)))
    large = _write_clip(work / "1080p.mp4", 3 * _SHORT, (1920, 1080))
    yield rate(f"dpg predict, 1080p, {3 * _SHORT:,} frames", 3 * _SHORT, *command(large))
    extras = command(short, "--overlay", "--plot", "--events")
    yield rate(f"dpg predict --overlay --plot --events, {_SHORT} frames", _SHORT, *extras)

    elapsed, peak = command(short, "--model", _write_shared_model(work / "shared"))
    paper = resnet / len(DISFA_AUS)
    case = f"dpg predict, `shared` model, {_SHORT} frames"
    yield Result(
        case, _SHORT / elapsed, "frames/s", _SHORT / elapsed / paper, "twelve ResNet50", peak
    )

    images = [_widen(portrait, 640, 360) for portrait in _portraits()]
    for count in (_PHOTOS, 10 * _PHOTOS):
        (folder := work / f"photos-{count}").mkdir()
        for index, image in enumerate(islice(cycle(images), count)):
            Image.fromarray(image).save(folder / f"{index}.jpg")
        yield rate(f"dpg predict, {count} photos", count, *command(folder))
    elapsed, peak = min(command(folder / "0.jpg") for _ in range(3))
    yield Result("dpg predict, one photo, cold", elapsed, "s", elapsed * resnet, _ONE_IMAGE, peak)

    stream = dpg_tf.Stream()
    pushes = [seconds(partial(stream.push, image, i / _FPS)) for i, image in enumerate(images)]
    for name, push in (
        ("mean", statistics.mean(pushes)),
        ("95th centile", np.quantile(pushes, 0.95)),
    ):
        yield Result(f"Stream.push, {name}", 1000 * push, "ms", push * resnet, _ONE_IMAGE)
