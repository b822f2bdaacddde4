"""Prediction from a table of landmarks, which another tracker may have made."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.data.table import as_cell_text, read_table
from dpg_tf.errors import InputError
from dpg_tf.evaluation.run import predict_table
from dpg_tf.inference.columns import AU_DECIMALS, au_names
from dpg_tf.inference.model import Model
from dpg_tf.inference.outputs import Outputs, refuse_overwriting
from dpg_tf.inference.record import Record, describe_input, describe_model
from dpg_tf.labels import naming_source


def predict_landmarks(
    paths: Sequence[Path], model: Model, picture_options: Mapping[str, object]
) -> pd.DataFrame:
    """The table's `subject`, `video` and `frame`, then `success` and the intensities."""
    path = paths[0]
    if len(paths) > 1:
        raise InputError("A table of landmarks must be the only input.")
    for name, value in picture_options.items():
        if value is not None and value is not False:
            raise InputError(f"{path}: `{name}` is for videos and photos, not for a table.")
    if not model.reads_landmarks:
        raise InputError(
            f"{path}: a table needs a model trained with --features landmarks, and {model.name} "
            "reads pixels; give it videos or photos."
        )
    table = read_table(path, labelled=False)
    with naming_source(path):
        intensities = predict_table(model.runner, table)
    values = model.with_bounds(intensities).astype(float).round(AU_DECIMALS)
    keys = table[["subject", "video", "frame"]]
    found = np.isfinite(intensities).all(axis=1).astype("int64")
    names = au_names(model.info.aus, model.intervals)
    return keys.assign(success=found, **dict(zip(names, values.T, strict=True)))


def write_landmark_predictions(
    paths: Sequence[Path], model: Model, picture_options: Mapping[str, object], outputs: Outputs
) -> None:
    if outputs.is_folder:
        raise InputError(f"{outputs.out}: for a table, the output is a .csv or .parquet file.")
    refuse_overwriting(paths, [outputs.out])
    extras = {name: getattr(outputs, name) for name in ("plot", "overlay", "events", "shard")}
    table = predict_landmarks(paths, model, {**picture_options, **extras})
    if outputs.out.suffix.lower() == ".csv":
        table = table.assign(subject=as_cell_text(table.subject), video=as_cell_text(table.video))
    settings = {"intervals": model.intervals}
    record = Record(describe_model(model), settings, [describe_input(paths[0], paths)])
    with record.writing(outputs.out) as rows:
        table.to_csv(rows, index=False)
