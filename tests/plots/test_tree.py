import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from dpg_tf import InputError, LatentTree
from dpg_tf.plots.tree import draw_shapes, draw_tree

NAMES = ["x_0", "x_1", "y_0", r"$\bad{$"]


@pytest.fixture(scope="module")
def tree():
    """Two points. Each level of AU12, which reaches 3, moves the first point right by 1."""
    rng = np.random.default_rng(0)
    levels = rng.integers(4, size=1000)
    points = rng.normal([0, 10, 5, 5], [0.2, 0.2, 0.4, 0.2], (1000, 4))
    points[:, 0] += levels
    return LatentTree(3).fit(pd.DataFrame(points, columns=NAMES), pd.DataFrame({"AU12": levels}))


def test_the_tree_names_every_variable_once_and_literally(tree, tmp_path):
    figure = draw_tree(tree)
    figure.savefig(tmp_path / "tree.png")
    words = [word for text in figure.axes[0].texts for word in text.get_text().split()]
    assert sorted(words) == sorted([*NAMES, "AU12"])


def test_shapes_show_the_lowest_and_the_highest_level_with_its_spread(tree):
    (axes,) = draw_shapes(tree).axes
    lowest, highest = (line.get_xydata() for line in axes.lines)
    assert_allclose([lowest, highest], [[[0, 5], [10, 5]], [[3, 5], [10, 5]]], atol=0.06)
    (ellipses,) = axes.collections
    assert_allclose(ellipses.get_offsets(), highest)
    assert_allclose([ellipses.get_widths(), ellipses.get_heights()], [[0.4, 0.4], [0.8, 0.4]], 0.1)
    assert axes.get_title() == "AU12 Lip corner puller\nlevel 0 (black), 3 (red)"
    assert axes.yaxis_inverted()


def test_shapes_need_pairs_of_coordinates():
    with pytest.raises(InputError, match="has 1 features"):
        draw_shapes(LatentTree(2).fit([[0], [1]], [0, 1]))
