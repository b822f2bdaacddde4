"""The two edits that join trees, and the gain that ranks them."""

from dataclasses import dataclass, replace

import numpy as np

from dpg_tf.latent_tree.em import fit_gaussians, fit_table, local_em, recursive_em
from dpg_tf.latent_tree.messages import (
    TINY,
    Belief,
    conditional_log_likelihoods,
    gaussian_weights,
    rescaled,
    upward,
)
from dpg_tf.latent_tree.nodes import FrameBlock, Node

RESTARTS = 2


@dataclass(frozen=True)
class StructureEditor:
    """Builds and joins trees on `frames`. A tree is passed as the belief of its root."""

    frames: FrameBlock
    n_states: int
    smoothing: float
    sibling_tolerance: float
    rng: np.random.Generator

    @property
    def even_prior(self) -> np.ndarray:
        return np.full((1, self.n_states), 1 / self.n_states)

    def lone_feature(self, feature: int) -> Belief:
        """A lone feature, as a mixture whose means start evenly spread over its range."""
        values, k = self.frames.powers[feature, 1], self.n_states
        means = np.linspace(values.min(), values.max(), k + 2)[None, 1:-1]
        return self.refit(Node(self.even_prior, (feature,), means, np.full((1, k), 1 / k)))

    def refit(self, root: Node) -> Belief:
        return upward(recursive_em(root, [self.frames], self.smoothing)[0], self.frames)

    def gain(self, parent: Belief, child: Belief) -> float:
        """What the trial edge would add to the mean log-likelihood, with nothing else refitted."""
        if child.node.is_lone_feature:
            weights = gaussian_weights(*self._trial_gaussian(parent, child))[0]
            message, scale = rescaled(weights @ self.frames.powers[child.node.features[0]])
        else:
            message, scale = self._trial_table(parent, child) @ child.beta, child.log_scale
        likelihood = np.einsum("kn,kn->n", parent.posterior, message) + TINY
        return float(np.mean(np.log(likelihood) + scale)) - child.score

    def with_trial_edge(self, parent: Belief, child: Belief) -> Node:
        """`child` under `parent`, by one M-step. A lone feature loses its own mixture node."""
        node = parent.node
        if not child.node.is_lone_feature:
            attached = replace(child.node, table=self._trial_table(parent, child))
            return replace(node, children=(*node.children, attached))
        means, variances = self._trial_gaussian(parent, child)
        return replace(
            node,
            features=node.features + child.node.features,
            means=np.vstack([*node.means, *means]),
            variances=np.vstack([*node.variances, *variances]),
        )

    def add_edge(self, parent: Belief, child: Belief) -> Belief | None:
        """`child` under the hidden root `parent`; None if the whole or a sibling would suffer."""
        joined = self.fit_with_restarts(self.with_trial_edge(parent, child))
        before = conditional_log_likelihoods(parent, self.frames)
        place = len(parent.node.features) if child.node.is_lone_feature else len(before)
        change = conditional_log_likelihoods(joined, self.frames) - np.insert(
            before, place, child.score
        )
        gained = joined.score > parent.score + child.score
        return joined if gained and change.min() > self.sibling_tolerance else None

    def add_node(self, first: Belief, second: Belief) -> Belief | None:
        """A new hidden root over both; None unless it explains each better than before."""
        joined = self.new_root(first, second)
        alone = (
            (second.score, first.score)
            if second.node.is_lone_feature
            else (first.score, second.score)
        )
        better = conditional_log_likelihoods(joined, self.frames) > alone
        return joined if joined.score > sum(alone) and better.all() else None

    def new_root(self, first: Belief, second: Belief) -> Belief:
        """A hidden root over both. One run starts as a rough copy of `first`, far from a saddle."""
        k, j = self.n_states, first.node.n_states
        copy = np.eye(j)[np.arange(k) % j] + self.rng.random((k, j)) / j
        parent = Node(self.even_prior, children=(replace(first.node, table=fit_table(copy, 0)),))
        return self.fit_with_restarts(self.with_trial_edge(upward(parent, self.frames), second))

    def fit_with_restarts(self, root: Node) -> Belief:
        """Local EM from `root` as it is, and from random starts."""
        starts = [root, *(self._restarted(root) for _ in range(RESTARTS))]
        return upward(local_em(starts, self.frames, self.smoothing), self.frames)

    def _restarted(self, root: Node) -> Node:
        """Random tables, and the same few frames for the means of every feature."""
        k = root.n_states
        picked = self.rng.choice(len(self.frames), k, replace=len(self.frames) < k)
        means = self.frames.powers[list(root.features), 1][:, picked]
        children = tuple(
            replace(child, table=self.rng.dirichlet(np.ones(child.n_states), k))
            for child in root.children
        )
        return Node(self.even_prior, root.features, means, np.ones_like(means), children)

    def _trial_gaussian(self, parent: Belief, child: Belief) -> tuple[np.ndarray, np.ndarray]:
        sums = self.frames.powers[child.node.features[0]] @ parent.posterior.T
        return fit_gaussians(sums[None], self.smoothing)

    def _trial_table(self, parent: Belief, child: Belief) -> np.ndarray:
        return fit_table(parent.posterior @ (child.posterior * child.informed).T, self.smoothing)
