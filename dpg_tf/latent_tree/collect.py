"""Before the search, each AU collects the features that predict it best.

Landmarks depend far more on each other, through identity and head pose, than on any AU. Left to
the likelihood alone, hidden states describe the training subjects, and the AUs hang weakly at the
top. So features are first shared out among the AUs by forward selection.
"""

from dataclasses import replace

import numpy as np

from dpg_tf.aus import LEVELS
from dpg_tf.latent_tree.edits import StructureEditor
from dpg_tf.latent_tree.em import fit_gaussians, fit_table
from dpg_tf.latent_tree.messages import gaussian_weights, rescaled
from dpg_tf.latent_tree.nodes import FrameBlock, Node
from dpg_tf.latent_tree.queries import label_posteriors

# The share of an AU's variance that a feature must explain to be collected.
MIN_SHARE = 0.002
# The share that a hidden node must explain. Below it, a near-constant prediction would win.
HIDDEN_SHARE = 0.25
_LEVELS = np.arange(LEVELS)


def level_sums(frames: FrameBlock, label: int) -> np.ndarray:
    """(features, 3, levels): the sums of 1, x and x squared over the frames at each level."""
    return frames.powers @ _one_hot(frames, label).T


def _one_hot(frames: FrameBlock, label: int) -> np.ndarray:
    """(levels, N), with zeros where the label is missing."""
    evidence = frames.evidence[label]
    return evidence * (evidence.sum(axis=0) == 1)


def _squared_error(odds: np.ndarray, one_hot: np.ndarray) -> float:
    """Of the expected level, summed over the coded frames."""
    expected = _LEVELS @ odds / odds.sum(axis=0)
    return float((expected - _LEVELS @ one_hot) ** 2 @ one_hot.sum(axis=0))


def level_gaussians(sums: np.ndarray, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean at each level, and its variance pooled over the levels.

    With a variance for each level, the widest level would claim every unfamiliar face. For the
    same reason a level that never occurs takes the mean of the commonest.
    """
    counts = sums[:, 0]
    means, _ = fit_gaussians(sums, smoothing)
    commonest = np.take_along_axis(means, counts.argmax(axis=1, keepdims=True), axis=1)
    residual = (sums[:, 2] - sums[:, 1] * means).sum(axis=1)
    pooled = np.column_stack([counts.sum(axis=1), np.zeros_like(residual), residual])
    _, variance = fit_gaussians(pooled[..., None], smoothing)
    return np.where(counts > 0, means, commonest), np.repeat(variance, LEVELS, axis=1)


class ForwardSelection:
    """One AU as the parent of its features, and what each further feature would tell of it."""

    def __init__(
        self, label: int, prior: np.ndarray, sums: np.ndarray, editor: StructureEditor
    ) -> None:
        """`prior` and `sums`, the AU's `level_sums`, are those of all the training frames."""
        self.label, self.sums, self.editor = label, sums, editor
        self.bare = Node(prior[None], label=label)
        self.weights = gaussian_weights(*level_gaussians(sums, editor.smoothing))
        self.truth = _one_hot(editor.frames, label)
        self.features: list[int] = []
        self.logs = np.log(prior)[:, None] + np.zeros(len(editor.frames))

    def take(self, feature: int) -> None:
        self.features.append(feature)
        self.logs = self._logs_with(feature)

    def gains(self, free: np.ndarray) -> np.ndarray:
        """The share of the AU's variance that each `free` feature would explain, beyond chance."""
        gains = np.zeros(len(free))
        counts = self.truth.sum(axis=1, keepdims=True)
        if np.count_nonzero(counts) > 1:
            # A useless feature fits a mean to each level, which lowers the error a little too.
            now = self._error(self.logs.copy()) * (1 - 2 * LEVELS / counts.sum())
            for feature in np.flatnonzero(free).tolist():
                gains[feature] = now - self._error(self._logs_with(feature))
            gains /= _squared_error(counts, self.truth)
        return gains

    def tree(self) -> Node:
        """The AU over its features, or beside them under a hidden node if that predicts better.

        A hidden node can memorise subjects, so each half of the frames, which are in their
        original order, is predicted from the other.
        """
        if not self.features:
            return self.bare
        first, second = self.editor.frames.halves()
        errors = self._errors_of_forms(first, second) + self._errors_of_forms(second, first)
        variance = _squared_error(self.bare.table.T, self.truth)
        direct = self._direct(self.sums)
        if errors[1] < min(errors[0], (1 - HIDDEN_SHARE) * variance):
            return self._hidden(direct, self.editor)
        return direct

    def _logs_with(self, feature: int) -> np.ndarray:
        return self.logs + self.weights[feature] @ self.editor.frames.powers[feature]

    def _error(self, logs: np.ndarray) -> float:
        return _squared_error(rescaled(logs)[0], self.truth)

    def _direct(self, sums: np.ndarray) -> Node:
        means, variances = level_gaussians(sums[self.features], self.editor.smoothing)
        return replace(self.bare, features=tuple(self.features), means=means, variances=variances)

    def _hidden(self, direct: Node, editor: StructureEditor) -> Node:
        levels = np.arange(editor.n_states) % LEVELS
        leaf = replace(self.bare, table=fit_table(np.eye(LEVELS)[levels], smoothing=0.1))
        gaussians = direct.means[:, levels], direct.variances[:, levels]
        return editor.fit_with_restarts(
            Node(editor.even_prior, direct.features, *gaussians, (leaf,))
        ).node

    def _errors_of_forms(self, train: FrameBlock, test: FrameBlock) -> np.ndarray:
        direct = self._direct(level_sums(train, self.label))
        forms = direct, self._hidden(direct, replace(self.editor, frames=train))
        unlabelled = replace(test, evidence=[np.ones_like(beta) for beta in test.evidence])
        posteriors = (label_posteriors([form], unlabelled)[:, self.label].T for form in forms)
        return np.array([_squared_error(odds, _one_hot(test, self.label)) for odds in posteriors])


def select_features(selections: list[ForwardSelection], usable: np.ndarray) -> list[Node]:
    """Give each feature to the AU that gains most, best first; return each AU's tree."""
    free = usable.copy()
    gains = np.array([selection.gains(free) for selection in selections])
    while gains.max(initial=0) > MIN_SHARE:
        au, feature = divmod(int(gains.argmax()), len(free))
        selections[au].take(feature)
        free[feature], gains[:, feature] = False, 0
        gains[au] = selections[au].gains(free)
    return [selection.tree() for selection in selections]
