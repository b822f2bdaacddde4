"""Episodes of each AU, with onset, apex and offset."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from dpg_tf.aus import MAX_LEVEL, parse_au
from dpg_tf.errors import InputError
from dpg_tf.results.schema import SOURCE

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_LEVEL = 1.0
LONGEST_GAP = 1.0
"""Seconds for which an AU can go unmeasured within one episode."""

_PHASES = ("onset", "apex", "offset")


def find_events(table: "pd.DataFrame", level: float = DEFAULT_LEVEL) -> "pd.DataFrame":
    """A row for each time that an AU reaches `level` in a prediction table.

    An episode runs from the first to the last frame at which the AU is above half of `level`, so
    that flicker around `level` does not split it. It ends if the face is lost, or the AU hidden,
    for over a second.
    """
    import pandas as pd

    check_event_level(level)
    keys = [name for name in (SOURCE, "face_id") if name in table]
    aus = {au: name for name in table if (au := parse_au(name))}
    events = []
    for who, face in table[table["success"] == 1].groupby(keys, sort=False):
        times, frames = face["timestamp"].to_numpy(), face["frame"].to_numpy()
        own = [
            (*who, au, *times[rows], face[name].iat[rows[1]], *frames[rows])
            for au, name in aus.items()
            for rows in _episodes(face[name].to_numpy(float), times, level)
        ]
        events += sorted(own, key=lambda event: event[-3])
    names = [*keys, "au", *_PHASES, "peak", *(f"{phase}_frame" for phase in _PHASES)]
    return pd.DataFrame(events, columns=names)


def check_event_level(level: float) -> None:
    if not 0 < level <= MAX_LEVEL:
        raise InputError(f"The event level must be above 0 and at most 5. Received {level}.")


def _episodes(values: np.ndarray, times: np.ndarray, level: float) -> Iterator[np.ndarray]:
    """The rows of each episode's onset, apex and offset."""
    rows = np.flatnonzero(~np.isnan(values))
    values, active = values[rows], values[rows] > level / 2
    joined = active[:-1] & active[1:] & (np.diff(times[rows]).round(6) <= LONGEST_GAP)
    onsets = np.flatnonzero(active & ~np.r_[False, joined])
    offsets = np.flatnonzero(active & ~np.r_[joined, False])
    for onset, offset in zip(onsets, offsets, strict=True):
        apex = onset + values[onset : offset + 1].argmax()
        if values[apex] >= level:
            yield rows[[onset, apex, offset]]
