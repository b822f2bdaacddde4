"""Prediction intervals that are fitted to a user's own coding."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.data.table import clean_table, read_table
from dpg_tf.errors import InputError
from dpg_tf.evaluation import intervals
from dpg_tf.evaluation.run import predict_table
from dpg_tf.evaluation.scores import refuse_seen, shared_aus
from dpg_tf.labels import UNNAMED, naming_source
from dpg_tf.models.folder import check_destination, copy_model
from dpg_tf.models.runner import open_runner

log = logging.getLogger(__name__)

COVERAGE = 0.9


def calibrate(
    model: str | Path | None,
    table: str | Path | pd.DataFrame,
    out: str | Path,
    *,
    overwrite: bool = False,
    device: str = "auto",
) -> Path:
    """Write a copy of a model (None: the default) whose intervals fit a label table.

    The intensities do not change. An AU that the table does not code keeps its intervals.
    """
    check_destination(out, overwrite)
    runner = open_runner(model, device=device)
    info, videos = runner.info, runner.info.encoder.reads_pixels
    if isinstance(table, pd.DataFrame):
        name, rows = UNNAMED, clean_table(table, videos=videos)
    else:
        name, rows = str(table), read_table(table, videos=videos)
    with naming_source(name):
        aus = shared_aus(info.aus, rows, name)
        refuse_seen(rows, info.training_subjects)
        predictions = predict_table(runner, rows)[:, [info.aus.index(au) for au in aus]]
        paired = (rows[aus].notna() & ~np.isnan(predictions)).any().to_numpy()
        if not paired.any():
            raise InputError("no coded frame shows a face that could be measured.")
    aus = [au for au, measured in zip(aus, paired, strict=True) if measured]
    fitted = intervals.calibrate(rows, predictions[:, paired], aus, COVERAGE)
    whole_scale = dict.fromkeys(info.aus, [MAX_LEVEL] * (len(fitted["edges"]) + 1))
    radii = (info.intervals["radii"] if info.intervals else whole_scale) | fitted["radii"]
    copy_model(model, out, replace(info, intervals={**fitted, "radii": radii}), overwrite)
    log.info("Fitted the intervals of %s to %d subject(s).", ", ".join(aus), fitted["subjects"])
    if sparse := [au for au in aus if MAX_LEVEL in radii[au]]:
        log.warning(
            "Where too few frames were coded, an interval is the whole scale: see %s.",
            ", ".join(sparse),
        )
    return Path(out)
