"""`method="mh"`: many ladders of chains with replica exchange, run until they agree."""

import logging
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from dpg_tf.graphs.convergence import RUNS, ConvergenceError, disagreement
from dpg_tf.graphs.families import MAX_UNLIMITED_NODES, Families
from dpg_tf.graphs.kernel import State, draw_seed, metropolis_hastings
from dpg_tf.graphs.moral import moralise
from dpg_tf.graphs.moves import OrderedDags
from dpg_tf.graphs.posterior import Diagnostics

# The chains advance in blocks of this many records.
_RECORDS = 30
# After so many blocks, stop if the runs differ by no more than so much; after the last, give up.
CHECKS = {12: 0.03, 21: 0.03, 33: 0.08, 48: 0.08, 70: 0.08, 100: 0.08, 150: 0.08, 220: 0.08}

log = logging.getLogger(__name__)


class _Schedule(NamedTuple):
    chains: int
    thinning: int  # odd, so that the records see both the even and the odd exchanges
    compared_graphs: int


# Many AUs need long chains more than many chains, and spread their posterior over more graphs.
_FEW_AUS, _MANY_AUS = _Schedule(384, 5, 200), _Schedule(96, 21, 20)


def sample_tempered(families: Families, rng: np.random.Generator) -> tuple[np.ndarray, Diagnostics]:
    """(samples, M) codes. Each run is a quarter of the ladders, which are all independent."""
    plan = _FEW_AUS if families.nodes <= MAX_UNLIMITED_NODES else _MANY_AUS
    ladders = _Ladders(families, plan, rng)
    blocks: list[_Samples] = []
    for length, tolerance in CHECKS.items():
        blocks += [ladders.advance() for _ in range(length - len(blocks))]
        kept = _Samples(*map(np.stack, zip(*blocks[length // 3 :], strict=True)))
        dags = np.moveaxis(kept.dags, 2, 0).reshape(-1, families.nodes)  # ladder by ladder
        graphs = moralise(families.parent_masks(dags)).reshape(RUNS, -1, families.nodes)
        on_graphs, on_edges = disagreement(graphs, plan.compared_graphs)
        if max(on_graphs, on_edges) <= tolerance:
            return dags, Diagnostics(
                samples=len(dags),
                steps=ladders.steps,
                acceptance_rate=float(kept.acceptance_rate.mean()),
                swap_rates=kept.swap_rates.mean(axis=0).tolist(),
                runs=RUNS,
                graph_disagreement=on_graphs,
                edge_disagreement=on_edges,
            )
        standing = (
            f"after {ladders.steps:,} steps its {RUNS} runs differ by {on_graphs:.3f} on graphs "
            f"and {on_edges:.3f} on edges, above {tolerance}"
        )
        log.info("The graph sampler has not settled yet: %s.", standing)
    raise ConvergenceError(
        f"the graph sampler did not converge: {standing}. Use method 'exact' (up to "
        f"{MAX_UNLIMITED_NODES} AUs), fewer AUs, or a smaller frame weight."
    )


class _Samples(NamedTuple):
    dags: np.ndarray  # (records, ladders, M), at the posterior's own temperature
    acceptance_rate: np.ndarray
    swap_rates: np.ndarray


class _Ladders:
    """Chains of shape (temperatures, ladders), which start from random orders and no edges."""

    def __init__(self, families: Families, plan: _Schedule, rng: np.random.Generator) -> None:
        self._target, self._rng = OrderedDags.of(families), rng
        self._thinning = plan.thinning
        self.steps = 0
        rank = rng.random((plan.chains, families.nodes)).argsort().astype(np.int32)
        spread = self._target.tempered_log_prob(rank, rank).numpy().std()
        self._betas = tf.constant(_inverse_temperatures(spread, families.nodes))
        rank = rank.reshape(len(self._betas), -1, families.nodes)
        self._state = [tf.constant(rank), tf.zeros_like(rank)]

    def advance(self) -> _Samples:
        with tf.device("CPU"):  # the steps are too small for a GPU
            self._state, *trace = _run_block(
                self._target, self._betas, self._state, self._thinning, draw_seed(self._rng)
            )
        self.steps += _RECORDS * self._thinning
        return _Samples(*(part.numpy() for part in trace))


def _inverse_temperatures(spread: float, nodes: int) -> np.ndarray:
    """From 1 down to where random orders, whose log scores differ by `spread`, are about level.

    Chains find new modes only in the warmest stretch, so most rungs stand there. The colder ones
    just hand the best mode down; tuning for equal swap rates would waste rungs on them.
    """
    span = np.log(max(spread / 3, 2))
    # Few sizes, since each is compiled anew.
    rungs = next((count for count in (4, 8) if count >= span * np.sqrt(nodes) / 3), 12)
    height, warm = np.linspace(1, 0, rungs), min(span, 4)
    return np.exp(warm * (height - 1) + (span - warm) * (height**5 - 1))


@tf.function(jit_compile=True, autograph=False)
def _run_block(
    target: OrderedDags, betas: tf.Tensor, state: State, thinning: int, seed: tf.Tensor
) -> tuple[State, tf.Tensor, tf.Tensor, tf.Tensor]:
    kernel = tfp.mcmc.ReplicaExchangeMC(
        target_log_prob_fn=None,
        tempered_log_prob_fn=target.tempered_log_prob,
        untempered_log_prob_fn=target.untempered_log_prob,
        inverse_temperatures=betas,
        make_kernel_fn=lambda log_prob: metropolis_hastings(log_prob, target.proposal(betas)),
        swap_proposal_fn=tfp.mcmc.even_odd_swap_proposal_fn(1.0),
        state_includes_replicas=True,
    )
    (rank, parents), outcomes = tfp.mcmc.sample_chain(
        _RECORDS,
        state,
        kernel=kernel,
        num_burnin_steps=thinning - 1,
        num_steps_between_results=thinning - 1,
        trace_fn=lambda _, results: (
            results.pre_swap_replica_results.is_accepted[0],
            results.is_swap_accepted_adjacent,
        ),
        seed=seed,
    )
    accepted, swapped = (tf.cast(outcome, tf.float64) for outcome in outcomes)
    swap_rates = 2 * tf.reduce_mean(swapped, [0, 2])  # a pair is tried at every other step
    return [rank[-1], parents[-1]], parents[:, 0], tf.reduce_mean(accepted), swap_rates
