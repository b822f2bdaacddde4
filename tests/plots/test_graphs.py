import numpy as np
import pandas as pd

from dpg_tf import learn_graphs
from dpg_tf.plots.graphs import draw_graphs
from tests.graphs.oracle import chain


def test_the_panels_show_the_top_graph_the_probabilities_and_the_edges():
    table = pd.DataFrame(chain(40, 4), columns=["AU01", "AU02", "AU06", "AU12"])
    posterior = learn_graphs(table, method="exact")
    graph, bars, edges, _ = draw_graphs(posterior).axes
    assert [text.get_text() for text in graph.texts] == list(table)
    assert len(graph.lines) == len(posterior.edges())
    heights = [bar.get_height() for bar in bars.patches]
    np.testing.assert_allclose(heights, posterior.probs * posterior.coverage)
    np.testing.assert_array_equal(edges.images[0].get_array(), posterior.edge_probs)
    assert edges.get_yticklabels()[3].get_text() == "AU12 Lip corner puller"
