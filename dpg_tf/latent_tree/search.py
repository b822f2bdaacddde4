"""The authors' greedy search: join the two trees that gain most, lowest layers first."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from dpg_tf.latent_tree.edits import StructureEditor
from dpg_tf.latent_tree.messages import Belief


@dataclass(frozen=True)
class _Subtree:
    """The root of a tree. An open one is still collecting children."""

    root: Belief
    open: bool = False
    layer: int = 1


class GreedySearch:
    """Joins `roots` until no pair gains more than `min_gain`.

    A tree keeps its number in `subtrees`, `gains` and `failed`, and a joined tree has its parent's.
    """

    def __init__(self, editor: StructureEditor, roots: Sequence[Belief], min_gain: float) -> None:
        self.editor, self.min_gain = editor, min_gain
        self.subtrees = dict(enumerate(map(_Subtree, roots)))
        self.failed = np.zeros((len(roots), len(roots)), bool)
        self.gains = np.full(self.failed.shape, -np.inf)
        for p, c in permutations(self.subtrees, 2):
            self.gains[p, c] = editor.gain(roots[p], roots[c])

    def run(self) -> list[Belief]:
        while pair := self._best_pair():
            self._join(*pair)
            self._close_finished()
        return [top.root for top in self.subtrees.values()]

    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """For each ordered pair: whether it may be tried, and the higher of its two layers."""
        is_open, layers = np.zeros(len(self.gains), bool), np.zeros(len(self.gains))
        for i, top in self.subtrees.items():
            is_open[i], layers[i] = top.open, top.layer
        eligible = (self.gains > self.min_gain) & ~self.failed & ~np.outer(is_open, is_open)
        return eligible, np.maximum.outer(layers, layers)

    def _best_pair(self) -> tuple[int, int] | None:
        eligible, layers = self._pairs()
        if not eligible.any():
            return None
        eligible &= layers == layers[eligible].min()
        p, c = divmod(int(np.where(eligible, self.gains, -np.inf).argmax()), len(layers))
        return (c, p) if self.subtrees[c].open else (p, c)

    def _join(self, p: int, c: int) -> None:
        parent, child = self.subtrees[p], self.subtrees[c]
        by_edge = parent.open or parent.root.node.is_lone_feature
        edit = self.editor.add_edge if by_edge else self.editor.add_node
        joined = edit(parent.root, child.root)
        if joined is None:
            self.failed[p, c] = self.failed[c, p] = True
            return
        if not by_edge:  # a new root may be tried with every tree again
            self.failed[p] = self.failed[:, p] = False
        del self.subtrees[c]
        self.gains[c] = self.gains[:, c] = -np.inf
        layer = parent.layer if by_edge else max(parent.layer, child.layer)
        self._replace(p, _Subtree(joined, open=True, layer=layer))

    def _close_finished(self) -> None:
        """Refit each open tree that has no partner left in its layer, and move it up one."""
        for i, top in [(i, top) for i, top in self.subtrees.items() if top.open]:
            eligible, layers = self._pairs()
            if not (eligible[i] & eligible[:, i] & (layers[i] == top.layer)).any():
                self._replace(i, _Subtree(self.editor.refit(top.root.node), layer=top.layer + 1))

    def _replace(self, i: int, top: _Subtree) -> None:
        self.subtrees[i] = top
        for j in self.subtrees.keys() - {i}:
            self.gains[i, j] = self.editor.gain(top.root, self.subtrees[j].root)
            self.gains[j, i] = self.editor.gain(self.subtrees[j].root, top.root)
