"""How two people's AUs move together: windowed, lagged correlation against shuffled windows."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dpg_tf.study.measures import ratio
from dpg_tf.study.options import Options
from dpg_tf.study.recording import Face
from dpg_tf.study.time_courses import STEP, binned

SHUFFLES = 999
BLOCK = 15
"""Windows are shuffled within runs of at most this many, so a slow drift is no synchrony."""
LONGEST_FILLED_GAP = 0.5

_FLAT = 1e-4  # a standard deviation below the tables' last decimal


def synchrony(
    first: Face, second: Face, start: float, end: float, options: Options
) -> dict[str, np.ndarray]:
    """Figures for each AU, over a stretch that is cut into consecutive windows.

    Each window of `first` is correlated with `second` at every lag, and the highest is its peak.
    A window counts if both faces vary in it and neither has a gap, lags included. A lag at which
    `second` is flat has a correlation of 0.

    Returns:
        `windows` that count; `r`, their mean peak; the `lag` with the highest mean correlation,
        positive if `second` follows; `r_shuffled`, the mean peak of windows from different times;
        and `p`, the share of shuffles, the true order among them, that reach `r`.
    """
    size, reach = round(options.window / STEP), round(options.max_lag / STEP)
    steps, aus = int((end - start) / STEP + 1e-6), len(first.values)
    leader, follower = (_resampled(face, start, steps) for face in (first, second))
    count = max(steps - 2 * reach, 0) // size
    by_lag, apart = np.zeros((2, aus, 2 * reach + 1)), np.zeros((2, aus))
    orders = np.zeros((2, aus, 1 + SHUFFLES))
    for block in np.array_split(np.arange(count), -(-count // BLOCK)) if count else ():
        span = slice(block[0] * size, (block[-1] + 1) * size + 2 * reach)
        correlations = _correlations(leader[:, span], follower[:, span], size, reach)
        peaks, own = _totals(correlations.max(axis=2)), np.eye(len(block), dtype=bool)
        by_lag += _totals(correlations.diagonal(axis1=1, axis2=3)).sum(axis=3)
        apart += peaks[..., ~own].sum(axis=2)
        orders += peaks.reshape(2, aus, -1) @ _orders(len(block))
    means, r_shuffled, windows = ratio(*orders), ratio(*apart), orders[1, :, 0]
    r = means[:, 0]
    p = ratio((means >= r[:, None] - 1e-6).sum(axis=1), (orders[1] > 0).sum(axis=1))
    return {
        "windows": windows.astype(int),
        "r": r,
        "lag": np.where(windows > 0, (by_lag[0].argmax(axis=1) - reach) * STEP, np.nan),
        "r_shuffled": np.where(windows > 0, r_shuffled, np.nan),
        "p": np.where(np.isnan(r + r_shuffled), np.nan, p),
    }


def _resampled(face: Face, start: float, steps: int) -> np.ndarray:
    """(AUs, steps), with short gaps filled by straight lines."""
    values = ratio(*binned(face.values, face.times, start, STEP, steps))
    lost, places = np.isnan(values), np.arange(steps)
    if lost.any():
        before = np.maximum.accumulate(np.where(lost, -steps, places), axis=1)
        after = np.minimum.accumulate(np.where(lost, steps, places)[:, ::-1], axis=1)[:, ::-1]
        is_short = after - before <= 1 + round(LONGEST_FILLED_GAP / STEP)
        au, step = np.nonzero(lost & is_short & (before >= 0) & (after < steps))
        left, right = before[au, step], after[au, step]
        share = (step - left) / (right - left)
        values[au, step] = (1 - share) * values[au, left] + share * values[au, right]
    return values


def _correlations(leader: np.ndarray, follower: np.ndarray, size: int, reach: int) -> np.ndarray:
    """(AUs, follower's windows, lags, leader's windows), NaN for windows that do not count."""
    aus, steps = leader.shape
    windows = leader[:, reach : steps - reach].reshape(aus, -1, size)
    windows = windows - windows.mean(axis=2, keepdims=True)
    spreads = windows.std(axis=2, keepdims=True)
    windows = windows / np.where(spreads > _FLAT, spreads * size, np.nan)

    starts = np.arange(windows.shape[1])[:, None] * size + np.arange(2 * reach + 1)
    shifted = sliding_window_view(follower, size, axis=1)[:, starts.ravel()]
    squares, sums = np.einsum("ijk,ijk->ij", shifted, shifted), shifted @ np.ones(size)
    spreads = np.sqrt(abs(squares / size - (sums / size) ** 2)).reshape(aus, *starts.shape)
    counts = spreads.max(axis=2, keepdims=True) > _FLAT
    spreads = np.where(counts, np.where(spreads > _FLAT, spreads, np.inf), np.nan)
    # With the leader centred, the follower's mean drops out of the product.
    return (shifted @ windows.mT).reshape(*spreads.shape, -1) / spreads[..., None]


def _totals(values: np.ndarray) -> np.ndarray:
    """Stacked so that one sum gives both a total and the count of what is known."""
    known = ~np.isnan(values)
    return np.array([np.where(known, values, 0), known])


@cache
def _orders(windows: int) -> np.ndarray:
    """(pairs, 1 + shuffles): 1 for the pairs that each order makes. The first is the true one."""
    orders = np.tile(np.arange(windows), (1 + SHUFFLES, 1))
    orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
    return np.eye(windows)[orders].reshape(1 + SHUFFLES, -1).T
