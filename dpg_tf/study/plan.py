"""Joins the trial log to the results, and finds where the two disagree."""

import difflib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dpg_tf.labels import Problems
from dpg_tf.study.log import Log, log_problems, note_rows, parse_log, spelling_key
from dpg_tf.study.names import match_videos, short_names
from dpg_tf.study.recording import Recording
from dpg_tf.study.sources import UNNAMED, Source

SLACK = 0.5
"""Seconds by which a trial may outlast its video, since logs round their times."""

_SUGGESTIONS = 20


class Trial(NamedTuple):
    """`place` counts the log's trials from 0. A whole video runs from -inf to inf."""

    place: int
    start: float
    end: float
    subject: str
    condition: str
    face_id: int | None


class Plan:
    """Which trials each source has. Faults are collected, so that one message names them all.

    Attributes:
        log: From `read_log`; without one, a row for each source.
        videos: The sources' short names.
        trials: By the source's place.
        respelt: Each stray spelling of a subject or condition, and the usual one that replaced it.
    """

    def __init__(self, log: Log | None, sources: Sequence[Source]) -> None:
        self.videos = short_names([source.name for source in sources])
        self._problems: Problems = log_problems(log)
        self._faults: dict[str, list[str]] = defaultdict(list)
        if log is None:
            self.log = pd.DataFrame({"video": self.videos, "start": np.nan, "end": np.nan})
            places = dict(zip(self.videos, range(len(sources)), strict=True))
        else:
            self.log = parse_log(log, self._problems)
            places = self._match(sources)
        self.respelt: dict[str, str] = {}
        for column in self.log.columns.intersection(["subject", "condition"]):
            self.log[column] = self._spelt_alike(self.log[column])
        self.trials: dict[int, list[Trial]] = defaultdict(list)
        for video, trial in zip(self.log["video"], self._as_trials(), strict=True):
            if video in places:
                self.trials[places[video]].append(trial)

    @property
    def is_sound(self) -> bool:
        return not (self._faults or self._problems)

    def check(self, recording: Recording, trials: Sequence[Trial]) -> None:
        """What a damaged video has lost is missing data, and no fault of the log."""
        end, ids = recording.clock.end, [face.face_id for face in recording.faces]
        for trial in () if recording.source.record.fault else trials:
            if math.isnan(end) and trial.start > 0:
                self._note("time", trial, "has no timestamps; leave `start` and `end` empty")
            elif trial.start >= end or end + SLACK < trial.end < math.inf:
                span = f"{trial.start:g} to {trial.end:g} s"
                self._note("end", trial, f"ends at {end:.2f} s; the trial, {span}, is past the end")
            if trial.face_id not in (None, *ids) and any(len(f.times) for f in recording.faces):
                others = ", ".join(map(str, ids[:_SUGGESTIONS]))
                self._note("face", trial, f"has no face {trial.face_id}, only {others}")

    def raise_faults(self) -> None:
        for faults in self._faults.values():
            note_rows(self._problems, faults)
        self._problems.raise_any()

    def _note(self, kind: str, trial: Trial, fault: str) -> None:
        row, video = self.log.index[trial.place], self.log["video"].iloc[trial.place]
        self._faults[kind].append(f"row {row}: {video} {fault}")

    def _match(self, sources: Sequence[Source]) -> dict[str, int]:
        named = self.log["video"][self.log["video"] != ""].drop_duplicates()
        if len(sources) == len(named) == 1 and sources[0].name == UNNAMED:
            return {named.iloc[0]: 0}
        paths = [[s.name, *[str(s.table)] * (s.rows is None)] for s in sources]
        matches = match_videos(named, paths)
        for row, name in named.items():
            if len(found := matches[name]) > 1:
                choice = " or ".join(self.videos[place] for place in found[:3])
                self._faults["twice"].append(f"row {row}: {name} may be {choice}; say which")
            elif not found:
                unknown = self._faults["unknown"]
                near = self.videos if len(unknown) < _SUGGESTIONS else []
                hint = "".join(f" (nearest: {n})" for n in difflib.get_close_matches(name, near, 1))
                unknown.append(f"row {row}: unknown video {name}, which has no results{hint}")
        return {name: found[0] for name, found in matches.items() if len(found) == 1}

    def _spelt_alike(self, labels: pd.Series) -> pd.Series:
        usual: dict[str, str] = {}
        by_use = Counter(labels).most_common()
        names = {name: usual.setdefault(spelling_key(name), name) for name, _ in by_use}
        self.respelt |= {name: other for name, other in names.items() if name != other}
        return labels.map(names)

    def _as_trials(self) -> list[Trial]:
        log, blank = self.log, [""] * len(self.log)
        starts, ends = log["start"].fillna(-np.inf), log["end"].fillna(np.inf)
        ids = [None if n is pd.NA else int(n) for n in log.get("face_id", [pd.NA] * len(log))]
        subjects, conditions = log.get("subject", blank), log.get("condition", blank)
        return list(
            map(Trial, range(len(log)), starts, ends, subjects, conditions, ids, strict=True)
        )
