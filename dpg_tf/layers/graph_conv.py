"""Graph convolution, averaged over a posterior of graphs."""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from dpg_tf.errors import InputError

Tensor = Any
Shape = tuple[Any, ...]


def check_graphs(adjacencies: ArrayLike, probs: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return (K, M, M) adjacencies and (K,) probabilities as arrays, or say what is wrong."""
    try:
        graphs, weights = np.asarray(adjacencies, float), np.asarray(probs, float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`adjacencies` must be graphs of one size and `probs` numbers: {error}"
        ) from None
    if graphs.ndim != 3 or graphs.shape[1] != graphs.shape[2] or not graphs.size:
        raise InputError(
            "`adjacencies` must be a stack of square matrices, of shape (K, M, M). "
            f"Received shape {graphs.shape}."
        )
    if not np.isin(graphs, (0, 1)).all():
        raise InputError(f"`adjacencies` must hold 0 and 1. Received {np.unique(graphs)}.")
    if len(one_way := np.argwhere(graphs > graphs.mT)):
        graph, start, end = one_way[0]
        raise InputError(
            f"`adjacencies` must be symmetric. Graph {graph} joins {start} to {end} but not back."
        )
    if graphs.diagonal(axis1=1, axis2=2).any():
        raise InputError("`adjacencies` must have a zero diagonal: the layer adds the self-loops.")
    if weights.shape != graphs.shape[:1]:
        raise InputError(
            f"`probs` must have one entry for each of the {len(graphs)} graphs. "
            f"Received shape {weights.shape}."
        )
    if (weights < 0).any() or not np.isclose(weights.sum(), 1, atol=1e-3):
        raise InputError(f"`probs` must be non-negative and sum to 1. Received {weights}.")
    return graphs, weights


def check_size(name: str, value: int) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"`{name}` must be a positive integer. Received {value!r}.")
    return int(value)


def _factorise(graphs: np.ndarray, probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`rows` and `shares` with which Eq. 8 is `shares @ sigmoid(rows @ H @ W)`.

    Probable graphs differ in few edges, so their normalised matrices have most rows in common.
    Each distinct row is kept once.
    """
    n_nodes = graphs.shape[1]
    looped = graphs + np.eye(n_nodes)
    scale = looped.sum(axis=2) ** -0.5
    normalised = scale[:, :, None] * looped * scale[:, None, :]
    rows, which = np.unique(normalised.reshape(-1, n_nodes), axis=0, return_inverse=True)
    shares = np.einsum("k,kmr->mr", probs, np.eye(len(rows))[which.reshape(-1, n_nodes)])
    return rows.astype("float32"), shares.astype("float32")


@keras.saving.register_keras_serializable("dpg_tf")
class ProbGraphConv(keras.layers.Layer):
    """Probabilistic graph convolution (Eq. 5-8): (..., M, features) -> (..., M, units).

        H' = sum_k p_k sigmoid(D_k^-1/2 (A_k + I) D_k^-1/2 H W)

    The paper writes W in Eq. 8 and W_k in the text below it. Here all graphs share one W, so
    H W is computed once.

    Args:
        units: Length of each node's output.
        adjacencies: (K, M, M) symmetric 0/1 matrices with a zero diagonal.
        probs: (K,) probabilities of the graphs.
    """

    def __init__(self, units: int, adjacencies: ArrayLike, probs: ArrayLike, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.units = check_size("units", units)
        self.adjacencies, self.probs = check_graphs(adjacencies, probs)
        self.n_nodes = self.adjacencies.shape[1]
        self._rows, self._shares = _factorise(self.adjacencies, self.probs)

    def build(self, input_shape: Shape) -> None:
        if tuple(input_shape[-2:-1]) != (self.n_nodes,):
            raise InputError(
                f"The graphs have {self.n_nodes} nodes, so inputs must have shape "
                f"(..., {self.n_nodes}, features). Received shape {input_shape}."
            )
        self.kernel = self.add_weight((input_shape[-1], self.units), name="kernel")

    def call(self, inputs: Tensor) -> Tensor:
        return ops.moveaxis(self.convolve(ops.moveaxis(inputs, -2, 0)), 0, -2)

    def convolve(self, nodes: Tensor) -> Tensor:
        """The same with the node axis first, where each product is one plain matrix product."""
        shape = (*ops.shape(nodes)[:-1], self.units)
        projected = ops.matmul(ops.reshape(nodes, (-1, nodes.shape[-1])), self.kernel)
        # sigmoid(x) = 1/2 + tanh(x/2)/2. tanh is quicker, and the constant matrices do the halving.
        rows, shares = (ops.cast(m / 2, self.compute_dtype) for m in (self._rows, self._shares))
        convolved = ops.tanh(ops.matmul(rows, ops.reshape(projected, (self.n_nodes, -1))))
        return ops.reshape(ops.matmul(shares, convolved) + float(self.probs.sum() / 2), shape)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.arguments()}

    def arguments(self) -> dict[str, Any]:
        return {
            "units": self.units,
            "adjacencies": self.adjacencies.astype(int).tolist(),
            "probs": self.probs.tolist(),
        }
