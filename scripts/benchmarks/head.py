"""The DPG head at the paper's size, against the machine's matmul rate and the literal equations."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import keras
import numpy as np
import tensorflow as tf

from benchmarks.measure import Result, best_seconds, in_turns, seconds
from dpg_tf import build_dpg

AUS, FEATURES, UNITS = 12, 2048, 256
SEQUENCES, STEPS = 90, 8
MATRIX = 2048  # side of the square product that measures the machine

Function = Callable[[tf.Tensor], tf.Tensor]


def posterior(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Unrelated random graphs: the worst case, since similar graphs share work."""
    upper = np.triu(np.random.default_rng(0).random((count, AUS, AUS)) < 0.3, 1)
    return upper | upper.mT, np.full(count, 1 / count)


def compiled(function: Function) -> Function:
    return tf.function(function, [tf.TensorSpec((None, None, AUS, FEATURES))], autograph=False)


def literal(head: keras.Model) -> Function:
    """Eq. 8-9 in a compiled loop, with a product for each graph, AU and gate."""
    cell, readout = head.get_layer("lstm").cell, head.get_layer("readout")
    looped = cell.graph_conv.adjacencies + np.eye(AUS)
    degree = looped.sum(axis=2, keepdims=True)
    graphs = (looped / np.sqrt(degree * degree.mT)).astype("float32")
    wx, wh, wc, b = (
        [
            [tf.Variable(gate) for gate in tf.split(au, gates, axis=-1)]
            for au in weight.value.numpy()
        ]
        for weight, gates in (
            (cell.kernel, 4),
            (cell.recurrent_kernel, 4),
            (cell.peepholes, 3),
            (cell.bias, 4),
        )
    )

    def step(state: tuple[tf.Tensor, tf.Tensor], x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        g = sum(
            float(prob) * tf.sigmoid(graph @ state[0] @ cell.graph_conv.kernel.value)
            for graph, prob in zip(graphs, cell.graph_conv.probs, strict=True)
        )
        hs, cs = [], []
        for m, (xm, gm, c) in enumerate(
            zip(*(tf.unstack(t, axis=1) for t in (x, g, state[1])), strict=True)
        ):
            i, f, u, o = (xm @ wx[m][k] + gm @ wh[m][k] + b[m][k] for k in range(4))
            c = tf.sigmoid(f + wc[m][1] * c) * c + tf.sigmoid(i + wc[m][0] * c) * tf.tanh(u)
            hs.append(tf.sigmoid(o + wc[m][2] * c) * tf.tanh(c))
            cs.append(c)
        return tf.stack(hs, axis=1), tf.stack(cs, axis=1)

    def run(x: tf.Tensor) -> tf.Tensor:
        zeros = tf.zeros((tf.shape(x)[0], AUS, UNITS))
        hidden, _ = tf.scan(step, tf.transpose(x, (1, 0, 2, 3)), (zeros, zeros))
        return tf.einsum("tbmu,mu->btm", hidden, readout.kernel.value) + readout.bias.value

    return compiled(run)


def run(work: Path) -> Iterator[Result]:
    head = build_dpg(*posterior(5))
    five, one = compiled(head), compiled(build_dpg(*posterior(1)))
    batch = tf.random.normal((SEQUENCES, STEPS, AUS, FEATURES), seed=0)
    matrix = tf.random.normal((MATRIX, MATRIX), seed=0)
    five_s, one_s, matmul_s = in_turns(
        lambda: five(batch), lambda: one(batch), lambda: matrix @ matrix
    ).T
    size = f"{SEQUENCES} sequences of {STEPS} frames"
    yield Result(
        f"Five graphs, {size}", 1e3 * median(five_s), "ms", median(five_s / one_s), "one graph"
    )
    # Only the products with weights count as useful work.
    flops = 2 * SEQUENCES * STEPS * AUS * UNITS * (4 * FEATURES + 4 * UNITS + UNITS)
    rate, machine = flops / five_s, 2 * MATRIX**3 / matmul_s
    yield Result(
        f"Forward pass, {size}",
        median(rate) / 1e9,
        "GFLOP/s",
        median(rate / machine),
        f"a {MATRIX:,} x {MATRIX:,} matmul",
    )

    slow = literal(head)
    for frames in (100, 1000):
        stream = tf.random.normal((1, frames, AUS, FEATURES), seed=0)
        np.testing.assert_allclose(five(stream[:, :5]), slow(stream[:, :5]), atol=1e-4)
        ours = best_seconds(partial(five, stream), repeats=2)
        ratio = seconds(partial(slow, stream)) / ours
        case = f"One stream of {frames:,} frames"
        yield Result(case, frames / ours, "frames/s", ratio, "the literal equations")
