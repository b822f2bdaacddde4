"""Follows the videos of a label table, and picks out the coded person at the coded frames."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from dpg_tf.data.coded_person import Faces, locate_faces, needs_ids, people_of
from dpg_tf.data.footage import all_frames, coded_frames, footage_faults
from dpg_tf.faces.frame import Frame
from dpg_tf.inference.observer import ObservedFrame
from dpg_tf.labels import Problems

log = logging.getLogger(__name__)

FrameValues = tuple[ObservedFrame, Sequence[np.ndarray]]
"""A frame, and a vector for each of its faces."""
Measure = Callable[[Iterable[Frame], int | None], Iterable[FrameValues]]
"""Takes a video's frames, and how many people it is said to show. It gives the final ids."""


def coded_values(table: pd.DataFrame, measure: Measure, width: int) -> np.ndarray:
    """(rows, width): what `measure` gives for the coded person, and NaN where they are not seen.

    It gets every frame up to a video's last coded one, so sparse coding changes no value; and all
    frames if faces are named by id, so that the ids are those of `dpg predict`.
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
            own, last = table.iloc[rows], numbers.max()
            if needs_ids(own).any():
                frames = all_frames(Path(video), last)
            else:
                frames = coded_frames(Path(video), range(1, last + 1))
            for observed, vectors in measure(_counted(frames, last, bar), people_of(own)):
                if (number := observed.frame.number) in boxes:
                    faces = [observed.faces[i].face for i in observed.reported()]
                    boxes[number] = {face.face_id: face.box for face in faces}
                    values[number] = [vectors[i] for i in observed.reported()]
            chosen = locate_faces(video, own, boxes, warnings)
            for row, number, position in zip(rows, numbers, chosen, strict=True):
                if position >= 0:
                    result[row] = values[number][position]
    for warning in warnings:
        log.warning(warning)
    return result


def _counted(frames: Iterable[Frame], last: int, bar: tqdm) -> Iterator[Frame]:
    for frame in frames:
        bar.update(frame.number <= last)
        yield frame
