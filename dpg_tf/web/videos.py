"""A study's videos, listed from side files so that no table has to be read first."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.results.corrections import Corrections
from dpg_tf.results.read import claim, result_files, side_file_if_any
from dpg_tf.results.rows import read_header, standard_name
from dpg_tf.results.schema import SOURCE
from dpg_tf.results.side_file import InputRecord, stamp_of
from dpg_tf.study.log import read_log
from dpg_tf.study.names import match_videos, short_names
from dpg_tf.web.recording import Recording
from dpg_tf.web.tables import load_table


@dataclass(eq=False)
class Video:
    """A video, a photo, or a folder of photos in sequence.

    Attributes:
        recorded: Its path by the table's account, or else the table's own.
        path: Where it is now, as far as is known.
        lock: Shared by a table's videos, so that requests wait for one reading of it.
        is_alone: The table has no other input.
    """

    table: Path
    recorded: Path
    record: InputRecord | None
    lock: Lock
    is_alone: bool
    path: Path = field(init=False)
    id: int = 0
    name: str = ""
    trials: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.path = self.recorded

    @property
    def is_found(self) -> bool:
        return self.path != self.table and self.path.exists()

    def open(self) -> Recording:
        """As the table and its corrections are now. The latest stay in memory."""
        if self.record and self.record.fault and not self.record.frames:
            raise InputError(f"{self.name}: was not measured: {self.record.fault}")
        corrections = Corrections.read(self.table)
        path = self.path if self.is_found else None
        made = (stamp_of([self.table]), corrections.table_sha256, tuple(corrections.edits))
        with self.lock:
            return _open(self.table, self.recorded, path, *made)

    def subjects(self, recording: Recording) -> np.ndarray:
        """For each row: its face's name, or else the trial log's subject, or else this name."""
        subjects = np.full(len(recording.ids), f"{self.name} dropped", object)
        living = [face_id for face_id in recording.faces if not recording.is_still(face_id)]
        for face_id, rows in recording.faces.items():
            is_only = living == [face_id]
            ids = (face_id, None) if is_only else (face_id,)
            logged = {t.get("subject") for t in self.trials if t.get("face_id") in ids} - {None, ""}
            plain = self.name if is_only else f"{self.name} face {face_id}"
            subjects[rows] = recording.name_of(face_id) or (
                logged.pop() if len(logged) == 1 else plain
            )
        return subjects


@lru_cache(maxsize=4)
def _open(
    table: Path, name: Path, path: Path | None, stamp: str, made_for: str, edits: tuple
) -> Recording:
    return Recording(table, name, edits if made_for == load_table(table).sha256 else (), path)


def list_videos(results: Path, trials: str | Path | None) -> list[Video]:
    videos, homes = [], dict[str, Path]()
    for table in result_files(results):
        if side := side_file_if_any(table):
            inputs: dict[Path, InputRecord | None] = {record.path: record for record in side.inputs}
        elif SOURCE in map(standard_name, read_header(table)):
            inputs = dict.fromkeys(load_table(table).inputs)
        else:
            inputs = {table: None}
        lock = Lock()
        for path, record in inputs.items():
            claim(str(path), table, homes)
            videos.append(Video(table, path, record, lock, len(inputs) == 1))
    if not videos:
        raise InputError(f"{results}: holds no video's results.")
    for place, name in enumerate(short_names([str(video.recorded) for video in videos])):
        videos[place].id, videos[place].name = place, name
    if trials is not None:
        _add_trials(videos, trials)
    return videos


def _add_trials(videos: list[Video], log: str | Path) -> None:
    """The log may be of a larger study, so it need not be used up."""
    trials = read_log(log)
    paths = [[str(video.recorded), *[str(video.table)] * video.is_alone] for video in videos]
    places = match_videos(trials["video"].unique(), paths)
    for trial in trials.astype(object).where(trials.notna(), None).to_dict("records"):
        if len(own := places[trial["video"]]) > 1:
            first, second = (videos[place].name for place in own[:2])
            raise InputError(f"{log}: {trial['video']!r} could be {first} or {second}.")
        for place in own:
            videos[place].trials.append(trial)
    if not any(video.trials for video in videos):
        raise InputError(f"{log}: names none of these videos, such as {videos[0].name}.")
