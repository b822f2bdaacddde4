"""Whether independent runs of a sampler agree."""

import numpy as np

from dpg_tf.errors import DpgError
from dpg_tf.graphs.moral import edge_frequencies, identify

RUNS = 4


class ConvergenceError(DpgError, RuntimeError):
    """The runs of the sampler still disagreed at the end of their budget."""


def disagreement(graphs: np.ndarray, compared: int) -> tuple[float, float]:
    """How far the worst run is from all runs together: on whole graphs, and on any one edge.

    A diffuse posterior has too many graphs to draw each twice, so there only the edges tell.

    Args:
        graphs: (runs, samples, M) moral graphs.
        compared: how many of the most frequent graphs to tell apart; the others count as one.
    """
    places = identify(np.concatenate(graphs))[1].clip(max=compared).reshape(len(graphs), -1)
    shares = np.array([np.bincount(run, minlength=compared + 1) / len(run) for run in places])
    edges = np.array([edge_frequencies(run) for run in graphs])
    variation = np.abs(shares - shares.mean(axis=0)).sum(axis=1) / 2
    return float(variation.max()), float(np.abs(edges - edges.mean(axis=0)).max())
