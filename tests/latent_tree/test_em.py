import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dpg_tf.latent_tree.em import em_step, local_em
from dpg_tf.latent_tree.messages import upward
from dpg_tf.latent_tree.nodes import FrameBlock
from tests.latent_tree import oracle

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.mark.parametrize("n0", [0, 1])
def test_one_step_is_equations_14_to_17(n0):
    rng = np.random.default_rng(1)
    root, (features, labels) = oracle.random_tree(rng), oracle.random_frames(rng, 60)
    data = features, labels
    new, _ = em_step(root, [FrameBlock.of(*data)], n0)

    q = oracle.posterior(root, *data, root)
    assert_allclose(new.table[0], (q.sum(axis=1) + n0 / 2) / (60 + n0))

    hidden, fitted = root.children[0], new.children[0]
    counts = oracle.posterior(root, *data, root, hidden).sum(axis=2)
    assert_allclose(fitted.table, (counts + n0 / 3) / (counts.sum(axis=1, keepdims=True) + n0))

    coded = ~np.isnan(labels[:, 0])
    counts = oracle.posterior(root, *data, hidden, hidden.children[0])[..., coded].sum(axis=2)
    expected = (counts + n0 / 6) / (counts.sum(axis=1, keepdims=True) + n0)
    assert_allclose(fitted.children[0].table, expected, atol=1e-12)

    for m, feature in enumerate(hidden.features):
        seen = ~np.isnan(features[:, feature])
        x, q = features[seen, feature], oracle.posterior(root, *data, hidden)[:, seen]
        means = q @ x / q.sum(axis=1)
        squares = (q * (x - means[:, None]) ** 2).sum(axis=1)
        assert_allclose(fitted.means[m], means)
        assert_allclose(fitted.variances[m], (squares + n0) / (q.sum(axis=1) + n0))


@given(rngs, st.sampled_from([0, 0.3]))
def test_likelihood_never_falls_without_smoothing(rng, missing):
    root, data = oracle.random_tree(rng), [FrameBlock.of(*oracle.random_frames(rng, 200, missing))]
    scores = []
    for _ in range(15):
        root, score = em_step(root, data, smoothing=0)
        scores.append(score)
    assert np.diff(scores).min() > -1e-10
    assert scores[-1] > scores[0]


def test_blocks_of_frames_give_the_same_step():
    rng = np.random.default_rng(2)
    root, frames = oracle.random_tree(rng), FrameBlock.of(*oracle.random_frames(rng, 51))
    (whole, score), (parts, pooled) = em_step(root, [frames], 1), em_step(root, frames.halves(), 1)
    assert pooled == pytest.approx(score)
    for one, other in zip(whole.walk(), parts.walk(), strict=True):
        assert_allclose(one.table, other.table)
        assert_allclose(one.variances, other.variances)


def test_local_em_improves_the_root_and_leaves_the_rest():
    rng = np.random.default_rng(3)
    root, frames = oracle.random_tree(rng), FrameBlock.of(*oracle.random_frames(rng, 200))
    fitted = local_em([root], frames, smoothing=0)
    assert upward(fitted, frames).score > upward(root, frames).score
    for before, after in zip(root.children, fitted.children, strict=True):
        assert not np.allclose(before.table, after.table)
        assert_array_equal(before.means, after.means)
        assert before.children == after.children
