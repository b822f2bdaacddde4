"""Whether fine-tuning helped each AU, judged on the held-out people."""

import numpy as np
import pandas as pd

from dpg_tf.evaluation.metrics import icc_of, moments, pool

IMPROVED, NO_BETTER, UNCHECKED, NEW = "improved", "no better", "not shown", "new"

_BLOCKS, _RESAMPLES, _CONFIDENCE = 10, 500, 0.8
_LOWEST_ICC = 0.3  # below it, a gain is as likely to come from coding that the face does not show


def compare(labels: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """A row for each AU of `labels`, with its figures and a `result`.

    An AU has improved if its error is lower and its ICC is not, in most resamples of stretches
    of the frames. Neighbouring frames are too alike to be drawn one by one.
    """
    rows = {}
    for au in labels:
        coded = labels[au].notna().to_numpy()
        truth = labels[au].to_numpy(float)[coded]
        both = np.column_stack([before.reindex(columns=[au]), after[au]])[coded]
        figures = _figures(truth, both) if coded.any() else np.full((1, 2, 2), np.nan)
        iccs, errors = figures.swapaxes(0, 1)
        wins = (errors[:, 1] < errors[:, 0]) & (iccs[:, 1] >= iccs[:, 0])
        if au not in before:
            result = NEW
        elif np.isnan(iccs[0, 1]):
            result = UNCHECKED
        else:
            steady = wins[~np.isnan(iccs[:, 1])].mean() >= _CONFIDENCE
            result = IMPROVED if wins[0] and steady and iccs[0, 1] >= _LOWEST_ICC else NO_BETTER
        rows[au] = *iccs[0], *errors[0], result
    columns = ["icc_before", "icc_after", "rmse_before", "rmse_after", "result"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def _figures(truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """(draws, ICC and RMSE, models), first for the frames as they are and then for resamples."""
    blocks = np.array_split(np.arange(len(truth)), min(_BLOCKS, len(truth)))
    truths = np.broadcast_to(truth[:, None], predictions.shape)
    parts = np.array([moments(truths[rows], predictions[rows]) for rows in blocks])
    squares = np.array([np.square(truths - predictions)[rows].sum(0) for rows in blocks])
    even = np.ones(len(blocks))
    draws = np.random.default_rng(0).multinomial(len(blocks), even / len(blocks), _RESAMPLES)
    sizes = list(map(len, blocks))
    return np.array(
        [
            [icc_of(pool(parts, times)), np.sqrt(times @ squares / (times @ sizes))]
            for times in [even, *draws]
        ]
    )


def as_text(comparison: pd.DataFrame) -> str:
    names = ["ICC before", "ICC after", "RMSE before", "RMSE after", ""]
    return comparison.set_axis(names, axis=1).to_string(float_format="{:.3f}".format, na_rep="-")
