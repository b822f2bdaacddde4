"""The paper's Figure 5, the top graph and the graphs' probabilities, with a map of the edges."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dpg_tf.aus import describe
from dpg_tf.graphs import GraphPosterior

_COLOUR = "#2166ac"
_MAX_BARS = 20


def draw_graphs(posterior: GraphPosterior) -> Figure:
    height = 2.4 + 0.2 * max(len(posterior.names), 12)
    figure = Figure(figsize=(2.9 * height, height), layout="constrained")
    graph, bars, edges = figure.subplots(1, 3, width_ratios=(1, 0.6, 1))
    _draw_top_graph(graph, posterior)
    _draw_probabilities(bars, posterior)
    _draw_edge_map(edges, posterior)
    return figure


def _draw_top_graph(axes: Axes, posterior: GraphPosterior) -> None:
    angles = np.linspace(0, 2 * np.pi, len(posterior.names), endpoint=False)
    places = np.column_stack([np.sin(angles), np.cos(angles)])
    for ends in np.argwhere(np.triu(posterior.adjacencies[0])):
        axes.plot(*places[ends].T, color=_COLOUR, linewidth=1.5)
    circle = {"boxstyle": "circle", "facecolor": "white", "edgecolor": _COLOUR}
    for name, (x, y) in zip(posterior.names, places, strict=True):
        axes.text(x, y, name, ha="center", va="center", fontsize=9, bbox=circle)
    axes.set(title="Most probable graph", xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal")
    axes.set_axis_off()


def _draw_probabilities(axes: Axes, posterior: GraphPosterior) -> None:
    shares = posterior.probs[:_MAX_BARS] * posterior.coverage
    axes.bar(np.arange(len(shares)) + 1, shares, color=_COLOUR)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(
        title=f"Top {len(shares)}: {shares.sum():.1%} of the posterior",
        xlabel="Graph",
        ylabel="Posterior probability",
        xlim=(0.4, len(shares) + 0.6),
    )
    axes.spines[["top", "right"]].set_visible(False)


def _draw_edge_map(axes: Axes, posterior: GraphPosterior) -> None:
    names = posterior.names
    image = axes.imshow(posterior.edge_probs, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), [describe(au) for au in names] if posterior.aus else names)
    axes.set_title("Probability of each edge")
    axes.figure.colorbar(image, ax=axes, shrink=0.8)
