"""What a fitted forest says of a block of frames. Results have frames along the first axis."""

from collections.abc import Iterator, Sequence

import numpy as np

from dpg_tf.aus import LEVELS
from dpg_tf.latent_tree.messages import Belief, downward, upward
from dpg_tf.latent_tree.nodes import FrameBlock, Node


def log_likelihood(roots: Sequence[Node], frames: FrameBlock) -> np.ndarray:
    return np.sum([upward(root, frames).log_likelihood for root in roots], axis=0)


def _posteriors(roots: Sequence[Node], frames: FrameBlock) -> Iterator[tuple[Node, np.ndarray]]:
    for root in roots:
        for belief, _, posterior in downward(upward(root, frames)):
            yield belief.node, posterior


def label_posteriors(roots: Sequence[Node], frames: FrameBlock) -> np.ndarray:
    """(N, labels, levels)."""
    result = np.empty((len(frames), len(frames.evidence), LEVELS))
    for node, posterior in _posteriors(roots, frames):
        if node.label is not None:
            result[:, node.label] = posterior.T
    return result


def feature_moments(roots: Sequence[Node], frames: FrameBlock) -> np.ndarray:
    """(N, 2, features): the mean and standard deviation of each feature where it is missing."""
    result = np.zeros((len(frames), 2, len(frames.powers)))
    for node, posterior in _posteriors(roots, frames):
        if node.features:
            mean = node.means @ posterior
            variance = (node.variances + node.means**2) @ posterior - mean**2
            result[..., node.features] = np.transpose([mean, np.sqrt(variance)], (2, 0, 1))
    return result


def draw(roots: Sequence[Node], frames: FrameBlock, rng: np.random.Generator) -> np.ndarray:
    """(N, features + labels): one draw for each frame, given its labels."""
    n_features = len(frames.powers)
    result = np.zeros((len(frames), n_features + len(frames.evidence)))

    def descend(belief: Belief, above: np.ndarray) -> None:
        node = belief.node
        odds = np.cumsum(node.table[above].T * belief.beta, axis=0)
        states = (odds <= rng.random(len(frames)) * odds[-1]).sum(axis=0)
        if node.label is not None:
            result[:, n_features + node.label] = states
        if node.features:
            spread = np.sqrt(node.variances.T[states])
            result[:, node.features] = rng.normal(node.means.T[states], spread)
        for child in belief.children:
            descend(child, states)

    for root in roots:
        descend(upward(root, frames), np.zeros(len(frames), int))
    return result
