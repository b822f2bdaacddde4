"""Episodes of each AU, with onset, apex, offset and duration."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dpg_tf.aus import MAX_LEVEL, parse_au
from dpg_tf.errors import InputError
from dpg_tf.results.schema import SOURCE

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_LEVEL = 1.0
DEFAULT_MIN_DURATION = 0.1
"""Seconds. By default it spares AU45, since a blink can be shorter."""
BLINK = "AU45"
LONGEST_GAP = 1.0
"""Seconds for which an AU can go unmeasured within one episode."""

_PHASES = ("onset", "apex", "offset")
_CLOCK_SLACK = 0.002  # many files keep time in whole milliseconds


class Episodes(NamedTuple):
    """The rows of each episode's first and last frame, and its seconds."""

    first: np.ndarray
    last: np.ndarray
    duration: np.ndarray


def find_events(
    table: pd.DataFrame, level: float = DEFAULT_LEVEL, min_duration: float | None = None
) -> pd.DataFrame:
    """A row for each time that an AU reaches `level` in a prediction table.

    An episode runs from the first to the last frame at which the AU is above half of `level`, so
    that flicker around `level` does not split it. It ends if the face is lost, or the AU hidden,
    for over a second. Its `duration` includes the time for which its last frame is shown.

    Args:
        min_duration: Shorter episodes are left out. By default 0.1 s, and none for AU45.
    """
    import pandas as pd

    check_event_level(level)
    check_min_duration(min_duration)
    keys = [name for name in (SOURCE, "face_id") if name in table]
    aus = {au: name for name in table if (au := parse_au(name))}
    events = []
    for _, rows in table.groupby(SOURCE, sort=False) if SOURCE in table else [(None, table)]:
        numbers, places = np.unique(rows["frame"], return_index=True)
        lengths = frame_lengths(numbers, rows["timestamp"].to_numpy()[places])
        for who, face in rows[rows["success"] == 1].groupby(keys, sort=False):
            times, frames = face["timestamp"].to_numpy(), face["frame"].to_numpy()
            ends, own = times + lengths[np.searchsorted(numbers, frames)], []
            for au, name in aus.items():
                values = face[name].to_numpy(float)
                found = find_episodes(values, times, ends, level, shortest(au, min_duration))
                for first, last, duration in zip(*found, strict=True):
                    at = [first, first + np.nanargmax(values[first : last + 1]), last]
                    own.append((*who, au, *times[at], values[at[1]], *frames[at], duration))
            events += sorted(own, key=lambda event: event[-4])
    names = [*keys, "au", *_PHASES, "peak", *(f"{phase}_frame" for phase in _PHASES), "duration"]
    return pd.DataFrame(events, columns=names)


def find_episodes(
    values: np.ndarray, times: np.ndarray, ends: np.ndarray, level: float, min_duration: float
) -> Episodes:
    """Those of one AU of one face, whose frames are shown from `times` to `ends`."""
    rows = np.flatnonzero(values > level / 2)
    if not len(rows):
        return Episodes(rows, rows, np.zeros(0))
    lows_before = np.cumsum(values <= level / 2, dtype=np.int32)[rows]
    apart = (np.diff(lows_before) > 0) | (np.diff(times[rows]) > LONGEST_GAP + 1e-6)
    starts = np.flatnonzero(np.append(True, apart))
    first, last = rows[starts], rows[np.append(apart, True)]
    duration = (ends[last] - times[first]).round(4)
    too_short = duration < min_duration - _CLOCK_SLACK  # a photo's unknown duration is not
    kept = (np.maximum.reduceat(values[rows], starts) >= level) & ~too_short
    return Episodes(first[kept], last[kept], duration[kept])


def frame_lengths(frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Seconds for which each of a recording's frames is shown; NaN if there is only one."""
    if len(frames) < 2:
        return np.full(len(frames), np.nan)
    steps = np.diff(frames)
    lengths = np.diff(times) / (steps // np.gcd.reduce(steps))  # lost frames take time too
    return np.r_[lengths, np.median(lengths)]


def shortest(au: str, min_duration: float | None) -> float:
    """The minimum duration that holds for `au`."""
    if min_duration is None:
        return 0 if au == BLINK else DEFAULT_MIN_DURATION
    return min_duration


def check_event_level(level: float) -> None:
    if not 0 < level <= MAX_LEVEL:
        raise InputError(f"The event level must be above 0 and at most 5. Received {level}.")


def check_min_duration(seconds: float | None) -> None:
    if seconds is not None and not 0 <= seconds < math.inf:
        raise InputError(
            f"An episode's minimum duration must be 0 seconds or more. Received {seconds}."
        )
