"""Expectation-maximisation for a fixed structure: Eq. 14-17 of the supplement.

Every estimate gets a pseudo-count of `smoothing`, spread evenly over a table's row or with a
standardised feature's variance of 1. With `smoothing` 0 these are the paper's equations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dpg_tf.latent_tree.messages import TINY, Belief, downward, upward
from dpg_tf.latent_tree.nodes import FrameBlock, Node

TOLERANCE = 1e-3  # nats a frame
MAX_STEPS = 100
MIN_STEPS = 5  # a random start is near a saddle, where the first steps gain little
MIN_VARIANCE = 1e-6  # reached only without smoothing, where a state can shrink onto one value


def fit_table(counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Eq. 14, and Eq. 17 for the single row of a root."""
    counts = counts + (smoothing / counts.shape[1] + TINY)
    return counts / counts.sum(axis=1, keepdims=True)


def fit_gaussians(sums: np.ndarray, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 15 and 16, from the weighted sums (features, 3, states) of 1, x and x squared."""
    count, first, second = sums[:, 0] + TINY, sums[:, 1], sums[:, 2]
    means = first / count
    variances = (second - first * means + smoothing) / (count + smoothing)
    return means, np.maximum(variances, MIN_VARIANCE)


def em_step(root: Node, data: Sequence[FrameBlock], smoothing: float) -> tuple[Node, float]:
    """The tree after one step, and its mean log-likelihood before it."""
    total, statistics = 0.0, []
    for frames in data:
        belief = upward(root, frames)
        total += belief.log_likelihood.sum()
        statistics.append(list(_expectations(belief, frames)))
    pooled = (sum(parts[1:], parts[0]) for parts in zip(*statistics, strict=True))
    return _maximised(root, pooled, smoothing), total / sum(map(len, data))


def _learns_gaussians(node: Node) -> bool:
    """Features right under an AU were fitted to its observed levels, and need no EM."""
    return bool(node.features) and node.label is None


def _expectations(root: Belief, frames: FrameBlock) -> Iterator[np.ndarray]:
    for belief, cavity, posterior in downward(root):
        node = belief.node
        if node.label is not None:  # frames that lack the label would only slow its table down
            cavity = cavity * belief.informed
        yield node.table * (cavity @ belief.beta.T)
        if _learns_gaussians(node):
            yield frames.powers[list(node.features)] @ posterior.T


def _maximised(node: Node, statistics: Iterator[np.ndarray], smoothing: float) -> Node:
    table = fit_table(next(statistics), smoothing)
    means, variances = node.means, node.variances
    if _learns_gaussians(node):
        means, variances = fit_gaussians(next(statistics), smoothing)
    children = tuple(_maximised(child, statistics, smoothing) for child in node.children)
    return replace(node, table=table, means=means, variances=variances, children=children)


def recursive_em(root: Node, data: Sequence[FrameBlock], smoothing: float) -> tuple[Node, float]:
    """Fit the whole tree; also its mean log-likelihood before the last step."""
    previous = -np.inf
    for step in range(1, MAX_STEPS + 1):
        root, score = em_step(root, data, smoothing)
        if step >= MIN_STEPS and score - previous <= TOLERANCE:
            break
        previous = score
    return root, score


def local_em(starts: Sequence[Node], frames: FrameBlock, smoothing: float) -> Node:
    """Fit only the root's prior and its edges from each of `starts`, and keep the best.

    Nothing changes under the children, so each acts as a label with its beta for evidence.
    """
    children = starts[0].children
    data = [FrameBlock(frames.powers, [upward(child, frames).beta for child in children])]
    fits = []
    for start in starts:
        stubs = tuple(Node(child.table, label=i) for i, child in enumerate(start.children))
        fits.append(recursive_em(replace(start, children=stubs), data, smoothing))
    best, _ = max(fits, key=lambda fit: fit[1])
    pairs = zip(children, best.children, strict=True)
    return replace(best, children=tuple(replace(child, table=stub.table) for child, stub in pairs))
