"""From sampled DAGs to moral graphs and their frequencies (Figure 2b, Eq. 7).

A graph is M bit masks here: each node's parents in a DAG, its neighbours in a moral graph.
"""

import numpy as np
import pandas as pd


def moralise(parents: np.ndarray) -> np.ndarray:
    """Join all the members of each family, and drop the directions: (N, M) -> (N, M)."""
    own = 1 << np.arange(parents.shape[1])
    families = parents | own
    joined = [np.bitwise_or.reduce(families, axis=1, where=families & bit != 0) for bit in own]
    return np.column_stack(joined) & ~own


def identify(graphs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct graphs, most frequent first, and each sample's place among them.

    Equally frequent graphs keep the order in which they first appear.
    """
    ids = pd.DataFrame(graphs).groupby(list(range(graphs.shape[1])), sort=False).ngroup()
    _, first, counts = np.unique(ids, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return graphs[first[order]], np.argsort(order)[ids]


def edge_frequencies(graphs: np.ndarray) -> np.ndarray:
    """(M, M): the share of the samples that have each edge."""
    return np.array([(graphs >> node & 1).mean(axis=0) for node in range(graphs.shape[1])])
