"""From AU labels to a posterior over moral graphs (Eq. 1-4)."""

from dpg_tf.graphs.learn import learn_graphs
from dpg_tf.graphs.posterior import GraphPosterior

__all__ = ["GraphPosterior", "learn_graphs"]
