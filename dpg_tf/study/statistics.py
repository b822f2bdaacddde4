"""Means and differences with intervals over participants, never over frames or trials."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from dpg_tf.study.measures import ratio

CONFIDENCE = 0.95

_DIFFERENCE = ("test", "participants", "difference", "low", "high", "t", "df", "p")


def interval(values: np.ndarray) -> dict[str, np.ndarray]:
    """The mean over the first axis with its t interval, which takes two known values."""
    count, mean, variance = _moments(values)
    reach = stdtrit(count - 1.0, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
    return {"participants": count, "mean": mean, "low": mean - reach, "high": mean + reach}


def condition_means(means: pd.DataFrame, conditions: Sequence[str]) -> pd.DataFrame:
    """`means` has a row per condition and participant, in its index, and a column per measure."""
    parts = [
        pd.DataFrame({"condition": name, "measure": means.columns, **interval(own.to_numpy())})
        for name in conditions
        for own in [of_condition(means, name)]
    ]
    return pd.concat(parts, ignore_index=True)


def differences(means: pd.DataFrame, conditions: Sequence[str]) -> pd.DataFrame:
    """Each later condition minus each earlier one. `p_holm` allows for all rows of the table.

    The test is paired if half of the smaller group or more is in both, and else Welch's.
    """
    tables, rows = {name: of_condition(means, name) for name in conditions}, []
    for earlier, later in combinations(conditions, 2):
        shared = len(tables[later].index.intersection(tables[earlier].index))
        is_paired = 2 * shared >= max(min(len(tables[later]), len(tables[earlier])), 1)
        first, second = tables[later].align(tables[earlier])
        rows += [
            (later, earlier, measure, *_difference(first[measure], second[measure], is_paired))
            for measure in means
        ]
    table = pd.DataFrame(rows, columns=["condition", "reference", "measure", *_DIFFERENCE])
    ordered = table["p"].astype(float).dropna().sort_values()
    return table.assign(p_holm=(ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1))


def of_condition(means: pd.DataFrame, condition: str) -> pd.DataFrame:
    return means[means.index.get_level_values(0) == condition].droplevel(0)


def _difference(first: pd.Series, second: pd.Series, is_paired: bool) -> tuple[object, ...]:
    if is_paired:
        test, (count, difference, variance) = "paired", _moments((first - second).to_numpy())
        df = count - 1.0
    else:
        counts, means, variances = _moments(np.column_stack([first, second]))
        test, count, difference = "Welch", counts.sum(), means[0] - means[1]
        variance = variances.sum()
        df = ratio(variance**2, ratio(variances**2, counts - 1).sum())
    error = np.sqrt(variance)
    reach, t = stdtrit(df, (1 + CONFIDENCE) / 2) * error, ratio(difference, error.round(12))
    figures = difference, difference - reach, difference + reach, t, df, 2 * stdtr(df, -abs(t))
    return test, int(count), *map(float, figures)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count of known values, their mean, and the variance of that mean."""
    count = np.count_nonzero(~np.isnan(values), axis=0)
    mean = ratio(np.nansum(values, axis=0), count)
    return count, mean, ratio(np.nansum((values - mean) ** 2, axis=0), count * (count - 1))
