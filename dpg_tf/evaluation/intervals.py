"""Prediction intervals per AU, by split conformal calibration on held-out subjects.

An interval is the prediction plus or minus a radius that depends on the AU and on the band that
the prediction falls in, since errors grow with intensity.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_BAND_EDGES = (0.5, 1.5, 2.5)
_STEPS_PER_LEVEL = 100
_STEPS = MAX_LEVEL * _STEPS_PER_LEVEL + 1
_TRIED_LEVELS = 20
_MAX_GROUPS = 50


def calibrate(
    table: pd.DataFrame, predictions: np.ndarray, aus: Sequence[str], coverage: float = 0.9
) -> dict[str, Any]:
    """Plain data for `ModelInfo.intervals`, from (rows, M) predictions for unseen subjects.

    Errors differ from person to person, so a plain quantile of a few people's errors covers too
    little of the next one's. The quantile is therefore raised until intervals that are fitted
    without each subject in turn cover that subject's frames, on average, as often as asked.
    """
    if not 0 < coverage < 1:
        raise InputError(f"`coverage` must lie between 0 and 1; received {coverage}.")
    subjects, names = table["subject"].factorize()
    predictions = np.clip(predictions, 0, MAX_LEVEL)
    radii = {}
    for au, predicted in zip(aus, predictions.T, strict=True):
        counts = _error_counts(table[au].to_numpy(), predicted, subjects % _MAX_GROUPS)
        steps = _radius_steps(counts.sum(0), _safe_level(counts, coverage))
        radii[au] = (steps / _STEPS_PER_LEVEL).tolist()
    return {"coverage": coverage, "subjects": len(names), "edges": [*_BAND_EDGES], "radii": radii}


def widen(
    intervals: dict[str, Any], predictions: np.ndarray, opinions: np.ndarray, aus: Sequence[str]
) -> dict[str, Any]:
    """The intervals, with room for how far other models disagree on faces that have no labels.

    `predictions` are (rows, M) and `opinions` (models, rows, M). That disagreement is taken to be
    independent of the errors on the labelled faces, so the radii add in quadrature.
    """
    gaps = np.abs(np.clip(opinions, 0, MAX_LEVEL) - predictions)
    bands, radii = np.digitize(predictions, intervals["edges"]), {}
    for column, au in enumerate(aus):
        spreads = [0.0]
        for band in range(len(intervals["edges"]) + 1):
            own = gaps[:, bands[:, column] == band, column]
            own = own[~np.isnan(own)]
            spreads.append(np.quantile(own, intervals["coverage"]) if len(own) else spreads[-1])
        wider = np.hypot(intervals["radii"][au], spreads[1:])
        radii[au] = wider.clip(0, MAX_LEVEL).round(2).tolist()
    return {**intervals, "radii": radii}


def bounds(
    intervals: dict[str, Any] | None, predictions: np.ndarray, aus: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends, within 0-5, for (rows, M) predictions. NaN stays NaN."""
    intervals = require_intervals(intervals)
    radii = np.array([intervals["radii"][au] for au in aus])
    radius = radii[np.arange(len(aus)), np.digitize(predictions, intervals["edges"])]
    return np.clip(predictions - radius, 0, MAX_LEVEL), np.clip(predictions + radius, 0, MAX_LEVEL)


def require_intervals(intervals: dict[str, Any] | None) -> dict[str, Any]:
    if not intervals:
        raise InputError(
            "The model has no prediction intervals: they need subjects held out in training."
        )
    return intervals


def _error_counts(labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(groups, bands, steps): how many frames have an error of at most each step."""
    errors = np.abs(labels.astype(float) - predicted)
    known = ~np.isnan(errors)
    steps = np.ceil(errors[known] * _STEPS_PER_LEVEL).astype(int)
    counts = np.zeros((groups.max() + 1, len(_BAND_EDGES) + 1, _STEPS))
    np.add.at(counts, (groups[known], np.digitize(predicted[known], _BAND_EDGES), steps), 1)
    return counts.cumsum(-1)


def _radius_steps(counts: np.ndarray, level: float) -> np.ndarray:
    """The conformal quantile of each band. One with too few frames gets the whole scale."""
    needed = level * (counts[..., -1:] + 1)
    return np.minimum((counts < needed).sum(-1), _STEPS - 1)


def _safe_level(counts: np.ndarray, coverage: float) -> float:
    others, frames = counts.sum(0) - counts, counts[..., -1].sum()
    for level in np.linspace(coverage, 1, _TRIED_LEVELS, endpoint=False):
        covered = np.take_along_axis(counts, _radius_steps(others, level)[..., None], -1).sum()
        if covered >= coverage * frames:
            break
    return level
