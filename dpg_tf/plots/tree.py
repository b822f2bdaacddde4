"""A fitted Latent Tree: its structure, and the face that it expects at each AU's highest level."""

import textwrap
from collections.abc import Sequence
from itertools import count

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

from dpg_tf.aus import LEVELS, describe, parse_au
from dpg_tf.errors import InputError
from dpg_tf.latent_tree import LatentTree
from dpg_tf.latent_tree.nodes import Node

_RED, _GREY = "#c62828", "#78909c"
_NAMES_PER_LINE = 70  # characters


def draw_tree(tree: LatentTree) -> Figure:
    """The forest from left to right: hidden nodes grey, AUs red, each node's features in a row."""
    features = tree.feature_names_ or [str(i) for i in range(tree.n_features_in_)]
    aus = _au_names(tree)
    figure = Figure(layout="constrained")
    axes, rows = figure.subplots(), count()

    def place(node: Node, depth: float) -> float:
        ends = [(depth + 1, place(child, depth + 1)) for child in node.children]
        if node.features:
            names = " ".join(features[i] for i in sorted(node.features))
            lines = textwrap.wrap(names, _NAMES_PER_LINE)
            ends.append(
                (depth + 0.7, _write(axes, depth + 0.75, lines, [next(rows) for _ in lines]))
            )
        height = float(np.mean([y for _, y in ends])) if ends else next(rows)
        for x, y in ends:
            axes.plot([depth, depth, x], [height, y, y], color=_GREY, linewidth=1)
        if node.label is None:
            axes.plot(depth, height, "o", color=_GREY, markersize=8)
        else:
            box = {"boxstyle": "round", "color": _RED}
            style = {"color": "white", "size": 8, "ha": "center", "va": "center"}
            axes.text(depth, height, aus[node.label], style, bbox=box, parse_math=False)
        return height

    for root in tree.roots_:
        place(root, 0)
    width, height = axes.dataLim.x1 + 6, next(rows)
    axes.set(xlim=(-0.5, width), ylim=(height, -1))
    axes.set_axis_off()
    figure.set_size_inches(0.8 * width, 0.5 + min(0.24 * height, 200))
    return figure


def _write(axes: Axes, x: float, lines: Sequence[str], rows: Sequence[int]) -> float:
    for line, row in zip(lines, rows, strict=True):
        axes.text(x, row, line, size=8, va="center", parse_math=False)
    return float(np.mean(rows))


def draw_shapes(tree: LatentTree) -> Figure:
    """The supplement's Figure 6, for a tree whose features are all x, then all y (downwards).

    Black crosses are the mean landmarks at an AU's lowest level in training, and red ones at its
    highest, with ellipses of one standard deviation.
    """
    if tree.n_features_in_ % 2:
        raise InputError(
            f"landmarks have an x and a y; the tree has {tree.n_features_in_} features."
        )
    aus = _au_names(tree)
    columns = min(len(aus), 5 if len(aus) % 4 else 4)
    rows = -(-len(aus) // columns)
    figure = Figure((2.6 * columns, 3.1 * rows), layout="compressed")
    for au, counts in enumerate(tree.level_counts_.reshape(-1, LEVELS)):
        levels = np.full((2, len(aus)), np.nan)
        levels[:, au] = low, high = np.flatnonzero(counts)[[0, -1]]
        means, spreads = (part.reshape(2, 2, -1) for part in tree.impute(y=levels))
        axes = figure.add_subplot(rows, columns, au + 1, aspect="equal")
        for mean, colour in zip(means, ("black", _RED), strict=True):
            axes.plot(*mean, "+", color=colour, markersize=4, markeredgewidth=0.8)
        widths, heights = 2 * spreads[1]
        ellipses = EllipseCollection(
            widths, heights, 0, units="xy", offsets=means[1].T, offset_transform=axes.transData
        )
        ellipses.set(facecolor="none", edgecolor=_RED, linewidth=0.5)
        axes.add_collection(ellipses, autolim=False)
        name = describe(aus[au]) if parse_au(aus[au]) == aus[au] else aus[au]
        axes.set_title(f"{name}\nlevel {low} (black), {high} (red)", size=9, parse_math=False)
        axes.margins(0.12)
        axes.invert_yaxis()
        axes.set_axis_off()
    return figure


def _au_names(tree: LatentTree) -> list[str]:
    return tree.label_names_ or [f"label {i}" for i in range(tree.n_labels_)]
