from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpg_tf import LatentTree, icc
from dpg_tf.aus import BP4D_AUS
from dpg_tf.data.shapes import align, mean_shape
from dpg_tf.data.table import landmarks
from dpg_tf.latent_tree.edits import StructureEditor
from dpg_tf.latent_tree.landmarks import flattened
from dpg_tf.latent_tree.messages import upward
from dpg_tf.latent_tree.nodes import FrameBlock, Node
from scripts.benchmarks.landmark_sets import moving_points
from tests.latent_tree import oracle
from tests.latent_tree.planted import planted_groups

both_searches = pytest.mark.parametrize("supervised", [True, False])


def editor_of(features, labels, n_states=3, sibling_tolerance=-0.1):
    frames = FrameBlock.of(features, labels)
    return StructureEditor(frames, n_states, 1.0, sibling_tolerance, np.random.default_rng(0))


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.sampled_from(["feature", "label", "tree"]))
def test_the_predicted_gain_is_the_real_one(seed, kind):
    rng = np.random.default_rng(seed)
    features, labels = map(
        np.hstack, zip(*(oracle.random_frames(rng, 30) for _ in "ab"), strict=True)
    )
    editor = editor_of(features, labels)
    parent, child = upward(oracle.random_tree(rng), editor.frames), editor.lone_feature(6)
    if kind == "label":
        child = upward(Node(rng.dirichlet(np.ones(6), 1), label=2), editor.frames)
    elif kind == "tree":
        child = upward(editor.with_trial_edge(child, editor.lone_feature(7)), editor.frames)

    joined = editor.with_trial_edge(parent, child)
    after, *before = (
        oracle.log_likelihood(root, features, labels).mean()
        for root in (joined, parent.node, child.node)
    )
    assert editor.gain(parent, child) == pytest.approx(after - sum(before), abs=1e-9)


def test_the_sibling_constraint_refuses_an_edge_that_gains_overall():
    rng = np.random.default_rng(0)
    own = rng.choice([-1, 1], 3000)
    other = own * rng.choice([1, -1], 3000, p=[0.85, 0.15])
    # The third feature is so sharp that it takes the parent's two states over.
    features = rng.normal(np.column_stack([own, own, other]), [0.8, 0.8, 0.1])
    strict = editor_of(features, np.empty((3000, 0)), n_states=2, sibling_tolerance=-0.02)
    pair, newcomer = (
        strict.add_edge(strict.lone_feature(0), strict.lone_feature(1)),
        strict.lone_feature(2),
    )
    assert strict.add_edge(pair, newcomer) is None
    joined = replace(strict, sibling_tolerance=-1).add_edge(pair, newcomer)
    assert joined.score > pair.score + newcomer.score


def test_a_new_node_joins_two_dependent_groups():
    rng = np.random.default_rng(0)
    first = rng.integers(3, size=1000)
    second = np.where(rng.random(1000) < 0.6, first, rng.integers(3, size=1000))
    features = np.column_stack([first] * 3 + [second] * 3) - 1 + rng.normal(0, 0.15, (1000, 6))
    (root,) = LatentTree(3, supervised=False).fit(features, first).roots_
    groups = {frozenset(node.features) for node in root.walk() if node.features}
    assert groups == {frozenset({0, 1, 2}), frozenset({3, 4, 5})}
    assert not root.features


@both_searches
@pytest.mark.parametrize("seed", range(3))
def test_planted_groups_are_recovered(supervised, seed):
    model = LatentTree(3, seed, supervised).fit(*planted_groups(1500, seed=seed))
    trees = {(*root.all_labels(), *sorted(root.all_features())) for root in model.roots_}
    assert trees == {(0, 0, 3, 6, 9), (1, 1, 4, 7, 10), (2, 2, 5, 8, 11)}


def test_a_level_that_covers_several_clusters_gets_a_hidden_node():
    features, states = planted_groups(2000, groups=1, states=6, seed=1)
    labels = states % 2
    model = LatentTree().fit(features[:1000], labels[:1000])
    assert not any(
        node.features for root in model.roots_ for node in root.walk() if node.label == 0
    )
    assert model.score(features[1000:], labels[1000:]) > 0.97


@both_searches
@pytest.mark.parametrize("n_features", [1, 6])
def test_every_au_is_linked_to_features_however_weakly(supervised, n_features):
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(600, n_features)), rng.integers(6, size=(600, 3))
    model = LatentTree(4, supervised=supervised, min_gain=1).fit(features, labels)
    assert all(root.all_features() for root in model.roots_)
    assert (model.predict(features).std(axis=0) > 1e-6).all()


def test_unseen_subjects_with_strong_identity_and_pose_and_half_the_coordinates():
    table = moving_points(2400, points=49, subjects=24)
    shapes, labels = landmarks(table), table[list(BP4D_AUS)].to_numpy()
    mean = mean_shape(shapes[:1200])
    features = flattened(align(shapes, mean))
    ours, papers = (
        LatentTree(supervised=supervised).fit(features[:1200], labels[:1200])
        for supervised in (True, False)
    )
    whole = ours.score(features[1200:], labels[1200:])
    halved = np.where(np.random.default_rng(0).random(shapes.shape) < 0.5, np.nan, shapes)
    assert whole > max(0.5, papers.score(features[1200:], labels[1200:]) + 0.05)
    assert ours.score(flattened(align(halved, mean))[1200:], labels[1200:]) > 0.85 * whole
    assert (icc(labels[1200:], ours.predict(features[1200:])) > 0.2).all()


def test_sparse_labels_teach_as_much_as_their_frames_alone():
    rng = np.random.default_rng(0)
    levels = rng.choice(6, 12_000, p=[0.6, 0.15, 0.1, 0.08, 0.05, 0.02])
    identity = rng.normal(size=(12, 6)).repeat(1000, axis=0)
    features = levels[:, None] + identity + rng.normal(0, 0.3, identity.shape)
    sparse = np.where(np.arange(12_000) % 40 == 0, levels, np.nan)
    alone = LatentTree(4).fit(features[::40], levels[::40])
    model = LatentTree(4).fit(features, sparse)
    assert model.score(features, levels) > alone.score(features, levels) - 0.03
    assert model.predict(features).mean() == pytest.approx(levels.mean(), abs=0.15)
