"""Label tables, landmark alignment, scores, the crop cache and `dpg evaluate`."""

import os
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.measure import Result, best_seconds, run_python, seconds
from dpg_tf.aus import DISFA_AUS, LEVELS
from dpg_tf.data import SAMPLE, shapes
from dpg_tf.data.crops import load_crops
from dpg_tf.data.table import read_table, write_table
from dpg_tf.evaluation.scores import score

_VIDEO_FRAMES = 5000


def run(work: Path) -> Iterator[Result]:
    for rows in (100_000, 1_000_000):
        yield from _tables(work / "labels.csv", rows)
    yield _alignment()
    sample = read_table(SAMPLE / "labels.csv")
    yield from _crops(sample, work / "crops")
    for rows in (len(sample) // 10, len(sample)):
        yield _command(sample[:rows], work / f"evaluate-{rows}")


def _tables(path: Path, rows: int) -> Iterator[Result]:
    labels = np.random.default_rng(0).integers(0, LEVELS, (rows, len(DISFA_AUS)), np.int8)
    subjects, frames = np.divmod(np.arange(rows), _VIDEO_FRAMES)
    cells = pd.DataFrame(labels, columns=DISFA_AUS).assign(subject=subjects, frame=frames + 1)
    cells.to_csv(path, index=False)
    ours = best_seconds(lambda: read_table(path), 1)
    plain = best_seconds(lambda: pd.read_csv(path), 1)
    yield Result(f"read_table, {rows:,} rows", ours, "s", ours / plain, "pandas.read_csv's time")
    table = read_table(path)
    scoring = seconds(lambda: score(table, labels / 2, DISFA_AUS))
    yield Result(f"score with bootstrap, {rows:,} rows", scoring, "s")


def _alignment() -> Result:
    rng = np.random.default_rng(0)
    mean = rng.normal(size=(49, 2))
    points = mean + rng.normal(0, 0.05, (100_000, 49, 2))
    points[rng.random(points.shape) < 0.5] = np.nan
    rate = len(points) / best_seconds(lambda: shapes.align(points, mean))
    return Result("align 49 landmarks, half missing", rate, "frames/s")


def _crops(sample: pd.DataFrame, cache: Path) -> Iterator[Result]:
    cold = seconds(lambda: load_crops(sample, 112, cache=cache))
    yield Result("crop the sample, every frame", len(sample) / cold, "frames/s")
    sparse = seconds(lambda: load_crops(sample[::20], 112, cache=cache))
    yield Result("crop the sample, every 20th frame", sparse, "s", sparse / cold, "every frame's")
    order = np.random.default_rng(0).permutation(len(sample))
    warm = best_seconds(lambda: load_crops(sample, 112, cache=cache)[order])
    yield Result("read cached crops in random order", len(sample) / warm, "frames/s")


def _command(table: pd.DataFrame, work: Path) -> Result:
    write_table(table, work / "labels.csv")
    command = ("evaluate", "default", work / "labels.csv", "--allow-training-subjects")
    with patch.dict(os.environ, DPG_CACHE=str(work)):
        elapsed, peak = run_python("-m", "dpg_tf", *command)
    case = f"dpg evaluate, {len(table):,} frames, empty cache"
    return Result(case, len(table) / elapsed, "frames/s", peak_mb=peak)
