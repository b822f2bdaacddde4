"""The target and the informed proposal of `method="mh"`.

Changing one edge at a time cannot cross between the modes of a real posterior: reversing an edge
pays only if several AUs change their parents at once. So a state is a DAG G together with one of
its topological orders, and a move takes one node to a new place in the order and redraws whole
parent sets. With

    S(order)      the log of the summed Eq. 2 of all DAGs that fit the order, and
    q(order | G)  the chance of that order when each next node is a random one of those whose
                  parents are all placed,

the log target at inverse temperature beta is

    beta * S(order) + [log Eq. 2 (G) - S(order)] + log q(order | G).

At beta = 1 this is the posterior times q, and q sums to 1 over a DAG's orders. So the DAGs follow
the posterior exactly, without the bias of order samplers towards DAGs that have many orders.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from dpg_tf.graphs.families import Families
from dpg_tf.graphs.kernel import Proposal, State, lookup

# How many nodes redraw their parents although the move leaves their predecessors alone.
_REFRESHED_NODES = 3


class OrderedDags(NamedTuple):
    """A state is [rank, parents], each (..., M): a node's place in the order, and its code."""

    bits: tf.Tensor  # see Families
    scores: tf.Tensor
    sums: tf.Tensor  # (M, 2^K): the log sum of the scores of a code's subsets
    keep: tf.Tensor  # (K, M, 2^K): the chance that bit k stays, once the higher ones are decided

    @classmethod
    def of(cls, families: Families) -> OrderedDags:
        sums = families.partial_sums
        with np.errstate(invalid="ignore"):  # no draw reaches the sets that are ruled out
            keep = np.exp(sums[:-1] - sums[1:])
        return cls(*map(tf.constant, (families.bits, families.scores, sums[-1], keep)))

    def tempered_log_prob(self, rank: tf.Tensor, parents: tf.Tensor) -> tf.Tensor:
        """S(order)."""
        return tf.reduce_sum(lookup(self.sums, self._allowed(rank)), -1)

    def untempered_log_prob(self, rank: tf.Tensor, parents: tf.Tensor) -> tf.Tensor:
        """log p(G | order) + log q(order | G)."""
        is_parent = tf.bitwise.bitwise_and(parents[..., None], self.bits) != 0
        ready_at = tf.reduce_max(tf.where(is_parent, rank[..., None, :] + 1, 0), -1)
        places = tf.range(tf.shape(rank)[-1])
        ready = tf.reduce_sum(tf.cast(ready_at[..., None, :] <= places[:, None], tf.int32), -1)
        orders = tf.reduce_prod(tf.cast(ready - places, tf.float64), -1)
        return self._log_parents_given_order(rank, parents) - tf.math.log(orders)

    def proposal(self, betas: tf.Tensor) -> Proposal:
        """The move for states of shape (temperatures, chains, M)."""

        def propose(state: State, seed: tf.Tensor) -> tuple[State, tf.Tensor]:
            rank, parents = state
            shape = tf.shape(rank)
            noise = tf.random.stateless_uniform(tf.concat([[3], shape], 0), seed, dtype=tf.float64)
            # The node with the least noise moves; it and the next few redraw their parents.
            mover = tf.argmin(noise[0], -1, tf.int32)
            refreshed = noise[0] * tf.cast(shape[-1], tf.float64) < _REFRESHED_NODES
            new_rank, order_correction = self._relocate(rank, mover, betas, noise[1])

            allowed = self._allowed(new_rank)
            redrawn = refreshed | (allowed != self._allowed(rank))
            new_parents = tf.where(redrawn, self._draw_parents(allowed, noise[2]), parents)
            # The nodes that keep their parents cancel in this difference.
            parent_correction = self._log_parents_given_order(
                rank, parents
            ) - self._log_parents_given_order(new_rank, new_parents)
            return [new_rank, new_parents], order_correction + parent_correction

        return propose

    def _allowed(self, rank: tf.Tensor) -> tf.Tensor:
        """The code of each node's predecessors."""
        return tf.reduce_sum(tf.where(rank[..., None, :] < rank[..., None], self.bits, 0), -1)

    def _log_parents_given_order(self, rank: tf.Tensor, parents: tf.Tensor) -> tf.Tensor:
        score = tf.reduce_sum(lookup(self.scores, parents), -1)
        return score - self.tempered_log_prob(rank, parents)

    def _relocate(
        self, rank: tf.Tensor, mover: tf.Tensor, betas: tf.Tensor, noise: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Draw a place for `mover` in proportion to exp(beta * S), with its log correction."""
        places = tf.range(tf.shape(rank)[-1])
        is_mover = places == mover[..., None]
        old = tf.reduce_sum(tf.where(is_mover, rank, 0), -1, keepdims=True)
        others = rank - tf.cast(rank > old, tf.int32)
        follows = others[..., None, :] >= places[:, None]  # (..., place, node)

        mover_bit = tf.gather(tf.transpose(self.bits), mover)
        with_mover = tf.bitwise.bitwise_or(self._allowed(rank), mover_bit)
        gain = lookup(self.sums, with_mover) - lookup(self.sums, with_mover - mover_bit)
        own_code = tf.reduce_sum(
            tf.where(follows, 0, tf.gather(self.bits, mover)[..., None, :]), -1
        )
        logits = betas[:, None, None] * (
            lookup(self.sums, own_code, mover[..., None])
            + tf.reduce_sum(tf.cast(follows, tf.float64) * gain[..., None, :], -1)
        )

        gumbel = -tf.math.log(-tf.math.log(noise))
        new = tf.argmax(logits + gumbel, -1, tf.int32)[..., None]
        sign = tf.cast(places == old, tf.float64) - tf.cast(places == new, tf.float64)
        new_rank = tf.where(is_mover, new, others + tf.cast(others >= new, tf.int32))
        return new_rank, tf.reduce_sum(sign * logits, -1)

    def _draw_parents(self, allowed: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """A subset of each code, in proportion to its score. One random number decides it."""

        def decide(k: tf.Tensor, code: tf.Tensor, noise: tf.Tensor) -> tuple[tf.Tensor, ...]:
            keep = lookup(self.keep, code, k * tf.shape(code)[-1] + tf.range(tf.shape(code)[-1]))
            stays = noise < keep
            code = tf.where(stays, code, code - tf.bitwise.left_shift(1, k))
            return k - 1, code, tf.where(stays, noise / keep, (noise - keep) / (1 - keep))

        start = (tf.shape(self.keep)[0] - 1, allowed, noise)
        return tf.while_loop(lambda k, *_: k >= 0, decide, start)[1]
