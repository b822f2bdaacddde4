import keras
import numpy as np
import pytest
import tensorflow as tf

from dpg_tf import build_dpg
from dpg_tf.models.dpg import advance
from tests import tiny
from tests.layers import literal

GRAPHS = literal.random_graphs(np.random.default_rng(1), 3, 4)
X = np.random.default_rng(2).normal(size=(3, 7, 4, 6)).astype("float32")


@pytest.fixture
def head():
    head = build_dpg(*GRAPHS, feature_dim=6, units=5)
    literal.randomise(head, np.random.default_rng(3))
    return head


def test_equals_the_equations_in_graph_mode(head):
    def oracle(x):
        hidden = tf.split(literal.lstm(head.get_layer("lstm").cell, x, *GRAPHS), 4, axis=-1)
        readout = head.get_layer("readout")
        aus = [h @ readout.kernel[m][:, None] + readout.bias[m] for m, h in enumerate(hidden)]
        return tf.concat(aus, axis=-1)

    assert (head.input_shape, head.output_shape) == ((None, None, 4, 6), (None, None, 4))
    graph = tf.function(head, [tf.TensorSpec(head.input_shape)], autograph=False)
    literal.assert_same_with_gradients(graph, oracle, tf.constant(X), head.weights)


def test_chunks_with_padding_equal_the_whole_sequence(head):
    padded = np.concatenate([X[:, :2], np.ones_like(X[:, :2])], axis=1)
    mask = np.tile([True, True, False, False], (3, 1))
    first, state = advance(head, padded, np.zeros((3, 40), "float32"), mask)
    rest, _ = advance(head, X[:, 2:], state)
    np.testing.assert_allclose(np.concatenate([first[:, :2], rest], axis=1), head(X), atol=1e-5)


def test_without_edges_the_aus_are_independent():
    head = build_dpg(np.zeros((1, 4, 4)), [1], feature_dim=6, units=5)
    changed = X.copy()
    changed[:, :, 0] += 1
    differs = np.abs(head(changed) - head(X)).max(axis=(0, 1)) > 0
    assert differs.tolist() == [True, False, False, False]


def test_trains_under_mixed_precision_and_saves(tmp_path):
    keras.utils.set_random_seed(0)
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        head = build_dpg(*GRAPHS, feature_dim=6, units=5)
    finally:
        keras.config.set_dtype_policy("float32")
    head.compile(keras.optimizers.Adam(0.03), "mse")
    before = np.mean((head(X) - X[..., 0]) ** 2)
    for _ in range(30):
        head.train_on_batch(X, X[..., 0])
    assert np.mean((head(X) - X[..., 0]) ** 2) < before / 2
    assert head(X).dtype == "float32"
    head.save(tmp_path / "dpg.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "dpg.keras")(X), head(X))


def test_network_keeps_dynamic_batch_and_time_apart():
    network, info = tiny.tiny_network()
    frames = tiny.random_frames(info, 2, 5)
    graph = tf.function(network, [tf.TensorSpec((None, None, 32, 32, 3), "uint8")], autograph=False)
    expected = [network.head(network.encoder(clip)[None])[0] for clip in frames]
    np.testing.assert_allclose(graph(frames), expected, atol=1e-5)
