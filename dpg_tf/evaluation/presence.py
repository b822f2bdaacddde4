"""Agreement on whether an AU is present, frame by frame."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dpg_tf.evaluation.metrics import ratio
from dpg_tf.labels import PRESENCE


def presence_labels(table: pd.DataFrame, aus: Sequence[str]) -> np.ndarray:
    """(rows, M) of 0, 1 or NaN: the presence column where it is known, or else any intensity."""
    stated = table.reindex(columns=[au + PRESENCE for au in aus]).to_numpy(float)
    levels = table.reindex(columns=list(aus)).to_numpy(float)
    return np.where(np.isnan(stated), np.sign(levels), stated)


def presence_scores(
    coded: np.ndarray, predictions: np.ndarray, thresholds: Sequence[float]
) -> dict[str, np.ndarray]:
    """(M,) figures, from (rows, M) `presence_labels` and intensities.

    As with the ICC, F1 is undefined for an AU that is never coded as present, and Cohen's kappa
    for one whose labels never vary.
    """
    paired = ~np.isnan(coded + predictions)
    present, found = paired & (coded == 1), paired & (predictions >= thresholds)
    frames, positives, calls, hits = (
        marks.sum(0).astype(float) for marks in (paired, present, found, present & found)
    )
    by_chance = positives * (frames - calls) + calls * (frames - positives)
    varies = (positives > 0) & (positives < frames)
    return {
        "precision": ratio(hits, calls),
        "recall": ratio(hits, positives),
        "f1": ratio(2 * hits, (positives + calls) * (positives > 0)),
        "kappa": ratio(2 * (hits * frames - positives * calls), by_chance * varies),
    }
