"""The paper's loss and its remedies, in keras.ops, so that any backend can use them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from dpg_tf.aus import LEVELS, MAX_LEVEL

Tensor = Any
Total = Callable[[Tensor], Tensor]  # adds a tensor over all the devices that share a batch
Loss = Callable[[Tensor, Tensor, Total], Tensor]

_MAX_WEIGHT = 10.0  # or a level that occurs in a handful of frames would rule the loss
_VARIANCE_FLOOR = 0.01  # keeps the concordance defined for an AU that rests through a batch


def level_weights(labels: np.ndarray, power: float) -> np.ndarray:
    """(M, 6) weights that go as each level's frequency to the `-power`, and average 1 per AU.

    `labels` is (frames, M) with NaN for unknown. Power 0 leaves the levels as they are, and
    power 1 gives each level the same say.
    """
    weights = np.ones((labels.shape[1], LEVELS), np.float32)
    for au, column in enumerate(labels.T):
        levels = np.rint(column[~np.isnan(column)]).astype(int)
        if len(levels):
            counts = np.bincount(levels, minlength=LEVELS)
            raw = np.minimum((counts.max() / np.maximum(counts, 1)) ** power, _MAX_WEIGHT)
            weights[au] = raw / raw[levels].mean()
    return weights


@dataclass(frozen=True, eq=False)
class IntensityLoss:
    """Eq. 10, masked, with optional rebalancing and a concordance term. `model.compile` takes it.

        loss = sum over AUs of  mean(w(y) * (y - p)^2)  +  concordance * (1 - CCC(y, p))
                                +  traces * mean((tanh y - tanh p)^2)

    Labels `y` and predictions `p` are (..., M). NaN marks an unknown label, and each AU's mean
    and concordance correlation (Lin, 1989) run over its known labels in the batch. With the
    defaults and no NaN, this is Eq. 10. `weights` comes from `level_weights`. The last term
    magnifies the low levels, so that a trace of an AU stands out from a resting face.
    """

    weights: np.ndarray | None = None
    concordance: float = 0.0
    traces: float = 0.0

    def __call__(self, y_true: Tensor, y_pred: Tensor, total: Total = lambda sums: sums) -> Tensor:
        n_aus = y_pred.shape[-1]
        y = ops.reshape(ops.cast(y_true, "float32"), (-1, n_aus))
        known = ops.logical_not(ops.isnan(y))
        y = ops.where(known, y, 0.0)
        p = ops.where(known, ops.reshape(ops.cast(y_pred, "float32"), (-1, n_aus)), 0.0)

        terms = [
            ops.cast(known, "float32"),
            self._weigh(y) * (y - p) ** 2 + self.traces * (ops.tanh(y) - ops.tanh(p)) ** 2,
            y,
            p,
            y * p,
            y**2 + p**2,
        ]
        count, *sums = ops.unstack(total(ops.sum(ops.stack(terms), axis=1)), num=len(terms))
        error, mean_y, mean_p, product, squares = (s / ops.maximum(count, 1.0) for s in sums)

        chance = mean_y * mean_p
        agreement = 2 * (product - chance) / (squares - 2 * chance + _VARIANCE_FLOOR)
        return ops.sum(error + self.concordance * ops.where(count > 0, 1 - agreement, 0.0))

    def _weigh(self, y: Tensor) -> Tensor:
        if self.weights is None:
            return 1.0
        levels = ops.cast(ops.clip(ops.round(y), 0, MAX_LEVEL), "int32")
        return ops.sum(ops.one_hot(levels, LEVELS) * self.weights, axis=-1)


def with_asymmetry(loss: Loss) -> Loss:
    """For (..., 2 M) values: `loss` on the M levels, and the squared error of their asymmetry."""

    def both(y_true: Tensor, y_pred: Tensor, total: Total) -> Tensor:
        (levels, sides), predicted = (ops.split(y, 2, axis=-1) for y in (y_true, y_pred))
        return loss(levels, predicted[0], total) + IntensityLoss()(sides, predicted[1], total)

    return both
