"""`method="mh"`: many ladders of chains with replica exchange, run until they agree."""

import logging

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from dpg_tf.graphs.convergence import RUNS, TOLERANCE, ConvergenceError, disagreement
from dpg_tf.graphs.families import Families
from dpg_tf.graphs.kernel import State, draw_seed, metropolis_hastings
from dpg_tf.graphs.moral import moralise
from dpg_tf.graphs.moves import OrderedDags
from dpg_tf.graphs.posterior import Diagnostics

CHAINS = 384
MAX_STEPS = 50_000
_RECORDS = 30
_THINNING = 5  # odd, so that the records see both the even and the odd exchanges
_BLOCK = _RECORDS * _THINNING
_TUNING_BLOCKS = 3
_FIRST_CHECK = 6  # blocks

log = logging.getLogger(__name__)


def sample_tempered(families: Families, rng: np.random.Generator) -> tuple[np.ndarray, Diagnostics]:
    """(samples, M) codes. The ladders share nothing but their temperatures."""
    with tf.device("CPU"):  # the steps are too small for a GPU
        ladders = _Ladders(families, rng)
        for _ in range(_TUNING_BLOCKS):
            ladders.even_out(ladders.advance()[2])

        blocks: list[tuple[np.ndarray, ...]] = []
        while True:
            blocks += [ladders.advance() for _ in range(max(_FIRST_CHECK, len(blocks) // 2))]
            dags, accepted, swapped = map(np.stack, zip(*blocks[len(blocks) // 5 :], strict=True))
            dags = np.moveaxis(dags, 2, 0).reshape(-1, families.nodes)  # ladder by ladder
            graphs = moralise(families.parent_masks(dags)).reshape(RUNS, -1, families.nodes)
            on_graphs, on_edges = disagreement(graphs)
            steps = (_TUNING_BLOCKS + len(blocks)) * _BLOCK
            log.debug("%d steps: %.3f %.3f", steps, on_graphs, on_edges)
            if max(on_graphs, on_edges) <= TOLERANCE:
                return dags, Diagnostics(
                    samples=len(dags),
                    steps=steps,
                    acceptance_rate=float(accepted.mean()),
                    swap_rates=swapped.mean(axis=0).tolist(),
                    runs=RUNS,
                    graph_disagreement=on_graphs,
                    edge_disagreement=on_edges,
                )
            if steps >= MAX_STEPS:
                raise ConvergenceError(
                    f"the graph sampler did not converge in {steps:,} steps: its {RUNS} runs "
                    f"differ by {on_graphs:.2f} on graphs and {on_edges:.2f} on edges, and "
                    f"{TOLERANCE} is allowed. Use method 'exact' (up to 16 AUs), fewer AUs, or a "
                    "smaller frame weight."
                )


class _Ladders:
    """Chains of shape (temperatures, ladders), which start from random orders and no edges."""

    def __init__(self, families: Families, rng: np.random.Generator) -> None:
        self._target, self._rng = OrderedDags.of(families), rng
        rank = rng.random((CHAINS, families.nodes)).argsort().astype(np.int32)
        # The hottest chains must find all orders about equally good.
        spread = self._target.tempered_log_prob(rank, rank).numpy().std()
        hottest = min(2 / max(spread, 1), 0.5)
        needed = -np.log(hottest) * np.sqrt(families.nodes) / 2
        rungs = next((count for count in (4, 8, 12, 16) if count >= needed), 24)
        self._betas = np.geomspace(1, hottest, rungs)
        rank = rank.reshape(rungs, -1, families.nodes)
        self._state = [tf.constant(rank), tf.zeros_like(rank)]

    def advance(self) -> tuple[np.ndarray, ...]:
        """One block: the cold DAGs (records, ladders, M), their acceptance rate, the swap rates."""
        self._state, *trace = _run_block(
            self._target, tf.constant(self._betas), self._state, draw_seed(self._rng)
        )
        return tuple(part.numpy() for part in trace)

    def even_out(self, swap_rates: np.ndarray) -> None:
        """Move the inner temperatures so that all neighbours exchange equally often."""
        barrier = np.cumsum([0, *(1.01 - swap_rates)])
        even = np.linspace(0, barrier[-1], len(barrier))
        self._betas = np.exp(np.interp(even, barrier, np.log(self._betas)))


@tf.function(jit_compile=True, autograph=False)
def _run_block(
    target: OrderedDags, betas: tf.Tensor, state: State, seed: tf.Tensor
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
        num_burnin_steps=_THINNING - 1,
        num_steps_between_results=_THINNING - 1,
        trace_fn=lambda _, results: (
            results.pre_swap_replica_results.is_accepted[0],
            results.is_swap_accepted_adjacent,
        ),
        seed=seed,
    )
    accepted, swapped = (tf.cast(outcome, tf.float64) for outcome in outcomes)
    swap_rates = 2 * tf.reduce_mean(swapped, [0, 2])  # a pair is tried at every other step
    return [rank[-1], parents[-1]], parents[:, 0], tf.reduce_mean(accepted), swap_rates
