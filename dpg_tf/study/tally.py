"""Takes a study's recordings one at a time, and keeps only what the summary needs of each."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.results.origin import scale_of
from dpg_tf.study.baselines import Baselines
from dpg_tf.study.measures import measure_trials
from dpg_tf.study.options import Options
from dpg_tf.study.participants import FaceTrial, Participants
from dpg_tf.study.plan import Trial
from dpg_tf.study.quality import face_quality
from dpg_tf.study.recording import Recording
from dpg_tf.study.synchrony import synchrony
from dpg_tf.study.time_courses import TimeCourses

MAX_PEOPLE = 4
"""In a larger group, no pairs are formed."""


class Rows:
    """A table that is gathered as keys, each with an array of figures for the AUs."""

    def __init__(self, *keys: str) -> None:
        self._names, self._keys = keys, list[tuple[Any, ...]]()
        self._figures: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, keys: Sequence[tuple[Any, ...]], figures: dict[str, np.ndarray]) -> None:
        self._keys += keys
        for name, own in figures.items():
            self._figures[name].append(np.array(own, ndmin=2))  # a view would hold its base

    def take(self) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """The keys in order, and each figure as (keys, AUs). Nothing is kept."""
        keys = pd.DataFrame(self._keys, columns=self._names).sort_values(list(self._names[:3]))
        names, self._keys = list(self._figures), []
        figures = {name: np.concatenate(self._figures.pop(name))[keys.index] for name in names}
        return keys.reset_index(drop=True), figures


class Tally:
    """`groups` says, for each of the log's conditions, under which name it is compared."""

    def __init__(self, options: Options, baselines: Baselines, groups: dict[str, str]) -> None:
        self._options, self.baselines, self.groups = options, baselines, groups
        self.quality: dict[int, list[dict[str, Any]]] = {}
        self.time_courses = TimeCourses()
        self.trials = Rows(
            *("place", "face_id", "face_name", "source", "model", "start", "end"),
            *("person", "is_participant", "group"),
        )
        self.pairs = Rows("place", "face_a", "face_b", "source", "start", "end", "pair", "group")

    def add(self, place: int, video: str, recording: Recording, trials: Sequence[Trial]) -> None:
        model, people = scale_of(recording.source.origin), Participants(recording, video)
        made = {"corrections": recording.source.corrections, "model": model}
        self.quality[place] = [
            {"video": video, **face_quality(recording, face), **made} for face in recording.faces
        ]
        found = people.in_trials(trials)
        by_face: dict[int, list[FaceTrial]] = defaultdict(list)
        for own in found:
            by_face[own.face.face_id].append(own)
        for face in recording.faces:
            self.baselines.add(face, by_face.get(face.face_id, []), people.name_of(face))
        for theirs in by_face.values():
            figures, keys = measure_trials(recording, theirs, self._options), []
            for own, coverage in zip(theirs, figures["coverage"], strict=True):
                span, group = _span(own.trial, recording), self.groups[own.trial.condition]
                who = own.person, own.is_participant, group
                keys.append(
                    (own.trial.place, own.face.face_id, own.face.name, video, model, *span, *who)
                )
                if own.is_participant:
                    self.time_courses.add(own, group, span, coverage >= self._options.min_coverage)
            self.trials.add(keys, figures)
        self._add_pairs(video, recording, people, found)

    def _add_pairs(
        self, video: str, recording: Recording, people: Participants, found: Sequence[FaceTrial]
    ) -> None:
        """Rows of the log with the same times are one trial of several people."""
        by_span = defaultdict(list)
        for own in found:
            by_span[_span(own.trial, recording)].append(own)
        for (start, end), theirs in by_span.items() if math.isfinite(recording.clock.end) else ():
            names = {face: people.name_of(face) for face in people.regular}
            names |= {own.face: own.person for own in theirs if own.is_participant}
            trial, faces = theirs[0].trial, sorted(names, key=lambda face: face.face_id)
            for a, b in combinations(faces, 2) if len(faces) <= MAX_PEOPLE else ():
                if people.are_together(a, b):
                    pair = " and ".join(sorted([names[a], names[b]]))
                    key = (trial.place, a.face_id, b.face_id, video, start, end, pair)
                    until = min(end, recording.clock.end)
                    figures = synchrony(a, b, start, until, self._options)
                    self.pairs.add([(*key, self.groups[trial.condition])], figures)


def _span(trial: Trial, recording: Recording) -> tuple[float, float]:
    """In numbers, also for a whole video. A photo's end is NaN."""
    if math.isfinite(trial.start):
        return trial.start, trial.end
    return float(next(iter(recording.clock.times), 0)), round(float(recording.clock.end), 4)
