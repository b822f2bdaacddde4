"""What both Markov chains need to run a proposal of their own under `tfp.mcmc`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

State = list[tf.Tensor]
# (state, seed) -> (the proposed state, log p(state | proposed) - log p(proposed | state))
Proposal = Callable[[State, tf.Tensor], tuple[State, tf.Tensor]]


class ProposalResults(NamedTuple):
    target_log_prob: tf.Tensor
    log_acceptance_correction: tf.Tensor


class _ProposalKernel(tfp.mcmc.TransitionKernel):
    is_calibrated = False

    def __init__(self, target_log_prob_fn: Callable[..., tf.Tensor], propose: Proposal) -> None:
        self._target, self._propose = target_log_prob_fn, propose

    def one_step(
        self, state: State, previous: ProposalResults, seed: tf.Tensor
    ) -> tuple[State, ProposalResults]:
        proposed, correction = self._propose(state, seed)
        return proposed, ProposalResults(self._target(*proposed), correction)

    def bootstrap_results(self, state: State) -> ProposalResults:
        log_prob = self._target(*state)
        return ProposalResults(log_prob, tf.zeros_like(log_prob))


def metropolis_hastings(
    target_log_prob_fn: Callable[..., tf.Tensor], propose: Proposal
) -> tfp.mcmc.MetropolisHastings:
    return tfp.mcmc.MetropolisHastings(_ProposalKernel(target_log_prob_fn, propose))


def lookup(table: tf.Tensor, codes: tf.Tensor, rows: tf.Tensor | None = None) -> tf.Tensor:
    """table[rows, codes]; by default the last axis of `codes` runs over the rows."""
    rows = tf.range(tf.shape(codes)[-1]) if rows is None else rows
    return tf.gather(tf.reshape(table, [-1]), rows * tf.shape(table)[-1] + codes)


def draw_seed(rng: np.random.Generator) -> tf.Tensor:
    return tf.constant(rng.integers(2**31, size=2), tf.int32)
