"""The intensity from which each AU counts as present, for OpenFace's `_c` columns."""

from collections.abc import Sequence

import numpy as np

_CANDIDATES = np.arange(0.5, 3.01, 0.05).round(2)
_PRESENT = {"AU45": 2.5}  # half shut: lowered lids are no blink. Other AUs count from level 1
_FEWEST_FRAMES, _FALSE_POSITIVES = 20, 0.05


def presence_thresholds(
    labels: np.ndarray, predictions: np.ndarray, aus: Sequence[str]
) -> dict[str, float]:
    """From (rows, M) held-out frames, for the AUs that are present and absent in enough of them.

    Each has the best F1, and is then raised until few of the absent frames reach it, since AUs are
    rarer in most recordings than in training sets.
    """
    thresholds = {}
    for au, truth, predicted in zip(aus, labels.T, predictions.T, strict=True):
        level = _PRESENT.get(au, 1)
        present, absent = predicted[truth >= level], predicted[truth < level]
        if min(len(present), len(absent)) >= _FEWEST_FRAMES:
            hits, false = ((values >= _CANDIDATES[:, None]).sum(1) for values in (present, absent))
            best = _CANDIDATES[np.argmax(hits / (hits + false + len(present)))]
            cautious = np.quantile(absent, 1 - _FALSE_POSITIVES)
            thresholds[au] = round(float(max(best, cautious)), 2)
    return thresholds
