"""Frames from known hidden groups."""

import numpy as np


def planted_groups(frames, groups=3, size=4, states=3, seed=0):
    """Features whose column modulo `groups` is their group, and each group's state as a label."""
    rng = np.random.default_rng(seed)
    hidden = rng.integers(states, size=(frames, groups))
    centres = rng.permuted(np.tile(3.0 * np.arange(states), (groups * size, 1)), axis=1)
    features = centres[np.arange(groups * size), np.tile(hidden, size)]
    return features + rng.normal(size=features.shape), hidden.astype(float)
