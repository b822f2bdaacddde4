"""`method="single-chain"`: the paper's sampler, which changes one edge a step (Eq. 3-4)."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from dpg_tf.graphs.families import Families
from dpg_tf.graphs.kernel import State, draw_seed, lookup, metropolis_hastings
from dpg_tf.graphs.posterior import Diagnostics

BURN_IN = 50_000
SAMPLES = 150_000


def sample_single_chain(
    families: Families, rng: np.random.Generator
) -> tuple[np.ndarray, Diagnostics]:
    """(samples, M) codes, from a chain that starts with no edges."""
    with tf.device("CPU"):
        target = Dags(tf.constant(families.bits), tf.constant(families.scores))
        dags, accepted = (part.numpy() for part in _run_chain(target, draw_seed(rng)))
    return dags, Diagnostics(SAMPLES, BURN_IN + SAMPLES, float(accepted.mean()), runs=1)


class Dags(NamedTuple):
    """A state is [parents], the M codes of one DAG."""

    bits: tf.Tensor  # see Families
    scores: tf.Tensor

    def log_prob(self, parents: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(lookup(self.scores, parents))

    def neighbours(self, parents: tf.Tensor) -> tf.Tensor:
        """(2, child, parent), 0/1: whether the edge may be added or removed; and reversed."""
        edge = tf.bitwise.bitwise_and(parents[:, None], self.bits) != 0
        step = path = tf.cast(edge, tf.float32)
        for _ in range((self.bits.shape[0] - 1).bit_length()):
            path = tf.minimum(path + path @ path, 1)
        toggled = tf.bitwise.bitwise_xor(parents[:, None], self.bits)
        scored = tf.math.is_finite(tf.gather(self.scores, toggled, batch_dims=1)) & (self.bits != 0)
        may_toggle = scored & (tf.transpose(path) == 0)
        may_reverse = edge & tf.transpose(scored) & (step @ path == 0)
        return tf.cast(tf.stack([may_toggle, may_reverse]), tf.float64)

    def propose(self, state: State, seed: tf.Tensor) -> tuple[State, tf.Tensor]:
        """A uniformly drawn neighbour (Eq. 3), and log |N(G)| - log |N(G')| (Eq. 4)."""
        (parents,) = state
        options = self.neighbours(parents)
        count = tf.reduce_sum(options)
        drawn = tf.random.stateless_uniform([], seed, dtype=tf.float64) * count
        index = tf.reduce_sum(tf.cast(tf.cumsum(tf.reshape(options, [-1])) <= drawn, tf.int32))
        chosen = tf.reshape(tf.one_hot(index, tf.size(options), dtype=tf.int32), options.shape)
        flips = chosen[0] + chosen[1] + tf.transpose(chosen[1])
        proposed = tf.bitwise.bitwise_xor(parents, tf.reduce_sum(flips * self.bits, -1))
        return [proposed], tf.math.log(count / tf.reduce_sum(self.neighbours(proposed)))


@tf.function(jit_compile=True, autograph=False)
def _run_chain(target: Dags, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    (dags,), accepted = tfp.mcmc.sample_chain(
        SAMPLES,
        [tf.zeros(target.bits.shape[0], tf.int32)],
        kernel=metropolis_hastings(target.log_prob, target.propose),
        num_burnin_steps=BURN_IN,
        trace_fn=lambda _, results: results.is_accepted,
        seed=seed,
    )
    return dags, accepted
