"""The DPG head: per-AU features over time to intensities."""

import keras
from keras import ops
from numpy.typing import ArrayLike

from dpg_tf.layers import ProbGraphConvLSTM, ProbGraphConvLSTMCell
from dpg_tf.layers.dense import Readout
from dpg_tf.layers.graph_conv import Tensor, check_size


def build_dpg(
    adjacencies: ArrayLike, probs: ArrayLike, *, feature_dim: int = 2048, units: int = 256
) -> keras.Model:
    """The paper's sequence model: (batch, time, M, feature_dim) -> (batch, time, M).

    The output is linear and unclipped, and float32 under mixed precision too.

    Args:
        adjacencies: (K, M, M) symmetric 0/1 matrices with a zero diagonal.
        probs: (K,) probabilities of the graphs.
        feature_dim: Length of each AU's input features.
        units: Length of each AU's hidden state.
    """
    cell = ProbGraphConvLSTMCell(units, adjacencies, probs, name="cell")
    shape = (None, cell.n_aus, check_size("feature_dim", feature_dim))
    features = keras.Input(shape, name="features")
    lstm = ProbGraphConvLSTM(cell, return_sequences=True, return_state=True, name="lstm")
    intensities = Readout(cell.n_aus, dtype="float32", name="readout")(lstm(features)[0])
    return keras.Model(features, intensities, name="dpg")


def advance(
    head: keras.Model, features: Tensor, state: Tensor, mask: Tensor = None
) -> tuple[Tensor, Tensor]:
    """Continue sequences through a `build_dpg` model; return the intensities and the new state.

    `state` is (batch, 2 * M * units): h, then c, and zeros at the start of a sequence. A step
    that is false in the (batch, time) `mask` leaves it as it was.
    """
    before = ops.split(state, 2, axis=-1)
    hidden, *after = head.get_layer("lstm")(features, initial_state=list(before), mask=mask)
    return head.get_layer("readout")(hidden), ops.cast(ops.concatenate(after, axis=-1), "float32")
