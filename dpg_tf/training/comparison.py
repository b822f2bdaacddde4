"""Whether fine-tuning helped each AU, judged on the held-out people."""

import numpy as np
import pandas as pd

from dpg_tf.evaluation.metrics import icc

IMPROVED, NO_BETTER, NOT_SHOWN, NEW = "improved", "no better", "not shown", "new"

_BLOCKS, _RESAMPLES, _CONFIDENCE = 10, 1000, 0.8
_LOWEST_ICC = 0.3  # below it, a gain is as likely to come from coding that the face does not show


def compare(labels: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """A row for each AU of `labels`, with its figures and a `result`."""
    rows = {}
    for au in labels:
        pair = pd.concat([before.reindex(columns=[au]), after[au]], axis=1)[labels[au].notna()]
        truth = labels[au].dropna()
        iccs = [float(icc(truth, predicted)) for predicted in pair.to_numpy(float).T]
        squares = pair.sub(truth, axis=0) ** 2
        if au not in before:
            result = NEW
        elif np.isnan(iccs[1]):
            result = NOT_SHOWN
        elif iccs[1] >= max(iccs[0], _LOWEST_ICC) and _is_lower(*squares.to_numpy().T):
            result = IMPROVED
        else:
            result = NO_BETTER
        rows[au] = *iccs, *squares.mean() ** 0.5, result
    columns = ["icc_before", "icc_after", "rmse_before", "rmse_after", "result"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def _is_lower(before: np.ndarray, after: np.ndarray) -> bool:
    """A block bootstrap, since neighbouring frames are too alike to be drawn one by one."""
    gains = [block.sum() for block in np.array_split(before - after, _BLOCKS)]
    draws = np.random.default_rng(0).choice(gains, (_RESAMPLES, _BLOCKS)).sum(axis=1)
    return bool(np.mean(draws > 0) >= _CONFIDENCE)


def as_text(comparison: pd.DataFrame) -> str:
    names = ["ICC before", "ICC after", "RMSE before", "RMSE after", ""]
    return comparison.set_axis(names, axis=1).to_string(float_format="{:.3f}".format, na_rep="-")
