"""Scores what prediction gives for the rows of a label table."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from dpg_tf.data.coded_person import Box, choose_faces
from dpg_tf.data.footage import coded_frames
from dpg_tf.data.table import clean_table, read_table
from dpg_tf.evaluation.scores import Scores, refuse_seen, score, shared_aus
from dpg_tf.inference.landmark_table import estimate_rows
from dpg_tf.inference.pipeline import Pipeline
from dpg_tf.inference.sequences import check_window
from dpg_tf.labels import UNNAMED, naming_source
from dpg_tf.models.base_runner import Runner
from dpg_tf.models.runner import open_runner
from dpg_tf.results.columns import video_schema
from dpg_tf.results.options import ColumnOptions
from dpg_tf.results.schema import ColumnGroup

log = logging.getLogger(__name__)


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
        aus = shared_aus(info.aus, rows, name)
        if not allow_training_subjects:
            refuse_seen(rows, info.training_subjects)
        predictions = predict_table(runner, rows, window, keep_hidden)
        return score(rows, predictions[:, [info.aus.index(au) for au in aus]], aus, info.intervals)


def predict_table(
    runner: Runner, table: pd.DataFrame, window: int | None = None, keep_hidden: bool = False
) -> np.ndarray:
    """(rows, M): the cells that `dpg predict` writes for the rows of a clean label table.

    They are NaN where the coded person's face is not found, or an AU is hidden. The model sees
    every frame up to a video's last coded one, so sparse coding changes no value.
    """
    check_window(window)
    if not runner.info.encoder.reads_pixels:
        return _as_written(estimate_rows(runner, table, window).intensities)
    schema = video_schema(runner.info, ColumnOptions())
    predictions = np.full((len(table), len(runner.info.aus)), np.nan)
    recordings = table.groupby(["subject", "video"], sort=False)
    total = int(recordings["frame"].max().sum())
    with tqdm(desc="Predicting", total=total, unit=" frames", disable=None) as bar:
        for (_, video), rows in recordings.indices.items():
            numbers = table["frame"].to_numpy()[rows]
            boxes: dict[int, dict[object, Box]] = {number: {} for number in numbers.tolist()}
            values: dict[int, list[np.ndarray]] = {}
            pipeline = Pipeline(runner, schema, keep_hidden, window)
            for chunk in pipeline.run(coded_frames(Path(video), np.arange(1, numbers.max() + 1))):
                intensities = iter(chunk.intensities)
                for frame, faces in chunk.frames:
                    own = [next(intensities) for _ in faces]
                    if frame.number in boxes:
                        boxes[frame.number] = {seen.face.face_id: seen.face.box for seen in faces}
                        values[frame.number] = own
                bar.update(len(chunk.frames))
            chosen, contested = choose_faces(list(boxes.values()))
            for row, number, position in zip(rows, numbers, chosen, strict=True):
                if position >= 0:
                    predictions[row] = values[number][position]
            _warn(video, chosen, contested)
    return _as_written(predictions)


def _as_written(intensities: np.ndarray) -> np.ndarray:
    return intensities.astype(float).round(ColumnGroup.decimals)


def _warn(video: str, chosen: np.ndarray, contested: bool) -> None:
    if (lost := np.count_nonzero(chosen < 0)) > len(chosen) / 2:
        log.warning("%s: no face in %d of %d coded frames.", video, lost, len(chosen))
    if contested:
        log.warning(
            "%s: shows several people of much the same size. The labels are taken to describe "
            "the largest; if they don't, crop the video.",
            video,
        )
