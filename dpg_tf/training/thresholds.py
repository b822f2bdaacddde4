"""The intensity from which each AU counts as present, for OpenFace's `_c` columns."""

from collections.abc import Sequence

import numpy as np

_CANDIDATES = np.arange(0.5, 3.01, 0.05).round(2)
_PRESENT = {"AU45": 2.5}  # half shut: lowered lids are no blink. Other AUs count from level 1
_FEWEST_FRAMES = 20


def presence_thresholds(
    labels: np.ndarray, predictions: np.ndarray, aus: Sequence[str]
) -> dict[str, float]:
    """The thresholds with the best F0.5 on (rows, M) held-out frames, for AUs that have enough.

    Precision counts double, since AUs are rarer in most recordings than in training sets.
    """
    thresholds = {}
    for au, truth, predicted in zip(aus, labels.T, predictions.T, strict=True):
        known = ~np.isnan(truth)
        present, called = (
            truth[known] >= _PRESENT.get(au, 1),
            predicted[known] >= _CANDIDATES[:, None],
        )
        if min(present.sum(), (~present).sum()) >= _FEWEST_FRAMES:
            merit = (called & present).sum(axis=1) / (called.sum(axis=1) + present.sum() / 4)
            thresholds[au] = float(_CANDIDATES[merit.argmax()])
    return thresholds
