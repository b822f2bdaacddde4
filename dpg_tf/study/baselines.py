"""Each person's resting level of each AU."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.errors import InputError
from dpg_tf.results.corrections import BASELINE
from dpg_tf.study.log import parse_time, spelling_key
from dpg_tf.study.measures import ratio
from dpg_tf.study.participants import FaceTrial
from dpg_tf.study.recording import Face

AUTO, MARKED = "auto", "marked"
RESTING_QUANTILE = 0.25
"""Of the automatic baseline. Unlike the median, it holds for an AU that is shown half the time."""

_STEPS = 100  # per level, in the histograms that stand in for all of a person's frames
_BINS = MAX_LEVEL * _STEPS + 1


class Baseline(NamedTuple):
    """A person's level of each AU, the frames that it rests on, and how they were chosen."""

    levels: np.ndarray
    frames: np.ndarray
    method: str


class Baselines:
    """Pools each person's recordings. A stretch marked in `dpg review` outranks the method.

    Attributes:
        condition: The log's condition that is the baseline, if that is the method.
        span: The start and end of the baseline in each video, if that is the method.
        method: "auto", the condition, the time range, or "" for none.
    """

    def __init__(self, wanted: str | tuple[float, float] | None, conditions: Sequence[str]) -> None:
        text = "-".join(map(str, wanted)) if isinstance(wanted, tuple | list) else wanted
        text = "" if text is None else str(text).strip()
        self.condition = {spelling_key(name): name for name in conditions}.get(spelling_key(text))
        self.span = None if self.condition else _span(text)
        self.is_automatic = not self.condition and text.lower() == AUTO
        if text and not (self.condition or self.span or self.is_automatic):
            known = ", ".join([name for name in conditions if name][:20]) or "it has none"
            raise InputError(
                f"The baseline must be a condition of the trial log ({known}), a time range such "
                f"as 0-30, or {AUTO}. Received {text!r}."
            )
        self.method = AUTO if self.is_automatic else self.condition or text
        self._sums: dict[tuple[str, str], np.ndarray] = {}
        self._histograms: dict[str, list[np.ndarray]] = defaultdict(list)
        self._aus = 0

    def add(self, face: Face, trials: Sequence[FaceTrial], unlogged: str) -> None:
        """`trials` are all of this face's. If there are none, the face is the person `unlogged`."""
        self._aus = len(face.values)
        if not self.method and BASELINE not in face.columns:
            return
        for person, own, theirs in _people(face, trials, unlogged):
            if BASELINE in face.columns:
                self._add_mean(person, MARKED, face.values[:, own & (face.columns[BASELINE] == 1)])
            if self.condition:
                resting = [each for each in theirs if each.trial.condition == self.condition]
                self._add_mean(person, "", face.values[:, _rows_of(face, resting)])
            elif self.span:
                within = (self.span[0] <= face.times) & (face.times < self.span[1])
                self._add_mean(person, "", face.values[:, own & within])
            elif self.is_automatic:
                self._histograms[person].append(_histogram(face.values, own))

    def by_person(self) -> dict[str, Baseline]:
        found = {name: self._quantiles(parts) for name, parts in self._histograms.items()}
        for (person, kind), (sums, frames) in sorted(self._sums.items()):  # marked ones come last
            found[person] = Baseline(ratio(sums, frames), frames, kind or self.method)
        return {person: baseline for person, baseline in found.items() if baseline.frames.any()}

    def _add_mean(self, person: str, kind: str, values: np.ndarray) -> None:
        known = ~np.isnan(values)
        if known.any():
            totals = np.array([values.sum(axis=1, where=known), known.sum(axis=1)])
            self._sums[person, kind] = self._sums.get((person, kind), 0) + totals

    def _quantiles(self, parts: list[np.ndarray]) -> Baseline:
        bins, counts = np.concatenate(parts, axis=1)
        below = np.bincount(bins, counts, self._aus * _BINS).reshape(-1, _BINS).cumsum(axis=1)
        frames = below[:, -1]
        levels = (below >= RESTING_QUANTILE * frames[:, None]).argmax(axis=1) / _STEPS
        return Baseline(np.where(frames > 0, levels, np.nan), frames.copy(), AUTO)


def _span(text: str) -> tuple[float, float] | None:
    times = [parse_time(part) for part in re.split("[-\N{EN DASH}]", text)]
    return (times[0], times[1]) if len(times) == 2 and times[0] < times[1] < math.inf else None


def _people(
    face: Face, trials: Sequence[FaceTrial], unlogged: str
) -> Iterator[tuple[str, np.ndarray, list[FaceTrial]]]:
    """Each person's rows and trials. If people take turns under one id, the trials part them."""
    by_person = defaultdict(list)
    for own in trials:
        by_person[own.person].append(own)
    for person, theirs in (by_person or {unlogged: []}).items():
        rows = _rows_of(face, theirs) if len(by_person) > 1 else np.ones(len(face.times), bool)
        yield person, rows, theirs


def _rows_of(face: Face, trials: Sequence[FaceTrial]) -> np.ndarray:
    rows = np.zeros(len(face.times), bool)
    for own in trials:
        rows[own.rows] = True
    return rows


def _histogram(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(2, bins): the bins that are not empty, numbered through all AUs, and their counts."""
    steps = ((own[rows & ~np.isnan(own)] * _STEPS).round().astype(int) for own in values)
    counts = np.concatenate([np.bincount(own, minlength=_BINS) for own in steps])
    bins = np.flatnonzero(counts)
    return np.array([bins, counts[bins]], np.int32)
