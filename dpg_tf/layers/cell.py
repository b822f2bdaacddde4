"""One LSTM per AU, joined by probabilistic graph convolution."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops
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
        _, states = self.step(self.project(inputs[:, None])[:, 0], [*map(self.fold, states)])
        hidden, memory = map(self.unfold, states)
        return hidden, [hidden, memory]

    def fold(self, state: Tensor) -> Tensor:
        """(batch, M * units) -> (M * batch, units), in which all AUs are one batched product."""
        by_au = ops.reshape(state, (-1, self.n_aus, self.units))
        return ops.reshape(ops.swapaxes(by_au, 0, 1), (-1, self.units))

    def unfold(self, folded: Tensor) -> Tensor:
        """(M * batch, ..., units) -> (batch, ..., M * units)."""
        by_au = ops.reshape(folded, (self.n_aus, -1, self.units))
        leading = (-1, *ops.shape(folded)[1:-1])
        return ops.reshape(ops.swapaxes(by_au, 0, 1), (*leading, self.output_size))

    def project(self, sequences: Tensor) -> Tensor:
        """The inputs' part of the gates: (batch, time, ...) -> (M * batch, time, 4 * units)."""
        frames = ops.swapaxes(ops.reshape(sequences, (-1, self.n_aus, self.feature_dim)), 0, 1)
        batch, time = ops.shape(sequences)[:2]
        shape = (self.n_aus * batch, time, 4 * self.units)
        return ops.reshape(ops.matmul(frames, self.kernel), shape)

    def step(self, projected: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Eq. 8-9, on one step of `project` and folded states."""
        hidden, memory = (ops.reshape(state, (self.n_aus, -1, self.units)) for state in states)
        recurrent = ops.matmul(self.graph_conv.convolve(hidden), self.recurrent_kernel)
        gates = ops.reshape(projected, (self.n_aus, -1, 4 * self.units)) + recurrent
        i, f, u, o = ops.split(gates + self.bias[:, None], 4, axis=-1)
        peep_i, peep_f, peep_o = ops.split(self.peepholes[:, None], 3, axis=-1)
        kept = ops.sigmoid(f + peep_f * memory) * memory
        memory = kept + ops.sigmoid(i + peep_i * memory) * ops.tanh(u)
        hidden = ops.sigmoid(o + peep_o * memory) * ops.tanh(memory)
        hidden, memory = (ops.reshape(state, ops.shape(states[0])) for state in (hidden, memory))
        return hidden, [hidden, memory]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.graph_conv.arguments()}


class _FoldedCell(keras.layers.Layer):
    """`ProbGraphConvLSTMCell.step` as a cell. It holds the method alone, so it saves no weights."""

    def __init__(self, cell: ProbGraphConvLSTMCell) -> None:
        super().__init__(dtype=cell.dtype_policy)
        self.step, self.state_size = cell.step, [cell.units, cell.units]
        self.built = True

    def call(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        return self.step(inputs, states)


@keras.saving.register_keras_serializable("dpg_tf")
class ProbGraphConvLSTM(keras.layers.RNN):
    """`keras.layers.RNN` for a `ProbGraphConvLSTMCell`, with the same results, sooner.

    It projects the inputs of all time steps at once, so the large input kernels are read once a
    call and not once a step; a plain `RNN` then does the rest. It also takes the (batch, time, M)
    mask that `Masking` makes of 4-D input, and skips the steps at which every AU is masked.
    """

    def __init__(self, cell: ProbGraphConvLSTMCell, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self.supports_masking = True
        self.recurrence = keras.layers.RNN(
            _FoldedCell(cell),
            return_sequences=self.return_sequences,
            return_state=True,
            go_backwards=self.go_backwards,
            unroll=self.unroll,
            zero_output_for_mask=self.zero_output_for_mask,
            dtype=cell.dtype_policy,
        )
        self.recurrence.supports_masking = True
        self.recurrence.build((None, None, 4 * cell.units))

    def compute_mask(self, sequences: Tensor, mask: Tensor) -> Tensor:
        return super().compute_mask(sequences, _step_mask(keras.tree.flatten(mask)[0]))

    def call(
        self,
        sequences: Tensor,
        initial_state: Sequence[Tensor] | None = None,
        mask: Tensor = None,
        training: bool = False,
    ) -> Tensor:
        cell = self.cell
        if initial_state is None:
            initial_state = self.states or self.get_initial_state(ops.shape(sequences)[0])
        states = [cell.fold(ops.cast(state, cell.compute_dtype)) for state in initial_state]
        projected = cell.project(sequences)
        if mask is None and sequences.shape[1] == 1:  # keeps control flow out of the LiteRT file
            hidden, states = cell.step(projected[:, 0], states)
            outputs = hidden[:, None] if self.return_sequences else hidden
        else:
            mask = None if mask is None else ops.tile(_step_mask(mask), (cell.n_aus, 1))
            outputs, *states = self.recurrence(projected, initial_state=states, mask=mask)
        outputs, *states = (
            ops.cast(cell.unfold(x), self.compute_dtype) for x in (outputs, *states)
        )
        if self.stateful:
            for variable, state in zip(self.states, states, strict=True):
                variable.assign(state)
        return (outputs, *states) if self.return_state else outputs


def _step_mask(mask: Tensor) -> Tensor:
    return mask if mask is None or len(mask.shape) == 2 else ops.any(mask, axis=-1)
