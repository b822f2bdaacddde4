"""ICC(3,1) and mean absolute error, per AU. A figure that is undefined is NaN."""

import numpy as np
from numpy.typing import ArrayLike

from dpg_tf.aus import UNKNOWN_CODE
from dpg_tf.errors import InputError


def icc(y_true: ArrayLike, y_pred: ArrayLike) -> np.ndarray:
    """ICC(3,1) of Shrout and Fleiss between labels and predictions: (frames, M) -> (M,).

    For two raters, (BMS - EMS) / (BMS + EMS) equals 2 cov / (var + var). A pair with a NaN or the
    unknown label 9 is left out. The result is NaN if the labels never vary, as when they never
    show the AU: there is then nothing to agree with.
    """
    return icc_of(moments(y_true, y_pred))


def mae(y_true: ArrayLike, y_pred: ArrayLike) -> np.ndarray:
    """Mean absolute error: (frames, M) -> (M,). Pairs are left out as in `icc`."""
    return mae_of(moments(y_true, y_pred))


def moments(y_true: ArrayLike, y_pred: ArrayLike) -> np.ndarray:
    """All that the metrics need of some frames, as a (7, M) array that `pool` can merge.

    The rows: pairs, mean label, mean prediction, the two sides' summed squared deviations, summed
    products of deviations, summed absolute errors, and the labels' own squared deviations.
    """
    true, predicted = np.asarray(y_true, np.float64), np.asarray(y_pred, np.float64)
    if true.shape != predicted.shape or true.ndim not in (1, 2):
        raise InputError(
            "y_true and y_pred must have the same shape, (frames, AUs) or (frames,); "
            f"received {true.shape} and {predicted.shape}."
        )
    paired = ~(np.isnan(true) | np.isnan(predicted) | (true == UNKNOWN_CODE))
    true_mean, true_off = _centre(true, paired)
    predicted_mean, predicted_off = _centre(predicted, paired)
    squares = (true_off**2 + predicted_off**2).sum(0)
    products = (true_off * predicted_off).sum(0)
    errors = np.abs(true - predicted).sum(0, where=paired)
    sums = [squares, products, errors, (true_off**2).sum(0)]
    return np.array([paired.sum(0), true_mean, predicted_mean, *sums])


def pool(parts: np.ndarray, repeats: np.ndarray | None = None) -> np.ndarray:
    """The moments of (parts, 7, M) taken together, each part counted `repeats` times."""
    counts, true_means, predicted_means, squares, products, errors, spread = parts.swapaxes(0, 1)
    times = np.ones((len(parts), 1)) if repeats is None else repeats[:, None]
    weights = times * counts
    true_mean, true_off = _centre(true_means, weights)
    predicted_mean, predicted_off = _centre(predicted_means, weights)
    squares = times * squares + weights * (true_off**2 + predicted_off**2)
    products = times * products + weights * true_off * predicted_off
    spread = times * spread + weights * true_off**2
    sums = [term.sum(0) for term in (squares, products, times * errors, spread)]
    return np.array([weights.sum(0), true_mean, predicted_mean, *sums])


def icc_of(moments: np.ndarray) -> np.ndarray:
    return ratio(2 * moments[4], moments[3] * (moments[6] > 0))


def within_icc_of(parts: np.ndarray) -> np.ndarray:
    """The ICC of (parts, 7, M) moments once each part's own means are taken out."""
    return icc_of(parts.sum(0))


def mae_of(moments: np.ndarray) -> np.ndarray:
    return ratio(moments[5], moments[0])


def defined_mean(values: ArrayLike) -> np.ndarray:
    """The mean along the last axis of the figures that are defined; NaN if none is."""
    values = np.asarray(values, np.float64)
    return ratio(np.nansum(values, -1), (~np.isnan(values)).sum(-1))


def _centre(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of each column, and the deviations from it (0 where the weight is 0)."""
    used = weights > 0
    # Measured from a value of its own, a constant column deviates by exactly 0, not by rounding.
    origin = np.where(used.any(0), values.max(0, where=used, initial=-np.inf), 0)
    shifted = np.where(used, values - origin, 0)
    mean = (shifted * weights).sum(0) / np.maximum(weights.sum(0), 1)
    return origin + mean, np.where(used, shifted - mean, 0)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where `bottom` is 0."""
    return top / np.where(bottom > 0, bottom, np.nan)
