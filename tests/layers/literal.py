"""Eq. 5-9 as the paper writes them: a graph, an AU, a gate and a time step at a time."""

import numpy as np
import tensorflow as tf


def random_graphs(rng, count, nodes):
    upper = np.triu(rng.random((count, nodes, nodes)) < 0.5, 1)
    return (upper | upper.mT).astype(int), rng.dirichlet(np.ones(count))


def graph_conv(hidden, kernel, adjacencies, probs):
    total = 0
    for adjacency, prob in zip(adjacencies, probs, strict=True):
        looped = adjacency + np.eye(len(adjacency))
        root = np.diag(looped.sum(axis=1) ** -0.5)
        total += float(prob) * tf.sigmoid(
            (root @ looped @ root).astype("float32") @ hidden @ kernel
        )
    return total


def lstm(cell, x, adjacencies, probs, state=None):
    """Hidden states (batch, time, M * units) for x (batch, time, M, F), with the cell's weights."""
    batch, time, aus, _ = x.shape
    state = np.zeros((2, batch, aus * cell.units), "float32") if state is None else state
    h, c = (tf.unstack(tf.reshape(part, (batch, aus, -1)), axis=1) for part in state)
    outputs = []
    for t in range(time):
        g = graph_conv(tf.stack(h, axis=1), cell.graph_conv.kernel.value, adjacencies, probs)
        for m in range(aus):
            wxi, wxf, wxc, wxo = tf.split(cell.kernel[m], 4, axis=1)
            whi, whf, whc, who = tf.split(cell.recurrent_kernel[m], 4, axis=1)
            wci, wcf, wco = tf.split(cell.peepholes[m], 3)
            bi, bf, bc, bo = tf.split(cell.bias[m], 4)
            xm, gm = x[:, t, m], g[:, m]
            i = tf.sigmoid(xm @ wxi + gm @ whi + wci * c[m] + bi)
            f = tf.sigmoid(xm @ wxf + gm @ whf + wcf * c[m] + bf)
            u = tf.tanh(xm @ wxc + gm @ whc + bc)
            c[m] = f * c[m] + i * u
            o = tf.sigmoid(xm @ wxo + gm @ who + wco * c[m] + bo)
            h[m] = o * tf.tanh(c[m])
        outputs.append(tf.concat(h, axis=1))
    return tf.stack(outputs, axis=1)


def randomise(layer, rng):
    for weight in layer.weights:
        weight.assign(rng.normal(0, 0.6, weight.shape))


def assert_same_with_gradients(ours, oracle, x, weights, compile=lambda function: function):
    """Both functions of `x` agree, and so do their gradients for `x` and every weight."""

    def differentiate(function, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
            loss = tf.reduce_sum(y * tf.cos(_positions(y)))
        return [y, *tape.gradient(loss, [x, *(weight.value for weight in weights)])]

    results = compile(lambda x: differentiate(ours, x))(x)
    for actual, expected in zip(results, differentiate(oracle, x), strict=True):
        assert np.abs(expected).max() > 0
        np.testing.assert_allclose(actual, expected, atol=2e-5, rtol=1e-4)


def _positions(y):
    return tf.reshape(tf.range(tf.size(y), dtype="float32"), tf.shape(y))
