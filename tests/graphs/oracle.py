"""Eq. 2 and the posterior as the paper states them: slow, literal, and by enumeration."""

from collections import Counter
from functools import cache
from itertools import combinations, product
from math import lgamma

import numpy as np
from scipy.special import softmax


def family_score(labels, child, parents, weight=1.0):
    cells = Counter((tuple(row[list(parents)]), row[child]) for row in labels)
    total = 0.0
    for configuration in {key for key, _ in cells}:
        counts = [weight * cells[configuration, level] for level in range(6)]
        total += lgamma(6) - lgamma(sum(counts) + 6) + sum(lgamma(n + 1) for n in counts)
    return total


def is_acyclic(dag):
    return not np.linalg.matrix_power(dag.astype(float), len(dag)).any()


@cache
def all_dags(nodes):
    """(count, parent, child)."""
    pairs, dags = list(combinations(range(nodes), 2)), []
    for directions in product(((0, 0), (1, 0), (0, 1)), repeat=len(pairs)):
        dag = np.zeros((nodes, nodes), int)
        for (a, b), direction in zip(pairs, directions, strict=True):
            dag[a, b], dag[b, a] = direction
        dags += [dag] * is_acyclic(dag)
    return np.array(dags)


def moral(dag):
    joined = (dag + dag.T + dag @ dag.T) > 0
    return (joined & ~np.eye(len(dag), dtype=bool)).astype(np.int8)


def dag_scores(labels, weight=1.0):
    score = cache(lambda child, parents: family_score(labels, child, parents, weight))
    return np.array(
        [
            sum(score(child, tuple(np.flatnonzero(column))) for child, column in enumerate(dag.T))
            for dag in all_dags(labels.shape[1])
        ]
    )


def moral_posterior(labels, weight=1.0):
    posterior = Counter()
    for dag, share in zip(
        all_dags(labels.shape[1]), softmax(dag_scores(labels, weight)), strict=True
    ):
        posterior[moral(dag).tobytes()] += share
    return posterior


def by_graph(result):
    return {a.tobytes(): p for a, p in zip(result.adjacencies, result.probs, strict=True)}


def total_variation(p, q):
    return sum(abs(p.get(key, 0) - q.get(key, 0)) for key in {*p, *q}) / 2


def chain(frames, aus, seed=0, fidelity=0.6):
    """Independent rows in which each AU copies the one before it, or else is random."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(6, size=(frames, aus))
    for au in range(1, aus):
        labels[:, au] = np.where(rng.random(frames) < fidelity, labels[:, au - 1], labels[:, au])
    return labels


def chain_graph(aus):
    return np.eye(aus, k=1) + np.eye(aus, k=-1)
