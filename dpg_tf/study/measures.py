"""The figures of trials.csv: intensity, episodes and blinks of one face in each of its trials."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from dpg_tf.results.events import LONGEST_GAP, find_episodes, shortest
from dpg_tf.study.options import Options
from dpg_tf.study.participants import FaceTrial
from dpg_tf.study.quality import LOW_RATE
from dpg_tf.study.recording import Face, Recording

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
    face, level = trials[0].face, options.event_level
    sums, peaks, active, measured, episodes, seconds = np.zeros((6, len(trials), len(face.values)))
    for n, own in enumerate(trials):
        values = face.values[:, own.rows]
        known = ~np.isnan(values)
        sums[n], measured[n] = values.sum(axis=1, where=known), known.sum(axis=1)
        peaks[n] = np.fmax.reduce(values, axis=1, initial=np.nan)
        active[n] = (values >= level).sum(axis=1)
    bounds = np.array([(own.rows.start, own.rows.stop) for own in trials])
    batches = np.cumsum(np.diff(bounds)) // _ROWS_AT_ONCE
    for first, last in pairwise([*np.unique(batches, return_index=True)[1], len(trials)]):
        reached = np.flatnonzero((peaks[first:last] >= level).any(axis=0))
        for au, *totals in _episodes(recording, face, bounds[first:last], reached, options):
            episodes[first:last, au], seconds[first:last, au] = totals
    starts, ends = np.array([(own.trial.start, own.trial.end) for own in trials]).T
    frames = recording.clock.frames_in(starts, ends, is_cut=bool(recording.source.record.fault))
    blinks = _blinks(recording, face, bounds, frames.clip(1))
    return {
        "mean": ratio(sums, measured),
        "peak": peaks,
        "active": ratio(active, measured),
        "episodes": np.where(measured > 0, episodes, np.nan),
        "episode_duration": ratio(seconds, episodes),
        "coverage": measured / frames.clip(1)[:, None],
        **{name: np.broadcast_to(own[:, None], sums.shape) for name, own in blinks.items()},
    }


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)


def _episodes(
    recording: Recording, face: Face, bounds: np.ndarray, aus: np.ndarray, options: Options
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each of the AUs: its place, and each trial's count of episodes and their seconds.

    The trials are laid end to end with a pause between them, so that one search serves them all.
    """
    rows = np.concatenate([np.arange(*own) for own in bounds])
    trial = np.repeat(np.arange(len(bounds)), np.diff(bounds)[:, 0])
    times = face.times[rows] + trial * (abs(face.times).max(initial=0) + LONGEST_GAP) * 2
    ends = times + recording.clock.lengths[face.places[rows]]
    for au in aus:
        least = shortest(recording.aus[au], options.min_duration)
        found = find_episodes(face.values[au][rows], times, ends, options.event_level, least)
        counts = np.bincount(trial[found.first], minlength=len(bounds))
        yield au, counts, np.bincount(trial[found.first], found.duration, len(bounds))


def _blinks(
    recording: Recording, face: Face, bounds: np.ndarray, frames: np.ndarray
) -> dict[str, np.ndarray]:
    """They are found in the whole recording, or a trial's edge would cut a nap into a blink."""
    lengths, known = recording.clock.lengths[face.places], ~np.isnan(face.eye_closure)
    level = blink_level(recording.source.origin)
    found = find_episodes(face.eye_closure, face.times, face.times + lengths, level, 0)
    onsets, durations = np.zeros((2, len(known)))
    brief = found.duration <= LONGEST_BLINK
    onsets[found.first[brief]], durations[found.first[brief]] = 1, found.duration[brief]
    running = np.zeros((4, len(known) + 1))
    running[:, 1:] = np.cumsum([onsets, durations, known, known * lengths], axis=1)
    counts, seconds, measured, watched = running[:, bounds[:, 1]] - running[:, bounds[:, 0]]
    can_tell = (measured > 0) & (round(recording.clock.rate, 1) >= LOW_RATE)
    counts = np.where(can_tell, counts, np.nan)
    return {
        "blinks": counts,
        "blink_rate": ratio(60 * counts, watched),
        "blink_duration": ratio(seconds, counts),
        "blink_coverage": measured / frames,
    }
