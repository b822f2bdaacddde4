"""Keeps the head's memory short. A long one adapts to the face, so the output drifts.

Each window runs twice, from the carried state and from an empty one, and the two must agree
towards its end.
"""

import keras
from keras import ops

from dpg_tf.models.dpg import advance
from dpg_tf.training.losses import Loss, Tensor, Total

_WEIGHT, _PHOTO_WEIGHT = 3.0, 0.5
_SETTLING_SHARE = 0.75  # of the window


def advance_twice(head: keras.Model, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Predictions (2, batch, time, M), from `state` and from zeros, and the state after `state`."""
    both = ops.concatenate([features, features]), ops.concatenate([state, ops.zeros_like(state)])
    predicted, after = advance(head, *both)
    return ops.stack(ops.split(predicted, 2)), ops.split(after, 2)[0]


def with_memory_penalty(loss: Loss) -> Loss:
    """`loss` for the predictions of `advance_twice`, plus their late differences.

    The first step from the empty state counts too, since it is all that a photo gets.
    """

    def with_penalty(labels: Tensor, predicted: Tensor, total: Total) -> Tensor:
        carried, fresh = ops.unstack(predicted, 2)
        settled = int(_SETTLING_SHARE * carried.shape[1])
        gaps = ops.sum(ops.abs(carried - fresh)[:, settled:], axis=-1)
        sums = total(ops.stack([ops.sum(gaps), ops.sum(ops.ones_like(gaps))]))
        photo = loss(labels[:, :1], fresh[:, :1], total)
        return loss(labels, carried, total) + _PHOTO_WEIGHT * photo + _WEIGHT * sums[0] / sums[1]

    return with_penalty
