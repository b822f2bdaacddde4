"""Independent draws from the posterior over DAGs, under a uniform prior over DAGs.

A DAG has exactly one root layering: its sources, the sources of the rest, and so on. The layers
are drawn one by one, and then each node's parents, of which at least one is in the layer before
its own. This is the scheme of Talvitie, Vuoksenmaa and Koivisto (2019).

The sums take O(3^M) steps, by inclusion and exclusion. The subtractions are safe: no term exceeds
the total that it is part of, so a draw reaches a case that rounding has spoilt about as rarely as
the rounding error is small.
"""

from collections.abc import Iterator

import numpy as np

from dpg_tf.graphs.families import Families, members

DRAWS = 20_000
_CHUNK = 2**18  # numbers handled at once


def draw_exact(families: Families, rng: np.random.Generator, draws: int = DRAWS) -> np.ndarray:
    """(draws, M) codes."""
    layers = _Layers(families)
    earlier, previous = layers.draw(draws, rng)
    dags = [
        _draw_parents(
            families.partial_sums[:, node], code[earlier[node]], code[previous[node]], rng
        )
        for node, code in enumerate(layers.codes)
    ]
    return np.column_stack(dags)


class _Layers:
    """The posterior over root layerings. Sets of nodes are bit masks."""

    def __init__(self, families: Families) -> None:
        self.nodes = families.nodes
        self.everyone = 2**self.nodes - 1
        sets = np.arange(self.everyone + 1)
        self.codes = families.bits @ members(sets, self.nodes).T
        # [node, S]: the log weight of all the node's parent sets within S
        self.within = np.take_along_axis(families.partial_sums[-1], self.codes, axis=1)
        # [U]: the log weight of all ways to give the nodes of U parents, with no cycle in U
        self.total = np.zeros(len(sets))
        for size in range(1, self.nodes + 1):
            signs = np.where(np.bitwise_count(np.arange(1, 2**size)) % 2, 1.0, -1.0)
            for rest in _chunks(sets[np.bitwise_count(sets) == size], size):
                terms = self._with_sources(rest)[1][:, 1:]
                largest = terms.max(axis=1)
                self.total[rest] = largest + np.log(np.exp(terms - largest[:, None]) @ signs)

    def draw(self, draws: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Two (M, draws) arrays: the nodes of all layers before a node's, and of the last one."""
        rest, last = np.full(draws, self.everyone), np.zeros(draws, int)
        earlier, previous = np.zeros((2, self.nodes, draws), int)
        for size in range(self.nodes, 0, -1):
            waiting = np.flatnonzero(np.bitwise_count(rest) == size)
            state = rest[waiting] << self.nodes | last[waiting]
            for states in _chunks(np.unique(state), size):
                here = (state >= states[0]) & (state <= states[-1])
                row, draw = np.searchsorted(states, state[here]), waiting[here]
                options, weights = self._next_layers(states >> self.nodes, states & self.everyone)
                layer = options[row, _choose(weights, row, rng)]
                placed = members(layer, self.nodes).T
                earlier[:, draw] += placed * (self.everyone ^ rest[draw])
                previous[:, draw] += placed * last[draw]
                rest[draw] ^= layer
                last[draw] = layer
        return earlier, previous

    def _nodes_of(self, sets: np.ndarray) -> np.ndarray:
        return np.nonzero(members(sets, self.nodes))[1].reshape(len(sets), -1)

    def _with_sources(self, rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each subset of each set, and the part of `total` in which it holds only sources."""
        nodes = self._nodes_of(rest)
        subsets = _over_subsets(np.add, 1 << nodes)
        own = _over_subsets(np.add, self.within[nodes, self.everyone ^ rest[:, None]])
        return subsets, own + self.total[rest[:, None] ^ subsets]

    def _next_layers(self, rest: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each subset of `rest`, and its weight as the layer that follows `last`."""
        subsets, terms = self._with_sources(rest)
        weights = np.exp(terms - self.total[rest, None])
        nodes = self._nodes_of(rest)
        for k in range(nodes.shape[1]):  # from "at least these sources" to "exactly these"
            halves = weights.reshape(-1, 2, 2**k)
            halves[:, 0] -= halves[:, 1]
        weights[:, 0] = 0
        if last.any():
            placed = self.everyone ^ rest[:, None]
            avoids_last = self.within[nodes, placed ^ last[:, None]] - self.within[nodes, placed]
            weights *= _over_subsets(np.multiply, -np.expm1(avoids_last))
        return subsets, weights.clip(0)


def _chunks(sets: np.ndarray, size: int) -> Iterator[np.ndarray]:
    step = max(1, _CHUNK >> size)
    return (sets[start : start + step] for start in range(0, len(sets), step))


def _over_subsets(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
    """(rows, n) -> (rows, 2^n): the sum or product over each subset of the columns."""
    result = np.full((len(values), 2 ** values.shape[1]), operation.identity, values.dtype)
    for k, column in enumerate(values.T):
        operation(result[:, : 2**k], column[:, None], out=result[:, 2**k : 2 ** (k + 1)])
    return result


def _choose(weights: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `rows`, a column drawn in proportion to that row's weights."""
    shares = weights.cumsum(axis=1)
    ladder = shares / shares[:, -1:] + np.arange(len(weights))[:, None]
    return np.searchsorted(ladder.ravel(), rows + rng.random(len(rows)), "right") % weights.shape[1]


def _draw_parents(
    sums: np.ndarray, allowed: np.ndarray, required: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For one node, subsets of the codes `allowed` that each share a parent with `required`."""
    code = allowed
    for k in reversed(range(len(sums) - 1)):
        options = np.stack([code, code & ~(1 << k)])
        scale = sums[k + 1, code]
        misses = np.where((options & required) >> k, -np.inf, sums[k, options & ~required])
        keep, drop = np.exp(sums[k, options] - scale) - np.exp(misses - scale)
        code = np.where(rng.random(len(code)) * (keep + drop) < keep, *options)
    return code
