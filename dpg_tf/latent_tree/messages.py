"""Exact inference in two passes, for all frames at once.

Evidence goes up as beta_v[j] = p(evidence under v | v = j); posteriors then come down. A missing
leaf sends the message 1, which is the same as summing or integrating it out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpg_tf.latent_tree.nodes import FrameBlock, Node

# Stands in for a probability of zero, so that logarithms and ratios stay finite.
TINY = 1e-250


@dataclass(frozen=True, eq=False)
class Belief:
    """The evidence under a node: `beta` (states, N) times exp(`log_scale`) (N,)."""

    node: Node
    beta: np.ndarray
    log_scale: np.ndarray
    children: tuple[Belief, ...] = ()

    @cached_property
    def message(self) -> np.ndarray:
        """`beta` for each state of the parent."""
        return self.node.table @ self.beta + TINY

    @cached_property
    def log_likelihood(self) -> np.ndarray:
        """Of each frame, for a root."""
        return np.log(self.message[0]) + self.log_scale

    @cached_property
    def posterior(self) -> np.ndarray:
        """(states, N), for a root."""
        return self.node.table.T * self.beta / self.message

    @cached_property
    def score(self) -> float:
        """The mean log-likelihood, for a root."""
        return float(self.log_likelihood.mean())

    @cached_property
    def informed(self) -> np.ndarray:
        """(N,): whether the evidence favours any state. It doesn't if all of it is missing."""
        return self.beta.min(axis=0) < 1


def gaussian_weights(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """(features, states, 3): the log density's coefficients of 1, x and x squared."""
    slope = means / variances
    constant = -0.5 * (means * slope + np.log(2 * np.pi * variances))
    return np.stack([constant, slope, -0.5 / variances], axis=-1)


def rescaled(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """exp(`logs`) over its largest state, and the log of that divisor. Overwrites `logs`."""
    peak = logs.max(axis=-2, keepdims=True)
    logs -= peak
    # exp is many times slower where it underflows.
    return np.exp(np.maximum(logs, -300, out=logs), out=logs), peak[..., 0, :]


def log_evidence(node: Node, frames: FrameBlock, children: tuple[Belief, ...]) -> np.ndarray:
    """(states, N): ln beta, without the scales of the `children`."""
    if node.features:
        weights = gaussian_weights(node.means, node.variances).swapaxes(0, 1)
        powers = frames.powers[list(node.features)]
        logs = weights.reshape(node.n_states, -1) @ powers.reshape(3 * len(powers), -1)
    else:
        logs = np.zeros((node.n_states, len(frames)))
    for child in children:
        logs += np.log(child.message)
    if node.label is not None:
        logs[frames.evidence[node.label] == 0] = -np.inf
    return logs


def upward(node: Node, frames: FrameBlock) -> Belief:
    if node.label is not None and not node.features:
        return Belief(node, frames.evidence[node.label], np.zeros(len(frames)))
    children = tuple(upward(child, frames) for child in node.children)
    beta, peak = rescaled(log_evidence(node, frames, children))
    return Belief(node, beta, sum((child.log_scale for child in children), peak), children)


def downward(
    belief: Belief, above: np.ndarray | float = 1.0
) -> Iterator[tuple[Belief, np.ndarray, np.ndarray]]:
    """For each node, parents first: its belief, its cavity and its posterior.

    The cavity is the parent's posterior `above` without this node's message, scaled so that
    p(parent = k, node = j | frame) = cavity[k] table[k, j] beta[j].
    """
    cavity = above / belief.message
    posterior = belief.node.table.T @ cavity
    posterior *= belief.beta
    yield belief, cavity, posterior
    for child in belief.children:
        yield from downward(child, posterior)


def conditional_log_likelihoods(root: Belief, frames: FrameBlock) -> np.ndarray:
    """Mean ln p(evidence under c | all other evidence) for the root's features, then children."""
    node = root.node
    joint = log_evidence(node, frames, root.children) + np.log(node.table.T + TINY)
    messages = [
        *(gaussian_weights(node.means, node.variances) @ frames.powers[list(node.features)]),
        *(np.log(child.message) + child.log_scale for child in root.children),
    ]
    whole = _mean_log_sum(joint.copy())
    return np.array([whole - _mean_log_sum(joint - message) for message in messages])


def _mean_log_sum(logs: np.ndarray) -> float:
    terms, peak = rescaled(logs)
    return float(np.mean(np.log(terms.sum(axis=0)) + peak))
