"""Scores what prediction gives for the rows of a label table."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.data.table import clean_table, read_table
from dpg_tf.evaluation.episodes import episode_scores
from dpg_tf.evaluation.presence import presence_labels, presence_scores
from dpg_tf.evaluation.scores import Scores, refuse_seen, score, shared_aus
from dpg_tf.faces.frame import ASSUMED_FPS, Frame
from dpg_tf.inference.coded import FrameValues, coded_values
from dpg_tf.inference.landmark_table import estimate_rows
from dpg_tf.inference.pipeline import Pipeline
from dpg_tf.inference.sequences import check_window
from dpg_tf.labels import UNNAMED, naming_source
from dpg_tf.models.base_runner import Runner
from dpg_tf.models.runner import open_runner
from dpg_tf.results.columns import video_schema
from dpg_tf.results.options import ColumnOptions
from dpg_tf.results.schema import ColumnGroup


def evaluate(
    model: str | Path | None,
    table: str | Path | pd.DataFrame,
    allow_training_subjects: bool = False,
    window: int | None = None,
    *,
    device: str = "auto",
    keep_hidden: bool = False,
) -> Scores:
    """Score a model folder (None: the default model) on the AUs that it shares with a table.

    The values are those of `dpg_tf.predict`, so an AU is not scored where its part of the face is
    hidden, unless `keep_hidden`. `window` restarts the recurrent state every so many frames; the
    paper's protocol is 8.
    """
    runner = open_runner(model, device=device)
    info = runner.info
    name = UNNAMED if isinstance(table, pd.DataFrame) else str(table)
    read = clean_table if isinstance(table, pd.DataFrame) else read_table
    rows = read(table, videos=info.encoder.reads_pixels)  # type: ignore[operator]
    with naming_source(name):
        aus = shared_aus(info.aus, rows, name, presence=True)
        if not allow_training_subjects:
            refuse_seen(rows, info.training_subjects)
        predictions, times = _timed_predictions(runner, rows, window, keep_hidden)
        predictions = predictions[:, [info.aus.index(au) for au in aus]]
        scores, coded = score(rows, predictions, aus, info.intervals), presence_labels(rows, aus)
    return replace(
        scores,
        presence=presence_scores(coded, predictions, list(map(info.threshold, aus))),
        episodes=episode_scores(rows, times, coded, predictions, aus),
    )


def predict_table(
    runner: Runner, table: pd.DataFrame, window: int | None = None, keep_hidden: bool = False
) -> np.ndarray:
    """(rows, M): the cells that `dpg predict` writes for the rows of a clean label table.

    They are NaN where the coded person's face is not found, or an AU is hidden.
    """
    return _timed_predictions(runner, table, window, keep_hidden)[0]


def _timed_predictions(
    runner: Runner, table: pd.DataFrame, window: int | None, keep_hidden: bool
) -> tuple[np.ndarray, np.ndarray]:
    check_window(window)

    def measure(frames: Iterable[Frame], people: int | None) -> Iterator[FrameValues]:
        schema = video_schema(runner.info, ColumnOptions())
        for chunk in Pipeline(runner, schema, keep_hidden, window, people).run(frames):
            intensities = iter(chunk.intensities)
            for observed in chunk.frames:
                time = observed.frame.timestamp
                yield observed, [np.append(next(intensities), time) for _ in observed.faces]

    if runner.info.encoder.reads_pixels:
        values = coded_values(table, measure, len(runner.info.aus) + 1)
        predictions, times = values[:, :-1], values[:, -1]
    else:
        predictions = estimate_rows(runner, table, window).intensities
        times = table["frame"].to_numpy() / ASSUMED_FPS
    return predictions.astype(float).round(ColumnGroup.decimals), times
