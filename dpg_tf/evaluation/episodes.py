"""Agreement on episodes: which of the coded ones are found, and how near their onsets."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dpg_tf.evaluation.metrics import ratio
from dpg_tf.results.events import DEFAULT_LEVEL, Episodes, find_episodes, frame_lengths, shortest


def episode_scores(
    table: pd.DataFrame,
    times: np.ndarray,
    coded: np.ndarray,
    predictions: np.ndarray,
    aus: Sequence[str],
) -> dict[str, np.ndarray]:
    """(M,) figures, from a clean table's timestamps, `presence_labels` and intensities.

    Both sides' episodes are found as `dpg predict --events` finds them, in the frames that have
    both a label and a prediction.
    """
    totals = np.zeros((4, len(aus)))
    for rows in table.groupby(["subject", "video"]).indices.values():
        rows = rows[~np.isnan(times[rows])]
        starts = times[rows]
        ends = starts + frame_lengths(table["frame"].to_numpy()[rows], starts)
        for column, au in enumerate(aus if len(rows) > 1 else ()):
            sides = np.array([DEFAULT_LEVEL * coded[rows, column], predictions[rows, column]])
            sides[:, np.isnan(sides).any(0)] = np.nan
            true, found = (
                find_episodes(side, starts, ends, DEFAULT_LEVEL, shortest(au, None))
                for side in sides
            )
            lags = [starts[second] - starts[first] for first, second in _matches(true, found)]
            totals[:, column] += len(true.first), len(found.first), len(lags), np.abs(lags).sum()
    true_count, found_count, matched, lag = totals
    return {
        "episodes_coded": true_count,
        "episodes_predicted": found_count,
        "episodes_matched": matched,
        "episode_f1": ratio(2 * matched, (true_count + found_count) * (true_count > 0)),
        "onset_error": ratio(lag, matched),
    }


def _matches(true: Episodes, found: Episodes) -> Iterator[tuple[int, int]]:
    """The first rows of overlapping episodes, each in one pair at most, in as many as can be."""
    one = other = 0
    while one < len(true.first) and other < len(found.first):
        if true.last[one] < found.first[other]:
            one += 1
        elif found.last[other] < true.first[one]:
            other += 1
        else:
            yield true.first[one], found.first[other]
            one, other = one + 1, other + 1
