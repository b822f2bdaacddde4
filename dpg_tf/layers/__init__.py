"""The paper's two layers, in `keras.ops` only."""

from dpg_tf.layers.cell import ProbGraphConvLSTM, ProbGraphConvLSTMCell
from dpg_tf.layers.graph_conv import ProbGraphConv

__all__ = ["ProbGraphConv", "ProbGraphConvLSTM", "ProbGraphConvLSTMCell"]
