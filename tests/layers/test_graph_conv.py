import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import dpg_tf
from dpg_tf import InputError, ProbGraphConv
from tests.layers import literal

EDGE = [[0, 1], [1, 0]]


@given(
    graphs=st.integers(1, 5),
    nodes=st.integers(1, 6),
    leading=st.sampled_from([(), (3,), (2, 3)]),
    seed=st.integers(0, 999),
)
def test_equals_equation_8(graphs, nodes, leading, seed):
    rng = np.random.default_rng(seed)
    adjacencies, probs = literal.random_graphs(rng, graphs, nodes)
    x = tf.constant(rng.normal(size=(*leading, nodes, 4)), "float32")
    layer = ProbGraphConv(3, adjacencies, probs)
    layer.build(x.shape)
    literal.randomise(layer, rng)
    literal.assert_same_with_gradients(
        layer,
        lambda x: literal.graph_conv(x, layer.kernel.value, adjacencies, probs),
        x,
        layer.weights,
    )


def test_the_sigmoid_is_inside_the_sum():
    layer = ProbGraphConv(1, [EDGE, np.zeros((2, 2))], [0.5, 0.5])
    layer.build((2, 1))
    layer.kernel.assign([[1.0]])
    # Joined, both nodes see 0 and give 1/2; apart, they give 1 and 0.
    np.testing.assert_allclose(layer(np.float32([[40], [-40]])), [[0.75], [0.25]], atol=1e-6)


def test_saves_with_its_graphs(tmp_path):
    rng = np.random.default_rng(0)
    layer = ProbGraphConv(3, *literal.random_graphs(rng, 3, 4))
    model = keras.Sequential([keras.Input((None, 4, 2)), layer])
    model.save(tmp_path / "conv.keras")
    x = rng.normal(size=(2, 5, 4, 2))
    loaded = keras.saving.load_model(tmp_path / "conv.keras")
    np.testing.assert_allclose(loaded.predict(x, verbose=0), model(x), atol=1e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda *graphs: ProbGraphConv(2, *graphs),
        lambda *graphs: dpg_tf.ProbGraphConvLSTMCell(2, *graphs),
        lambda *graphs: dpg_tf.build_dpg(*graphs),
    ],
)
@pytest.mark.parametrize(
    ("adjacencies", "probs", "message"),
    [
        (np.zeros((1, 2, 3)), [1], "square"),
        (EDGE, [1], r"\(K, M, M\). Received shape \(2, 2\)"),
        (np.zeros((0, 2, 2)), [], "square"),
        ([EDGE, np.zeros((3, 3))], [0.5, 0.5], "graphs of one size"),
        ([[[0, 1], [0, 0]]], [1], "symmetric. Graph 0 joins 0 to 1"),
        ([[[0, -1], [-1, 0]]], [1], "0 and 1"),
        ([np.eye(2)], [1], "zero diagonal"),
        ([EDGE], [0.5, 0.5], "each of the 1 graphs"),
        ([EDGE, EDGE], [1.5, -0.5], "non-negative"),
        ([EDGE, EDGE], [0.2, 0.2], "sum to 1"),
        ([EDGE], [np.nan], "sum to 1"),
    ],
)
def test_bad_graphs_are_named(build, adjacencies, probs, message):
    with pytest.raises(InputError, match=message):
        build(adjacencies, probs)


def test_bad_sizes_are_named():
    with pytest.raises(InputError, match=r"`units` must be a positive integer. Received 0"):
        ProbGraphConv(0, [EDGE], [1])
    with pytest.raises(InputError, match="2 nodes"):
        ProbGraphConv(2, [EDGE], [1])(np.zeros((1, 3, 4)))
