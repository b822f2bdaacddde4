"""Follows the videos of a label table, and picks out the coded person at the coded frames."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from dpg_tf.data.coded_person import Faces, locate_faces
from dpg_tf.data.footage import coded_frames, footage_faults
from dpg_tf.faces.frame import Frame
from dpg_tf.inference.observer import ObservedFrame
from dpg_tf.labels import Problems

log = logging.getLogger(__name__)

FrameValues = tuple[ObservedFrame, Sequence[np.ndarray]]
"""A frame, and a vector for each of its faces."""


def coded_values(
    table: pd.DataFrame, measure: Callable[[Iterable[Frame]], Iterable[FrameValues]], width: int
) -> np.ndarray:
    """(rows, width): what `measure` gives for the coded person, and NaN where they are not seen.

    It gets every frame up to a video's last coded one, so sparse coding changes no value.
    """
    problems = Problems()
    problems.add(*footage_faults(table))
    problems.raise_any()
    result = np.full((len(table), width), np.nan)
    videos = table.groupby("video", sort=False)
    total = int(videos["frame"].max().sum())
    warnings: list[str] = []
    with tqdm(desc="Predicting", total=total, unit=" frames", disable=None) as bar:
        for video, rows in videos.indices.items():
            numbers = table["frame"].to_numpy()[rows]
            boxes: dict[int, Faces] = {number: {} for number in numbers.tolist()}
            values = {}
            frames = coded_frames(Path(video), range(1, numbers.max() + 1))
            for (frame, faces), vectors in measure(frames):
                if frame.number in boxes:
                    boxes[frame.number] = {seen.face.face_id: seen.face.box for seen in faces}
                    values[frame.number] = vectors
                bar.update()
            chosen = locate_faces(video, table.iloc[rows], boxes, warnings)
            for row, number, position in zip(rows, numbers, chosen, strict=True):
                if position >= 0:
                    result[row] = values[number][position]
    for warning in warnings:
        log.warning(warning)
    return result
