"""A table of the scores of each node's parent sets, which all samplers read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MAX_UNLIMITED_NODES = 16
CANDIDATES = 12


def members(masks: np.ndarray, count: int) -> np.ndarray:
    """The lowest `count` bits of each mask, as a new last axis of booleans."""
    return masks[..., None] & (1 << np.arange(count)) != 0


@dataclass(frozen=True)
class Families:
    """The log score of every family: a node with one set of parents.

    A parent set is a *code*, whose bit k stands for the node's k-th candidate parent. A DAG is M
    codes, and its log score (Eq. 2) is the sum of theirs.

    Attributes:
        candidates: (M, K) the nodes that each node may have as parents.
        scores: (M, 2^K) by node and code; minus infinity where a parent set is ruled out.
    """

    candidates: np.ndarray
    scores: np.ndarray

    @classmethod
    def from_scores(cls, parent_sets: np.ndarray, scores: np.ndarray) -> Families:
        """Arrange the (M, F) scores of F parent sets, which are bit masks over the nodes."""
        nodes = len(scores)
        width = nodes - 1 if nodes <= MAX_UNLIMITED_NODES else CANDIDATES
        has = members(parent_sets, nodes)
        candidates, table = np.empty((nodes, width), int), np.full((nodes, 2**width), -np.inf)
        for node, own in enumerate(scores):
            others = np.delete(np.arange(nodes), node)
            best_with = np.array([own[has[:, other]].max() for other in others])
            candidates[node] = np.sort(others[np.argsort(-best_with, kind="stable")[:width]])
            chosen = has[:, candidates[node]]
            fits = chosen.sum(axis=1) == np.bitwise_count(parent_sets)
            table[node, chosen[fits] @ (1 << np.arange(width))] = own[fits]
        return cls(candidates, table)

    @property
    def nodes(self) -> int:
        return len(self.candidates)

    @property
    def width(self) -> int:
        return self.candidates.shape[1]

    @cached_property
    def bits(self) -> np.ndarray:
        """(child, parent): the parent's bit in the child's codes, or 0 if it is no candidate."""
        bits = np.zeros((self.nodes, self.nodes), np.int32)
        np.put_along_axis(bits, self.candidates, 1 << np.arange(self.width), axis=1)
        return bits

    @cached_property
    def partial_sums(self) -> np.ndarray:
        """(K + 1, M, 2^K): at [k], the log sum over the subsets that keep a code's bits from k up.

        So [0] is `scores`, [K] sums over all subsets, and the steps between let a sampler decide
        on one parent at a time.
        """
        sums = np.repeat(self.scores[None], self.width + 1, axis=0)
        for k in range(self.width):
            halves = sums[k].reshape(-1, 2, 2**k)
            sums[k + 1].reshape(halves.shape)[:] = np.logaddexp.accumulate(halves, axis=1)
        return sums

    def log_score(self, dags: np.ndarray) -> np.ndarray:
        """Eq. 2 for (..., M) codes."""
        return self.scores[np.arange(self.nodes), dags].sum(axis=-1)

    def parent_masks(self, dags: np.ndarray) -> np.ndarray:
        """(..., M) codes as bit masks over the nodes."""
        masks = (1 << self.candidates) @ members(np.arange(2**self.width), self.width).T
        return masks[np.arange(self.nodes), dags]
