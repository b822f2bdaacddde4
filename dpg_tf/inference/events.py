"""Episodes of each AU, with onset, apex and offset."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dpg_tf.aus import parse_au
from dpg_tf.inference.columns import SOURCE
from dpg_tf.inference.outputs import check_event_level
from dpg_tf.inference.stream import STATE_SECONDS

_MOMENTS = ("onset", "apex", "offset")


def find_events(table: pd.DataFrame, level: float = 1.0) -> pd.DataFrame:
    """A row for each time that an AU reaches `level` in a prediction table.

    An episode runs from the first to the last frame at which the AU is above half of `level`, so
    that flicker around `level` does not split it. Losing the face for over a second ends it.
    """
    check_event_level(level)
    keys = [name for name in (SOURCE, "face_id") if name in table]
    aus = {au: name for name in table if (au := parse_au(name))}
    events = []
    for who, face in table[table["success"] == 1].groupby(keys, sort=False):
        times, frames = face["timestamp"].to_numpy(), face["frame"].to_numpy()
        own = [
            (*who, au, *times[rows], face[name].iat[rows[1]], *frames[rows])
            for au, name in aus.items()
            for rows in _episodes(face[name].to_numpy(), times, level)
        ]
        events += sorted(own, key=lambda event: event[-3])
    names = [*keys, "au", *_MOMENTS, "peak", *(f"{moment}_frame" for moment in _MOMENTS)]
    return pd.DataFrame(events, columns=names)


def _episodes(values: np.ndarray, times: np.ndarray, level: float) -> Iterator[np.ndarray]:
    """The rows of each episode's onset, apex and offset."""
    active = values > level / 2
    joined = active[:-1] & active[1:] & (np.diff(times) <= STATE_SECONDS)
    onsets = np.flatnonzero(active & ~np.r_[False, joined])
    offsets = np.flatnonzero(active & ~np.r_[joined, False])
    for onset, offset in zip(onsets, offsets, strict=True):
        apex = onset + values[onset : offset + 1].argmax()
        if values[apex] >= level:
            yield np.array([onset, apex, offset])
