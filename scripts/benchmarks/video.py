"""Whole `dpg predict` commands, against decoding alone, a Keras ResNet50 and another checkout.

Every ratio is one of speeds, so more is faster.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pandas as pd

from benchmarks.footage import render
from benchmarks.measure import Result, best_seconds, run_python, seconds
from dpg_tf.data import SAMPLE
from dpg_tf.errors import InputError
from dpg_tf.faces.decode import is_photo, read_frames
from dpg_tf.inference.sources import find_sources

_HERE = Path(__file__).parents[2]
_RESNET, _OTHER = "ResNet50", "the other checkout"
_ROUNDS = 3  # in turns, as a shared machine's speed drifts; the median counts
_PUSHES = """
import itertools, sys, time, numpy, dpg_tf
from dpg_tf.faces.decode import read_frames
stream, times = dpg_tf.Stream(), []
for frame in itertools.islice(read_frames(sys.argv[1]), 300):
    start = time.perf_counter()
    stream.push(frame.image, frame.timestamp)
    times.append(time.perf_counter() - start)
numpy.save(sys.argv[2], times)
"""


class _Command(NamedTuple):
    seconds: float
    peak_mb: float
    frames: int
    faces: int


def run(work: Path, footage: Sequence[Path] = (), other: Path | None = None) -> Iterator[Result]:
    """Each of `footage` is a video or a folder. The first video is also drawn on and streamed."""
    footage, checkouts = [path.resolve() for path in footage], [_HERE, *filter(None, [other])]
    for path in [*footage, *(checkout / "dpg_tf" for checkout in checkouts)]:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
    footage = footage or render(work)
    resnet = _resnet_rate()
    yield Result(f"Keras {_RESNET}, 224 px, batch 16", resnet, "images/s")
    for checkout in checkouts:  # so that none is timed compiling its modules
        _predict(checkout, work, min(SAMPLE.glob("Videos_LeftCamera/*")))

    def case(name: str, path: Path, *options: str) -> Result:
        turns = [[_predict(own, work, path, *options) for own in checkouts] for _ in range(_ROUNDS)]
        ours, *others = (sorted(runs)[_ROUNDS // 2] for runs in zip(*turns, strict=True))
        rate = ours.frames / ours.seconds
        ratios = {"decoding alone": _decoding_seconds(path) / ours.seconds}
        for theirs in others:
            ratios[_OTHER] = theirs.seconds / ours.seconds
            name += f", {ours.faces:,} faces against {theirs.faces:,}"
        return Result(name, rate, "frames/s", rate / resnet, _RESNET, ours.peak_mb, ratios)

    for path in footage:
        yield case(path.stem if path.is_file() else path.name, path)
    for video in [path for path in footage if path.is_file() and not is_photo(path)][:1]:
        yield case(f"{video.stem} with --overlay", video, "--overlay")
        ours, *others = (_push_seconds(checkout, work, video) for checkout in checkouts)
        for name, statistic in ("mean", np.mean), ("95th centile", partial(np.quantile, q=0.95)):
            push = float(statistic(ours))
            ratios = {_OTHER: statistic(others[0]) / push} if others else {}
            case_name = f"Stream.push, {video.stem}, {name}"
            yield Result(case_name, 1000 * push, "ms", 1 / push / resnet, _RESNET, None, ratios)


def _predict(checkout: Path, work: Path, source: Path, *options: str) -> _Command:
    table = work / f"out-{checkout == _HERE}" / "table.csv"
    command = "-m", "dpg_tf", "predict", str(source), "-o", str(table), "--overwrite", *options
    elapsed, peak = run_python(*command, folder=checkout)
    rows = pd.read_csv(table)
    frames = rows.filter(["source", "frame"]).drop_duplicates()
    return _Command(elapsed, peak, len(frames), int(rows["success"].sum()))


def _push_seconds(checkout: Path, work: Path, video: Path) -> np.ndarray:
    run_python("-c", _PUSHES, video, work / "pushes.npy", folder=checkout)
    return np.load(work / "pushes.npy")


def _decoding_seconds(path: Path) -> float:
    """On all cores. A video's frames are not even converted to RGB."""
    files = [source.path for source in find_sources([path])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return seconds(lambda: list(pool.map(_decode, files)))


def _decode(path: Path) -> int:
    if is_photo(path):
        return sum(1 for _ in read_frames(path))
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        return sum(1 for _ in container.decode(video=0))


def _resnet_rate() -> float:
    """Images a second at 224 px, batch 16."""
    import keras

    resnet = keras.applications.ResNet50(weights=None)
    batch = np.random.default_rng(0).random((16, 224, 224, 3), "float32")
    return len(batch) / best_seconds(lambda: resnet.predict_on_batch(batch))
