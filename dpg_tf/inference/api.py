"""`dpg_tf.predict`: the prediction table as a DataFrame."""

from __future__ import annotations

import logging
from array import array
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import IncompleteVideoError
from dpg_tf.inference import progress
from dpg_tf.inference.columns import SOURCE, WHOLE_NUMBERS
from dpg_tf.inference.model import Model
from dpg_tf.inference.sources import Inputs, Source, as_paths, find_sources, is_batch, is_table
from dpg_tf.inference.stream import Stream

if TYPE_CHECKING:  # the command writes its tables without pandas, which is slow to import
    import pandas as pd

log = logging.getLogger(__name__)


def predict(
    inputs: Inputs,
    model: str | Path | None = None,
    *,
    server: str | None = None,
    neutral: str | Path | np.ndarray | int | None = None,
    intervals: bool = False,
    box: bool = False,
    pose: bool = False,
    landmarks: bool = False,
    openface: bool = False,
    sequence: bool = False,
    fps: float | None = None,
) -> pd.DataFrame:
    """Measure AU intensities: a row for each face in each frame, as `dpg predict` writes.

    Args:
        inputs: One or more videos, photos, folders or globs; "camera:0", which runs until
            Ctrl-C; or one table of landmarks, for a model that was trained on landmarks.
        model: A model folder; by default the one that ships with the package.
        server: The URL of a TF Serving that runs the model instead. Face crops are sent there.
        neutral: A photo (path or RGB array) or frame number that shows the person at rest.
        intervals: Add each AU's lower and upper bound.
        box, pose, landmarks: Add the face's box, the head's angles, 68 landmarks.
        openface: Add OpenFace's other AU columns, empty, for py-feat's `read_openface`.
        sequence: Take each folder's photos as the frames of one video.
        fps: The frame rate of such a sequence; by default 30.

    Returns:
        The table. `attrs["incomplete"]` and `attrs["failed"]` give the cause for each input that
        was read in part or not at all; these are also logged as warnings.

    Raises:
        InputError: If an argument is unusable, or no input could be read.
    """
    import pandas as pd

    paths = as_paths(inputs)
    options: dict[str, Any] = {
        "neutral": neutral,
        "box": box,
        "pose": pose,
        "landmarks": landmarks,
        "openface": openface,
    }
    if any(map(is_table, paths)):
        from dpg_tf.inference.landmark_table import predict_landmarks

        return predict_landmarks(
            paths, Model(model, server, intervals), {**options, "sequence": sequence}
        )
    sources = find_sources(paths, sequence, fps)
    stream = Stream(model, server=server, intervals=intervals, **options)
    cells, lengths = array("d"), []
    faults: dict[str, dict[str, str]] = {"incomplete": {}, "failed": {}}
    for source in progress.over_inputs(sources):
        start = len(cells)
        try:
            _collect(stream, source, cells)
        except InputError as error:
            kind = "incomplete" if isinstance(error, IncompleteVideoError) else "failed"
            faults[kind][source.name] = str(error)
            if kind == "failed":
                del cells[start:]
            if len(faults["failed"]) == len(sources):
                raise
            log.warning("%s", error)
        lengths.append((len(cells) - start) // len(stream.columns.names))
    names = stream.columns.names
    table = pd.DataFrame(np.frombuffer(cells).reshape(-1, len(names)), columns=names)
    for name in table.columns.intersection(WHOLE_NUMBERS):
        table[name] = table[name].astype("int64")
    if is_batch(paths, sources):
        table[SOURCE] = pd.Series([source.name for source in sources]).repeat(lengths).array
    table.attrs = faults
    return table


def _collect(stream: Stream, source: Source, cells: array) -> None:
    for measurement in progress.over_frames(stream, source):
        for row in measurement.rows:
            cells.extend([nan if cell is None else cell for cell in row])
