"""Simulated AU labels that are hard for a graph sampler, each in its own way."""

import numpy as np
import pandas as pd

from dpg_tf.aus import MAX_LEVEL, au_name

SUBJECTS = 18


def expressions(aus: int = 12, frames: int = 87_000, seed: int = 0) -> pd.DataFrame:
    """Overlapping episodes of hidden expressions, which no small set of parents explains.

    Like DISFA's, the labels are mostly 0 and change slowly, and subjects have habits.
    """
    rng = np.random.default_rng(seed)
    shared = rng.uniform(0.4, 1, (aus, aus)) * (rng.random((aus, aus)) < 2.5 / aus)
    patterns = np.vstack([shared, 0.7 * np.eye(aus)])
    strength = np.zeros((frames, aus))
    for subject in np.array_split(strength, SUBJECTS):
        habits = rng.dirichlet(np.ones(len(patterns)))
        for pattern in rng.choice(patterns, 1 + len(subject) * aus // 1500, p=habits):
            episode = subject[rng.integers(len(subject)) :][: int(rng.lognormal(4.5, 0.6))]
            time = np.arange(len(episode))
            envelope = np.minimum(np.minimum(time, time[::-1]) / 8, 1)
            episode += np.outer(envelope, pattern * rng.gamma(4, 0.7) * rng.uniform(0.7, 1.3, aus))
    return _table(strength.round().clip(0, MAX_LEVEL))


def network(aus: int = 12, frames: int = 87_000, seed: int = 0) -> pd.DataFrame:
    """Draws from a random Bayesian network, each held for 100 frames.

    Some AUs are the sum of their parents modulo 6, which says nothing about any one parent.
    """
    rng = np.random.default_rng(seed)
    draws = rng.integers(MAX_LEVEL + 1, size=(frames // 100, aus))
    for au in range(1, aus):
        parents = draws[:, rng.choice(au, min(au, int(rng.integers(1, 3))), replace=False)]
        value = parents.sum(axis=1) % (MAX_LEVEL + 1) if au % 2 else parents.max(axis=1)
        draws[:, au] = np.where(rng.random(len(draws)) < 0.7, value, draws[:, au])
    return _table(draws[:, rng.permutation(aus)].repeat(100, axis=0))


def _table(levels: np.ndarray) -> pd.DataFrame:
    names = [au_name(number + 1) for number in range(levels.shape[1])]
    table = pd.DataFrame(levels.astype(int), columns=names)
    table.insert(0, "subject", np.arange(len(table)) * SUBJECTS // len(table) + 1)
    table.insert(1, "frame", table.groupby("subject").cumcount() + 1)
    return table
