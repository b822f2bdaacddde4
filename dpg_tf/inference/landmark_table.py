"""Prediction from a table of landmarks, which another tracker may have made."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from dpg_tf.data.table import read_table
from dpg_tf.errors import InputError
from dpg_tf.faces.frame import ASSUMED_FPS
from dpg_tf.inference.model import Model
from dpg_tf.inference.sequences import SequenceRunner, Step
from dpg_tf.labels import naming_source
from dpg_tf.models.base_runner import Runner
from dpg_tf.results.columns import landmark_schema
from dpg_tf.results.options import ColumnOptions
from dpg_tf.results.schema import Estimates, row_keys

_CHUNK = 256
_ALSO_FOR_TABLES = ("intervals", "sides", "keep_hidden")


def estimate_rows(runner: Runner, table: pd.DataFrame, window: int | None = None) -> Estimates:
    """A landmarks model's estimates for a clean table, with NaN in rows that show no face."""
    inputs, found = runner.info.encoder.table_inputs(table)
    times = table["frame"].to_numpy() / ASSUMED_FPS
    intensities, asymmetries = np.full((2, len(table), len(runner.info.aus)), np.nan, np.float32)
    with tqdm(desc="Predicting", total=int(found.sum()), unit=" frames", disable=None) as bar:
        for recording in table.groupby(["subject", "video"], sort=False).indices.values():
            sequences, seen = SequenceRunner(runner, window), recording[found[recording]]
            for rows in np.split(seen, range(_CHUNK, len(seen), _CHUNK)):
                steps = [Step(0, times[row]) for row in rows]
                estimates = sequences.run(steps, runner.encode(inputs[rows]))
                intensities[rows] = estimates.intensities
                if estimates.asymmetries is not None:
                    asymmetries[rows] = estimates.asymmetries
                bar.update(len(rows))
    return Estimates(intensities, asymmetries)


def predict_landmarks(
    paths: Sequence[Path], model: Model, columns: ColumnOptions, others: Mapping[str, object]
) -> pa.RecordBatch:
    """The table's `subject`, `video` and `frame`, then `success` and the intensities.

    `others` are the further options that were given, none of which suits a table.
    """
    path = paths[0]
    if len(paths) > 1:
        raise InputError("A table of landmarks must be the only input.")
    for name, value in {**vars(columns), **others}.items():
        if value is not None and value is not False and name not in _ALSO_FOR_TABLES:
            raise InputError(f"{path}: `{name}` is for videos and photos, not for a table.")
    if model.info.encoder.reads_pixels:
        raise InputError(
            f"{path}: a table needs a model trained with --features landmarks, and the model "
            f"{model.name} reads pixels; give it videos or photos."
        )
    schema, table = landmark_schema(model.info, columns), read_table(path, labelled=False)
    with naming_source(path):
        estimates = estimate_rows(model.runner, table)
    return schema.batch(row_keys(table, np.isfinite(estimates.intensities).all(axis=1)), estimates)
