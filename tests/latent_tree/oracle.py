"""Small random trees, and their probabilities by enumerating every joint state."""

from itertools import count, product

import numpy as np
from scipy.stats import norm

from dpg_tf.latent_tree.nodes import Node

N_FEATURES, N_LABELS = 6, 2


def random_tree(rng):
    """Every kind of node: nested hidden ones of unequal size, a leaf AU, an AU over features."""
    columns = count()

    def node(above, states, n_features=0, children=(), label=None):
        table = rng.dirichlet(np.ones(states), above)
        features = tuple(next(columns) for _ in range(n_features))
        size = (n_features, states)
        return Node(
            table, features, rng.normal(size=size), rng.uniform(0.3, 2, size), children, label
        )

    left = node(2, 3, 2, (node(3, 6, label=0), node(3, 2, 1)))
    return node(1, 2, 1, (left, node(2, 6, 2, label=1)))


def random_frames(rng, frames, missing=0.3):
    features = rng.normal(size=(frames, N_FEATURES))
    labels = rng.integers(6, size=(frames, N_LABELS)).astype(float)
    for values in (features, labels):
        values[rng.random(values.shape) < missing] = np.nan
    return features, labels


def joint(root, features, labels):
    """p(states, frame), with an axis for each node in the order of `walk`, then one for frames."""
    nodes = list(root.walk())
    parents = {child: node for node in nodes for child in node.children}
    result = np.ones((*(node.n_states for node in nodes), len(features)))
    for states in product(*(range(node.n_states) for node in nodes)):
        state = dict(zip(nodes, states, strict=True))
        for node in nodes:
            result[states] *= node.table[state.get(parents.get(node), 0), state[node]]
    for axis, node in enumerate(nodes):
        view = np.moveaxis(result, axis, 0)
        for k in range(node.n_states):
            for m, feature in enumerate(node.features):
                x = features[:, feature]
                density = norm.pdf(x, node.means[m, k], np.sqrt(node.variances[m, k]))
                view[k] *= np.where(np.isnan(x), 1, density)
            if node.label is not None:
                view[k] *= np.isnan(labels[:, node.label]) | (labels[:, node.label] == k)
    return result


def log_likelihood(root, features, labels):
    return np.log(joint(root, features, labels).reshape(-1, len(features)).sum(axis=0))


def posterior(root, features, labels, *nodes):
    """p(states of `nodes` | frame), with frames last."""
    order, table = list(root.walk()), joint(root, features, labels)
    frames = len(order)
    kept = np.einsum(table, range(frames + 1), [*map(order.index, nodes), frames])
    return kept / kept.reshape(-1, len(features)).sum(axis=0)
