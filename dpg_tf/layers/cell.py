"""One LSTM per AU, joined by probabilistic graph convolution."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops
from keras.src.backend import rnn
from numpy.typing import ArrayLike

from dpg_tf.errors import InputError
from dpg_tf.layers.graph_conv import ProbGraphConv, Shape, Tensor


def per_au(initializer: str) -> Callable[..., Tensor]:
    """Draw each AU's matrix on its own, so that the scale does not depend on the number of AUs."""

    def initialize(shape: Shape, dtype: str | None = None) -> Tensor:
        draws = [keras.initializers.get(initializer)(shape[1:], dtype) for _ in range(shape[0])]
        return ops.stack(draws)

    return initialize


def _open_forget_gate(shape: Shape, dtype: str | None = None) -> Tensor:
    gates = ops.repeat(ops.array([0, 1, 0, 0], dtype), shape[1] // 4)
    return ops.broadcast_to(gates, shape)


@keras.saving.register_keras_serializable("dpg_tf")
class ProbGraphConvLSTMCell(keras.layers.Layer):
    """One step of DPG (Eq. 8-9), for `keras.layers.RNN`.

    Each AU m has a peephole LSTM with its own weights. In place of its previous hidden state it
    reads row m of g = ProbGraphConv(H), the graph convolution of all AUs' hidden states:

        i = sigmoid(x Wxi + g Whi + wci * c + bi)
        f = sigmoid(x Wxf + g Whf + wcf * c + bf)
        c' = f * c + i * tanh(x Wxc + g Whc + bc)
        o = sigmoid(x Wxo + g Who + wco * c' + bo)
        h' = o * tanh(c')

    Eq. 9 drops the index m from some x, i and c; here each is the AU's own.

    Inputs are (batch, M, features) or flat, (batch, M * features), which is the form that
    `keras.layers.Masking` needs. The output and the states h and c are (batch, M * units), AU by
    AU, since `keras.layers.RNN` takes only flat ones.

    Args:
        units: Length of each AU's hidden state.
        adjacencies: (K, M, M) symmetric 0/1 matrices with a zero diagonal.
        probs: (K,) probabilities of the graphs.
    """

    def __init__(self, units: int, adjacencies: ArrayLike, probs: ArrayLike, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.graph_conv = ProbGraphConv(
            units, adjacencies, probs, dtype=self.dtype_policy, name="graph_conv"
        )
        self.units, self.n_aus = self.graph_conv.units, self.graph_conv.n_nodes
        self.output_size = self.n_aus * self.units
        self.state_size = [self.output_size, self.output_size]

    def build(self, input_shape: Shape) -> None:
        aus, units = self.n_aus, self.units
        match tuple(input_shape[1:]):
            case (nodes, int(features)) if nodes == aus:
                self.feature_dim = features
            case (int(flat),) if flat % aus == 0:
                self.feature_dim = flat // aus
            case shape:
                raise InputError(
                    f"The graphs have {aus} nodes, so each time step must have shape "
                    f"({aus}, features) or ({aus} * features,). Received shape {shape}."
                )
        # Gates lie side by side in the order i, f, c, o; peepholes in the order i, f, o.
        self.kernel = self.add_weight(
            (aus, self.feature_dim, 4 * units), per_au("glorot_uniform"), name="kernel"
        )
        self.recurrent_kernel = self.add_weight(
            (aus, units, 4 * units), per_au("glorot_uniform"), name="recurrent_kernel"
        )
        self.peepholes = self.add_weight((aus, 3 * units), "zeros", name="peepholes")
        self.bias = self.add_weight((aus, 4 * units), _open_forget_gate, name="bias")
        self.graph_conv.build((None, aus, units))

    def call(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        return self.step(ops.squeeze(self.project(inputs[:, None]), 1), states)

    def project(self, sequences: Tensor) -> Tensor:
        """The inputs' part of the gates: (batch, time, ...) -> (M, time, batch, 4 * units)."""
        batch, time = ops.shape(sequences)[:2]
        frames = ops.reshape(sequences, (batch, time, self.n_aus, self.feature_dim))
        frames = ops.reshape(
            ops.transpose(frames, (2, 1, 0, 3)), (self.n_aus, -1, self.feature_dim)
        )
        return ops.reshape(
            ops.matmul(frames, self.kernel), (self.n_aus, time, batch, 4 * self.units)
        )

    def step(self, projected: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Eq. 8-9. It works with the AU axis first, which makes all AUs one batched product."""
        hidden, memory = (
            ops.transpose(ops.reshape(state, (-1, self.n_aus, self.units)), (1, 0, 2))
            for state in states
        )
        recurrent = ops.matmul(self.graph_conv.convolve(hidden), self.recurrent_kernel)
        i, f, u, o = ops.split(projected + recurrent + self.bias[:, None], 4, axis=-1)
        peep_i, peep_f, peep_o = ops.split(self.peepholes[:, None], 3, axis=-1)
        kept = ops.sigmoid(f + peep_f * memory) * memory
        memory = kept + ops.sigmoid(i + peep_i * memory) * ops.tanh(u)
        hidden = ops.sigmoid(o + peep_o * memory) * ops.tanh(memory)
        hidden, memory = (
            ops.reshape(ops.transpose(state, (1, 0, 2)), (-1, self.output_size))
            for state in (hidden, memory)
        )
        return hidden, [hidden, memory]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.graph_conv.arguments()}


@keras.saving.register_keras_serializable("dpg_tf")
class ProbGraphConvLSTM(keras.layers.RNN):
    """`keras.layers.RNN` for a `ProbGraphConvLSTMCell`, with the same results, sooner.

    It projects the inputs of all time steps at once, so the large input kernels are read once a
    call and not once a step. It also takes the (batch, time, M) mask that `Masking` makes of
    4-D input, and skips the steps at which every AU is masked.
    """

    def __init__(self, cell: ProbGraphConvLSTMCell, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self.supports_masking = True

    def compute_mask(self, sequences: Tensor, mask: Tensor) -> Tensor:
        return super().compute_mask(sequences, _step_mask(keras.tree.flatten(mask)[0]))

    def inner_loop(
        self, sequences: Tensor, initial_state: list[Tensor], mask: Tensor, training: bool = False
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        return rnn.rnn(
            self.cell.step,
            self.cell.project(sequences),  # the loop needs only that time is the second axis
            initial_state,
            mask=_step_mask(mask),
            # A single step needs no loop, which keeps control flow out of the LiteRT file.
            unroll=self.unroll or sequences.shape[1] == 1,
            go_backwards=self.go_backwards,
            zero_output_for_mask=self.zero_output_for_mask,
            return_all_outputs=self.return_sequences,
        )


def _step_mask(mask: Tensor) -> Tensor:
    return mask if mask is None or len(mask.shape) == 2 else ops.any(mask, axis=-1)
