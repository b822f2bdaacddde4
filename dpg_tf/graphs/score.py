"""The marginal likelihood of Eq. 2, with alpha = 1 and six levels, from distinct label rows.

A family's log score is a sum over the cells of child and parents, of log Gamma(N_ijk + 1), plus a
sum over the cells of the parents, of log Gamma(6) - log Gamma(N_ij + 6). So one count of each set
of AUs serves all the families that it is part of.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln

from dpg_tf.aus import LEVELS
from dpg_tf.graphs.families import MAX_UNLIMITED_NODES, Families

# Up to this many AUs: at most this many parents. It keeps the sets to count at 100,000 or so.
PARENT_LIMITS = {MAX_UNLIMITED_NODES: MAX_UNLIMITED_NODES - 1, 20: 5, 24: 4, 40: 3}
MAX_AUS = max(PARENT_LIMITS)
MIN_KNOWN_SHARE = 0.1


class _Grouping(NamedTuple):
    """The distinct rows, grouped by the levels of some AUs."""

    subset: int  # those AUs, as a bit mask
    cell: np.ndarray  # of each row
    counts: np.ndarray  # of each row; 0 if one of those AUs is unknown in it
    totals: np.ndarray  # of each cell that occurs


def parent_limit(aus: int) -> int:
    return min(aus - 1, next(limit for most, limit in PARENT_LIMITS.items() if aus <= most))


def score_families(levels: np.ndarray, frame_weight: float) -> Families:
    """Score the parent sets of (N, M) levels, NaN for unknown, with all counts scaled."""
    counter = _Counter(levels, frame_weight)
    nodes, limit = levels.shape[1], parent_limit(levels.shape[1])
    cell_terms, parent_terms = {}, {}
    for grouping in counter.groupings(counter.ungrouped(), limit + 1):
        cell_terms[grouping.subset] = counter.cell_term(grouping.totals)
        if grouping.subset.bit_count() <= limit:
            parent_terms[grouping.subset] = counter.parent_terms(grouping)

    parent_sets = np.array(list(parent_terms))
    scores = np.array(list(parent_terms.values())).T
    by_family = pd.Series(cell_terms)
    for child in range(nodes):
        scores[child] += by_family.loc[parent_sets | 1 << child].to_numpy()
        scores[child, parent_sets >> child & 1 == 1] = -np.inf
    return Families.from_scores(parent_sets, scores)


class _Counter:
    """Counts the cells of sets of AUs, and turns counts into the terms of Eq. 2."""

    def __init__(self, levels: np.ndarray, frame_weight: float) -> None:
        labelled = levels[~np.isnan(levels).all(axis=1)]
        distinct = pd.DataFrame(np.nan_to_num(labelled, nan=-1).astype(np.int8)).value_counts()
        columns = np.ascontiguousarray(distinct.index.to_frame().to_numpy().T)
        self.levels, self.known = columns.clip(0), columns >= 0
        self.complete = self.known.all()
        self.counts = distinct.to_numpy(float)
        scaled = frame_weight * np.arange(len(labelled) + 1)
        self._cell_table = gammaln(scaled + 1)
        self._parent_table = gammaln(LEVELS) - gammaln(scaled + LEVELS)
        self._alone = [
            self._orphan_score(child, self.counts * known) for child, known in enumerate(self.known)
        ]
        self._fewest_rows = MIN_KNOWN_SHARE * (self.known @ self.counts)

    def ungrouped(self) -> _Grouping:
        cell = np.zeros(len(self.counts), int)
        return _Grouping(0, cell, self.counts, self.counts.sum(keepdims=True))

    def groupings(self, start: _Grouping, max_size: int) -> Iterator[_Grouping]:
        """`start`, and its splits by later AUs, up to `max_size` AUs in all."""
        yield start
        first = start.subset.bit_length()
        if start.subset.bit_count() == max_size or first == len(self.levels):
            return
        base = pd.factorize(start.cell)[0] * LEVELS  # renumbered, since most cells are empty
        for au in range(first, len(self.levels)):
            cell = base + self.levels[au]
            counts = start.counts if self.complete else start.counts * self.known[au]
            totals = np.bincount(cell, counts)
            split = _Grouping(start.subset | 1 << au, cell, counts, totals[totals > 0])
            yield from self.groupings(split, max_size)

    def cell_term(self, totals: np.ndarray) -> float:
        return self._cell_table[totals.astype(int)].sum()

    def parent_terms(self, parents: _Grouping) -> np.ndarray:
        """What each AU's score has besides its cell term, if it has these parents."""
        if self.complete:
            return np.full(len(self.levels), self._parent_term(parents.totals))
        cell = pd.factorize(parents.cell)[0]
        terms = np.full(len(self.levels), -np.inf)
        for child, known in enumerate(self.known):
            if parents.subset >> child & 1:
                continue
            counts = parents.counts * known
            if counts.sum() >= self._fewest_rows[child]:
                # Dropping rows would raise the score, so one with an unknown parent has no parents.
                others = self._alone[child] - self._orphan_score(child, counts)
                terms[child] = self._parent_term(np.bincount(cell, counts)) + others
        return terms

    def _parent_term(self, totals: np.ndarray) -> float:
        return self._parent_table[totals.astype(int)].sum()

    def _orphan_score(self, child: int, counts: np.ndarray) -> float:
        totals = np.bincount(self.levels[child], counts)
        return self.cell_term(totals) + self._parent_term(totals.sum(keepdims=True))
