"""A graph from FACS knowledge instead of labels, for the paper's DPG-PK variant.

It is a substitute: the paper's own graph is in a supplement that is not available.
"""

from collections.abc import Sequence

import numpy as np

from dpg_tf.aus import au_number, parse_au
from dpg_tf.errors import InputError

# The first three groups follow Zhang et al., CVPR 2018, as a reimplementation repeats them.
_MUSCLES = ((1, 2), (4, 9), (6, 12), (9, 17), (15, 17))
_OPPOSING = ((2, 6), (12, 15), (12, 17))
_EXPRESSIONS = ((1, 4), (2, 4), (4, 5), (1, 5), (2, 5), (6, 15), (1, 26), (2, 26), (5, 26))
# Ours, so that no AU of DISFA or BP4D is isolated.
_ADDED = ((25, 26), (9, 10), (4, 20), (5, 20), (12, 14), (6, 10), (10, 12))
_EDGES = {frozenset(edge) for edge in _MUSCLES + _OPPOSING + _EXPRESSIONS + _ADDED}


def facs_prior(aus: Sequence[str]) -> np.ndarray:
    """The (M, M) adjacency matrix of the prior graph, cut down to `aus` and in their order."""
    names = [parse_au(str(au)) for au in aus]
    if None in names:
        raise InputError(f"aus must be names such as 'AU01'; received {list(aus)}.")
    numbers = [au_number(name) for name in names if name]
    return np.array([[{a, b} in _EDGES for b in numbers] for a in numbers], np.int8)
