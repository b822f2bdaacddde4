"""From standardised features and labels to a fitted forest."""

import numpy as np

from dpg_tf.aus import LEVELS
from dpg_tf.latent_tree.collect import ForwardSelection, level_sums, select_features
from dpg_tf.latent_tree.edits import StructureEditor
from dpg_tf.latent_tree.em import fit_table, recursive_em
from dpg_tf.latent_tree.messages import Belief, upward
from dpg_tf.latent_tree.nodes import FrameBlock, Node, blocks
from dpg_tf.latent_tree.search import GreedySearch

# The structure is chosen on a sample of this size; the parameters come from every frame.
SEARCH_FRAMES = 4096


def count_levels(labels: np.ndarray) -> np.ndarray:
    """(labels, levels): the number of frames at each level."""
    return (labels[..., None] == np.arange(LEVELS)).sum(axis=0)


def learn_forest(
    features: np.ndarray,
    labels: np.ndarray,
    *,
    n_states: int,
    seed: int | None,
    supervised: bool,
    smoothing: float,
    sibling_tolerance: float,
    min_gain: float,
) -> list[Node]:
    """The roots. A feature that is missing in every frame is in no tree."""
    rng = np.random.default_rng(seed)
    rows = _search_rows(labels, rng)

    def editor_of(sample: np.ndarray) -> StructureEditor:
        return StructureEditor(
            FrameBlock.of(sample, labels[rows]), n_states, smoothing, sibling_tolerance, rng
        )

    free = ~np.isnan(features).all(axis=0)
    priors = fit_table(count_levels(labels), smoothing)
    if supervised:
        aus = _collect(priors, features, labels, editor_of(_with_gaps(features[rows], rng)), free)
        features = _without_uncoded(features, labels, aus)
        free[[feature for au in aus for feature in au.all_features()]] = False
    else:
        aus = [Node(prior[None], label=label) for label, prior in enumerate(priors)]

    editor = editor_of(features[rows])
    roots = [upward(au, editor.frames) for au in aus]
    if supervised:  # AUs are joined to each other before features of identity can come between
        by_chance = n_states**2 / (2 * len(rows))
        roots = GreedySearch(editor, roots, min_gain + by_chance).run()
    lone = [editor.lone_feature(int(feature)) for feature in np.flatnonzero(free)]
    roots = _link_labels(editor, GreedySearch(editor, roots + lone, min_gain).run())
    data = list(blocks(features, labels))
    return [recursive_em(root.node, data, smoothing)[0] for root in roots]


def _search_rows(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random sample that favours coded frames, and most those of AUs that are seldom coded."""
    coded = ~np.isnan(labels)
    weights = (coded / coded.sum(axis=0)).max(axis=1, initial=1e-12)
    return np.sort(np.argsort(rng.exponential(size=len(labels)) / weights)[:SEARCH_FRAMES])


def _with_gaps(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half the values at random, so that AUs collect spare features against missing ones."""
    return np.where(rng.random(features.shape) < 0.5, np.nan, features)


def _collect(
    priors: np.ndarray,
    features: np.ndarray,
    labels: np.ndarray,
    editor: StructureEditor,
    free: np.ndarray,
) -> list[Node]:
    sums = np.zeros((len(priors), len(free), 3, LEVELS))
    for frames in blocks(features, labels):
        for label, total in enumerate(sums):
            total += level_sums(frames, label)
    selections = [ForwardSelection(i, priors[i], sums[i], editor) for i in range(len(priors))]
    return select_features(selections, free)


def _without_uncoded(features: np.ndarray, labels: np.ndarray, aus: list[Node]) -> np.ndarray:
    """Blank an AU's own features where it is not coded, or EM would fit to its own guesses."""
    features = features.copy()
    for au in aus:
        if au.label is not None:
            features[np.ix_(np.isnan(labels[:, au.label]), au.features)] = np.nan
    return features


def _link_labels(editor: StructureEditor, roots: list[Belief]) -> list[Belief]:
    """Join each tree without features to the best one with, however little that gains."""
    linked = [root for root in roots if root.node.all_features()]
    for orphan in (root for root in roots if not root.node.all_features()):
        best = int(np.argmax([editor.gain(orphan, root) for root in linked]))
        linked[best] = editor.new_root(orphan, linked[best])
    return linked
