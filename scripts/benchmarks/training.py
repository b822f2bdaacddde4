"""Training: whole commands on a small and a ten times larger table, and the parts of a step."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.landmark_sets import moving_points
from benchmarks.measure import Result, run_python, seconds
from dpg_tf.data import SAMPLE
from dpg_tf.data.table import read_table, write_table
from dpg_tf.prefetch import prefetch
from dpg_tf.training.devices import Devices
from dpg_tf.training.head import TrainedHead
from dpg_tf.training.job import Job, Options
from dpg_tf.training.loop import Task, Trainer
from dpg_tf.training.pixels import PixelStage
from dpg_tf.training.workspace import open_workspace

_STEPS = 40


def run(work: Path) -> Iterator[Result]:
    os.environ["DPG_CACHE"] = str(work / "cache")
    tables = [moving_points(frames, seed=3) for frames in (5_000, 50_000)]
    yield from _commands(work, "`dpg train --features landmarks`", tables, "--features=landmarks")
    # Few steps, so that the parts that grow with the table show: cropping and cached features.
    brief = ("pretrained=false", "encoder_epochs=0.05", "head_epochs=0.5")
    tables = [_copies(work, count) for count in (1, 10)]
    yield from _commands(work, "`dpg train`, few steps", tables, *(f"--set={s}" for s in brief))
    coded = tables[0][["subject", "video", "frame", "AU04", "AU06", "AU12"]]
    tuning = [coded[:800].query("frame <= 100"), tables[1][coded.columns][:4000]]
    yield from _commands(work, "`dpg train --init default`", tuning, "--init=default")
    yield from _steps(work, tables[0])


def _copies(work: Path, count: int) -> pd.DataFrame:
    """The sample `count` times over, as other people in other files."""
    tables = []
    for copy in range(count):
        table = read_table(shutil.copytree(SAMPLE, work / f"{count}-{copy}") / "labels.csv")
        tables.append(table.assign(subject=table["subject"] + f"-{copy}"))
    return pd.concat(tables, ignore_index=True)


def _commands(work: Path, case: str, tables: list[pd.DataFrame], *options: str) -> Iterator[Result]:
    times = []
    for table in tables:
        write_table(table, work / "labels.csv")
        command = ("train", work / "labels.csv", "--out", work / "model", "--overwrite")
        took, peak = run_python("-m", "dpg_tf", *map(str, command), *options)
        times.append(took)
        baseline = f"the time for {len(tables[0]):,} frames"
        yield Result(f"{case}, {len(table):,} frames", took, "s", took / times[0], baseline, peak)


def _steps(work: Path, table: pd.DataFrame) -> Iterator[Result]:
    job = Job(table, Options(settings={"pretrained": False, "encoder_epochs": 0.01}), seed=0)
    with open_workspace(work / "steps", devices := Devices()) as workspace:
        stage = PixelStage(job, workspace, None)
        yield from _step(stage.first_task(0)[0], devices)
        edgeless = np.zeros((1, len(stage.examples.aus), len(stage.examples.aus))).tolist()
        head = TrainedHead(job, (edgeless, [1.0]), devices)
        yield from _step(
            head.task("DPG", stage.examples, stage.training_features(), False), devices
        )


def _step(task: Task, devices: Devices) -> Iterator[Result]:
    trainer, batches = Trainer(task, devices), task.batches(np.random.default_rng(0))
    trainer.run(islice(batches, 3))
    whole = seconds(partial(trainer.run, prefetch(islice(batches, _STEPS)))) / _STEPS
    inputs = seconds(partial(list, islice(batches, _STEPS))) / _STEPS
    yield Result(f"`fast`, {task.name}: a step", 1e3 * whole, "ms")
    yield Result(
        f"`fast`, {task.name}: making its batch", 1e3 * inputs, "ms", inputs / whole, "a step"
    )
