"""The figures of trials.csv: intensity, episodes and blinks of one face in each of its trials."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dpg_tf.results.events import LONGEST_GAP, find_episodes, shortest
from dpg_tf.study.options import Options
from dpg_tf.study.participants import FaceTrial
from dpg_tf.study.quality import LOW_RATE
from dpg_tf.study.recording import Recording

BLINK_LEVEL = 2.0
"""Lowered lids stay below it. OpenFace's AU45 rises less in a blink, so it gets half of this."""
LONGEST_BLINK = 0.5
"""Seconds. Eyes that stay shut for longer do not blink."""

_ROWS_AT_ONCE = 2**17


def blink_level(origin: dict[str, object]) -> float:
    return BLINK_LEVEL if origin["marks_hidden"] else BLINK_LEVEL / 2


def measure_trials(
    recording: Recording, trials: Sequence[FaceTrial], options: Options
) -> dict[str, np.ndarray]:
    """Each figure as (trials, AUs), for trials of one face. What was not measured is NaN."""
    batches = np.cumsum([own.rows.stop - own.rows.start for own in trials]) // _ROWS_AT_ONCE
    edges = [*np.unique(batches, return_index=True)[1], len(trials)]
    parts = [_measure(recording, trials[first:last], options) for first, last in pairwise(edges)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)


def _measure(
    recording: Recording, trials: Sequence[FaceTrial], options: Options
) -> dict[str, np.ndarray]:
    face, clock, level = trials[0].face, recording.clock, options.event_level
    sums, peaks, active, measured, episodes, seconds = np.zeros((6, len(trials), len(face.values)))
    for n, own in enumerate(trials):
        values = face.values[:, own.rows]
        known = ~np.isnan(values)
        sums[n], measured[n] = values.sum(axis=1, where=known), np.count_nonzero(known, axis=1)
        peaks[n] = np.fmax.reduce(values, axis=1, initial=np.nan)
        active[n] = np.count_nonzero(values >= level, axis=1)
    joined = _EndToEnd(recording, trials)
    for row in np.flatnonzero((peaks >= level).any(axis=0)):
        least = shortest(recording.aus[row], options.min_duration)
        episodes[:, row], seconds[:, row] = joined.episodes(face.values[row], level, least)
    starts, ends = np.array([(own.trial.start, own.trial.end) for own in trials]).T
    frames = clock.frames_in(starts, ends, is_cut=bool(recording.source.record.fault))
    blinks = _blinks(recording, joined, face.eye_closure, frames)
    return {
        "mean": ratio(sums, measured),
        "peak": peaks,
        "active": ratio(active, measured),
        "episodes": np.where(measured > 0, episodes, np.nan),
        "episode_duration": ratio(seconds, episodes),
        "coverage": measured / np.maximum(frames[:, None], measured).clip(1),
        **{name: np.broadcast_to(own[:, None], sums.shape) for name, own in blinks.items()},
    }


class _EndToEnd:
    """Trials laid end to end with a pause between them, so that one search serves them all."""

    def __init__(self, recording: Recording, trials: Sequence[FaceTrial]) -> None:
        face, self._count = trials[0].face, len(trials)
        ranges = [np.arange(own.rows.start, own.rows.stop) for own in trials]
        self._rows = np.concatenate(ranges)
        self._trial = np.repeat(np.arange(len(trials)), list(map(len, ranges)))
        self._lengths = recording.clock.lengths[face.places[self._rows]]
        times = face.times[self._rows]
        stride = (np.ptp(times) if len(times) else 0) + 2 * LONGEST_GAP
        self._times = times + stride * self._trial
        self._ends = self._times + self._lengths

    def episodes(
        self, values: np.ndarray, level: float, least: float, most: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each trial, how many there are and the sum of their seconds."""
        found = find_episodes(values[self._rows], self._times, self._ends, level, least)
        kept = ~(found.duration > most)  # a photo's unknown duration is no reason to drop it
        return self._totals(self._trial[found.first[kept]], found.duration[kept])

    def measured(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each trial, the frames in which there is a value and the sum of their seconds."""
        known = ~np.isnan(values[self._rows])
        return self._totals(self._trial[known], self._lengths[known])

    def _totals(self, trial: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.bincount(trial, None, self._count), np.bincount(trial, seconds, self._count)


def _blinks(
    recording: Recording, joined: _EndToEnd, closure: np.ndarray, frames: np.ndarray
) -> dict[str, np.ndarray]:
    level = blink_level(recording.source.origin)
    counts, seconds = joined.episodes(closure, level, 0, LONGEST_BLINK)
    measured, watched = joined.measured(closure)
    can_tell = (measured > 0) & (round(recording.clock.rate, 1) >= LOW_RATE)
    counts = np.where(can_tell, counts, np.nan)
    return {
        "blinks": counts,
        "blink_rate": ratio(60 * counts, watched),
        "blink_duration": ratio(seconds, counts),
        "blink_coverage": measured / np.maximum(frames, measured).clip(1),
    }
