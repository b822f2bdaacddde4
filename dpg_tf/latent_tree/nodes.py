"""A tree of distributions, and a block of frames as its evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dpg_tf.aus import LEVELS

# Frames handled at once: a node's arrays stay in the CPU's cache, and memory stays flat.
BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Node:
    """A discrete variable, hidden or an AU, with everything under it.

    `table[k, j]` is p(this = j | parent = k); a root has one row, its prior. The continuous
    children are the columns `features`, and the m-th is Normal(`means[m, k]`, `variances[m, k]`)
    in state k. For an AU, `label` is its column, and there are no discrete `children`.
    """

    table: np.ndarray
    features: tuple[int, ...] = ()
    means: np.ndarray = field(default_factory=lambda: np.empty((0, 1)))
    variances: np.ndarray = field(default_factory=lambda: np.empty((0, 1)))
    children: tuple[Node, ...] = ()
    label: int | None = None

    @property
    def n_states(self) -> int:
        return self.table.shape[1]

    @property
    def is_lone_feature(self) -> bool:
        """Whether this is only the private parent of one feature, which makes that a mixture."""
        return len(self.features) == 1 and not self.children and self.label is None

    def walk(self) -> Iterator[Node]:
        """This node and the discrete nodes under it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def all_features(self) -> list[int]:
        return [feature for node in self.walk() for feature in node.features]

    def all_labels(self) -> list[int]:
        return [node.label for node in self.walk() if node.label is not None]


@dataclass(frozen=True, eq=False)
class FrameBlock:
    """What is known of N frames. Frames lie along the last axis, where NumPy is fastest.

    `powers` is (features, 3, N): 1, x and x squared, or zeros where x is missing. A Gaussian's
    log density is linear in them, so all the leaves of a node take one matrix product.
    `evidence` holds a (levels, N) array per label: one-hot, or all ones where it is missing.
    """

    powers: np.ndarray
    evidence: Sequence[np.ndarray]

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray) -> Self:
        """From (N, features) and (N, labels), with NaN for what is missing."""
        seen = ~np.isnan(features.T)
        powers = np.empty((len(seen), 3, len(features)))
        powers[:, 0], powers[:, 1] = seen, np.where(seen, features.T, 0)
        powers[:, 2] = powers[:, 1] ** 2
        levels = np.arange(LEVELS)[:, None]
        return cls(powers, [1.0 * ((au == levels) | np.isnan(au)) for au in labels.T])

    def __len__(self) -> int:
        return self.powers.shape[2]

    def halves(self) -> list[FrameBlock]:
        parts = slice(len(self) // 2), slice(len(self) // 2, None)
        return [
            FrameBlock(self.powers[..., n], [beta[:, n] for beta in self.evidence]) for n in parts
        ]


def blocks(features: np.ndarray, labels: np.ndarray) -> Iterator[FrameBlock]:
    for start in range(0, len(features), BLOCK):
        yield FrameBlock.of(features[start : start + BLOCK], labels[start : start + BLOCK])
