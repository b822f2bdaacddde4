"""Runs a model over the rows of a label table."""

from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from dpg_tf.data import shapes
from dpg_tf.data.crops import Crops, load_crops
from dpg_tf.data.table import clean_table, landmarks, read_table, sequence_ids
from dpg_tf.errors import InputError
from dpg_tf.evaluation.scores import Scores, refuse_seen, score, shared_aus
from dpg_tf.labels import UNNAMED, naming_source
from dpg_tf.models.info import ModelInfo
from dpg_tf.models.runner import Runner, open_runner

_CHUNK = 64


def evaluate(
    model: str | Path | None,
    table: str | Path | pd.DataFrame,
    allow_training_subjects: bool = False,
    window: int | None = None,
) -> Scores:
    """Score a model folder (None: the default model) on the AUs that it shares with a table.

    `window` restarts the recurrent state every so many frames; the paper's protocol is 8.
    """
    runner = open_runner(model)
    info = runner.info
    videos = info.architecture.encoder != "landmarks"
    if isinstance(table, pd.DataFrame):
        name, rows = UNNAMED, clean_table(table, videos=videos)
    else:
        name, rows = str(table), read_table(table, videos=videos)
    with naming_source(name):
        aus = shared_aus(info.aus, rows)
        if not allow_training_subjects:
            refuse_seen(rows, info.training_subjects)
        predictions = predict_table(runner, rows, window=window)
        return score(rows, predictions[:, [info.aus.index(au) for au in aus]], aus, info.intervals)


def predict_table(
    runner: Runner, table: pd.DataFrame, cache: str | Path | None = None, window: int | None = None
) -> np.ndarray:
    """(rows, M) intensities for a clean table, with NaN in rows that show no face.

    The recurrent state starts afresh with each sequence, after a lost face, and each `window`.
    """
    if window is not None and window < 1:
        raise InputError(f"`window` must be at least 1; received {window}.")
    inputs, found = _inputs(runner.info, table, cache)
    predictions = np.full((len(table), len(runner.info.aus)), np.nan, np.float32)
    rows = np.flatnonzero(found)
    sequences = sequence_ids(table[["subject", "video", "frame"]].iloc[rows])
    steps = np.arange(len(rows)) - np.searchsorted(sequences, sequences)
    starts = np.flatnonzero((steps % window if window else steps) == 0)
    with tqdm(desc="Predicting", total=len(rows), unit="frame", disable=None) as bar:
        for sequence in np.split(rows, starts[1:]):
            state = runner.initial_state()
            for start in range(0, len(sequence), _CHUNK):
                chunk = sequence[start : start + _CHUNK]
                predictions[chunk], state = runner.run(inputs[chunk], state)
                bar.update(len(chunk))
    return predictions


def _inputs(
    info: ModelInfo, table: pd.DataFrame, cache: str | Path | None
) -> tuple[Crops | np.ndarray, np.ndarray]:
    """What the model's encoder takes for each row, and whether the row shows a face."""
    if info.architecture.encoder != "landmarks":
        crops = load_crops(table, info.architecture.size, cache=cache)
        return crops, crops.found
    if info.mean_shape is None:
        raise InputError("the model has no mean shape to align landmarks to.")
    return shapes.encoder_inputs(landmarks(table), info.mean_shape)
