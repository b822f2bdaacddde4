import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from dpg_tf.latent_tree import queries
from dpg_tf.latent_tree.messages import conditional_log_likelihoods, downward, upward
from dpg_tf.latent_tree.nodes import FrameBlock
from tests.latent_tree import oracle

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@given(rngs)
def test_likelihood_and_posteriors_match_enumeration(rng):
    root, data = oracle.random_tree(rng), oracle.random_frames(rng, 7)
    belief = upward(root, FrameBlock.of(*data))
    assert_allclose(belief.log_likelihood, oracle.log_likelihood(root, *data), atol=1e-10)
    for below, _, posterior in downward(belief):
        assert_allclose(posterior, oracle.posterior(root, *data, below.node), atol=1e-10)


@given(rngs, st.integers(0, oracle.N_FEATURES - 1))
def test_a_missing_feature_is_integrated_out(rng, column):
    root, (features, labels) = oracle.random_tree(rng), oracle.random_frames(rng, 1)
    grid, step = np.linspace(-15, 15, 601, retstep=True)
    filled = features.repeat(len(grid), axis=0)
    filled[:, column], features[:, column] = grid, np.nan
    whole, partial = (
        FrameBlock.of(filled, labels.repeat(len(grid), axis=0)),
        FrameBlock.of(features, labels),
    )

    density = np.exp(queries.log_likelihood([root], whole)) * step
    assert_allclose(queries.log_likelihood([root], partial), np.log(density.sum()), atol=1e-9)
    levels = np.average(queries.label_posteriors([root], whole), 0, density)
    assert_allclose(queries.label_posteriors([root], partial)[0], levels, atol=1e-9)
    mean = np.average(grid, 0, density)
    spread = np.sqrt(np.average((grid - mean) ** 2, 0, density))
    assert_allclose(
        queries.feature_moments([root], partial)[0, :, column], [mean, spread], atol=1e-9
    )


@given(rngs, st.integers(0, oracle.N_LABELS - 1))
def test_a_missing_label_is_summed_out(rng, column):
    root, (features, labels) = oracle.random_tree(rng), oracle.random_frames(rng, 1)
    filled = labels.repeat(6, axis=0)
    filled[:, column], labels[:, column] = range(6), np.nan
    each = queries.log_likelihood([root], FrameBlock.of(features.repeat(6, axis=0), filled))
    assert_allclose(
        queries.log_likelihood([root], FrameBlock.of(features, labels)), logsumexp(each), atol=1e-10
    )


@given(rngs)
def test_conditional_likelihood_is_the_whole_less_the_rest(rng):
    root, (features, labels) = oracle.random_tree(rng), oracle.random_frames(rng, 7)
    parts = [([feature], []) for feature in root.features]
    parts += [(child.all_features(), child.all_labels()) for child in root.children]
    expected = []
    for own_features, own_labels in parts:
        rest = features.copy(), labels.copy()
        rest[0][:, own_features] = rest[1][:, own_labels] = np.nan
        whole = oracle.log_likelihood(root, features, labels)
        expected.append(np.mean(whole - oracle.log_likelihood(root, *rest)))
    frames = FrameBlock.of(features, labels)
    assert_allclose(conditional_log_likelihoods(upward(root, frames), frames), expected, atol=1e-10)


def test_draws_follow_the_exact_conditional_distribution():
    rng, n = np.random.default_rng(0), 40_000
    root = oracle.random_tree(rng)
    frames = FrameBlock.of(np.full((n, oracle.N_FEATURES), np.nan), np.tile([4, np.nan], (n, 1)))
    features, labels = np.hsplit(queries.draw([root], frames, rng), [oracle.N_FEATURES])
    mean, spread = queries.feature_moments([root], frames)[0]
    assert (labels[:, 0] == 4).all()
    assert_allclose([features.mean(axis=0), features.std(axis=0)], [mean, spread], atol=0.03)
    shares = np.bincount(labels[:, 1].astype(int), minlength=6) / n
    assert_allclose(shares, queries.label_posteriors([root], frames)[0, 1], atol=0.01)


def test_a_wild_frame_gives_finite_answers():
    root = oracle.random_tree(np.random.default_rng(0))
    frames = FrameBlock.of(np.full((1, oracle.N_FEATURES), 1e6), np.array([[np.nan, 2]]))
    assert np.isfinite(queries.log_likelihood([root], frames)).all()
    posteriors = queries.label_posteriors([root], frames)[0]
    assert_allclose(posteriors.sum(axis=1), 1)
    assert_allclose(posteriors[1, 2], 1)
