"""The frames that training uses: which are usable, which are neutral, and who is held out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from dpg_tf.aus import au_number
from dpg_tf.inference.sequences import state_ids
from dpg_tf.labels import au_columns, sequence_ids

FEWEST_TO_HOLD_OUT = 3  # subjects: with fewer, the loss of one would cost more than it tells
_SPLITS_TRIED = 200
_NEUTRAL_SHARE = 0.1
_NEUTRAL_FRAMES = 200
_TRACE_LEVEL = 1


def with_skipped_frames(table: pd.DataFrame) -> pd.DataFrame:
    """Adds uncoded rows for the short gaps in a video's coding, which prediction runs through."""
    states, frames = state_ids(table), table["frame"].to_numpy()
    counts = np.r_[np.where(np.diff(states) == 0, np.diff(frames), 1), 1]
    filled = table.iloc[np.arange(len(table)).repeat(counts)].reset_index(drop=True)
    offsets = np.arange(len(filled)) - (np.cumsum(counts) - counts).repeat(counts)
    filled["frame"] += offsets
    filled.loc[offsets > 0, au_columns(table)] = np.nan
    return filled


def near_labels(table: pd.DataFrame, window: int) -> pd.DataFrame:
    """The rows that can share a window with a label: all that a sparsely coded video needs."""
    labelled = table[au_columns(table)].notna().any(axis=1)
    near = labelled.groupby(sequence_ids(table)).transform(
        lambda flags: maximum_filter1d(flags.to_numpy(), 2 * window - 1)
    )
    return table[near.astype(bool)].reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class Examples:
    """A clean label table in which every row has a face, and how its subjects are split.

    `start` has, for each row, the intensities from a model that is being fine-tuned.
    """

    table: pd.DataFrame
    held_out_share: float
    seed: int
    start: pd.DataFrame | None = None

    @cached_property
    def coded(self) -> list[str]:
        return au_columns(self.table)

    @cached_property
    def aus(self) -> list[str]:
        return (
            self.coded if self.start is None else sorted({*self.coded, *self.start}, key=au_number)
        )

    @cached_property
    def labels(self) -> np.ndarray:
        """An AU that nobody coded is to stay as it was, on the frames that have some coding."""
        labels = self.table[self.coded]
        if self.start is not None:
            labels = self.start[labels.notna().any(axis=1)].reindex(labels.index).assign(**labels)
        return labels[self.aus].to_numpy(np.float32)

    @cached_property
    def origins(self) -> list[str]:
        """For each AU, that of `start` whose weights it begins with: its own, or the most alike."""
        assert self.start is not None
        start = self.start[~self.held_out]

        def most_alike(au: str) -> str:
            with np.errstate(all="ignore"):  # a constant has no correlation
                return str(start.corrwith(self.table[au]).fillna(-1).idxmax())

        return [au if au in start else most_alike(au) for au in self.aus]

    @cached_property
    def subjects(self) -> np.ndarray:
        return pd.factorize(self.table["subject"])[0]

    @cached_property
    def sequences(self) -> np.ndarray:
        return sequence_ids(self.table)

    @cached_property
    def held_out(self) -> np.ndarray:
        """Marks the rows of held-out subjects.

        Of some random choices, it takes the one that has the fairest part of every AU's activity,
        so that a rare AU is both learnt and checked. No AU loses all its active frames.
        Fine-tuning must check every AU, so it takes one more subject where that shows one more.
        """
        n_subjects = self.subjects.max() + 1
        nobody = np.zeros(len(self.table), bool)
        tuning = self.start is not None
        if not self.held_out_share or n_subjects < (2 if tuning else FEWEST_TO_HOLD_OUT):
            return nobody
        count = max(1, round(self.held_out_share * n_subjects))
        labels = self.table[self.coded].to_numpy(np.float32)
        marks = np.hstack([labels > 0, labels >= 0])  # active, and known at all
        totals = pd.DataFrame(marks[:, marks.any(axis=0)]).groupby(self.subjects).sum().to_numpy()
        rng = np.random.default_rng(self.seed)
        counts = [count, count + 1] if tuning and count < n_subjects // 2 else [count]
        splits = [rng.permutation(n_subjects)[:n] for n in counts for _ in range(_SPLITS_TRIED)]
        shares = np.array([totals[split].sum(axis=0) for split in splits]) / totals.sum(axis=0)
        unfairness = ((shares - count / n_subjects) ** 2).sum(axis=1)
        unfairness += tuning * shares.shape[1] * (shares == 0).sum(axis=1)
        unfairness[(shares == 1).any(axis=1) | (shares == 0).all(axis=1)] = np.inf
        best = unfairness.argmin()
        return np.isin(self.subjects, splits[best]) if np.isfinite(unfairness[best]) else nobody

    def labelled_rows(self, held_out: bool, columns: slice = slice(None)) -> np.ndarray:
        """The rows on one side of the split that have a label in `columns`."""
        known = ~np.isnan(self.labels[:, columns]).all(axis=1)
        return np.flatnonzero(known & (self.held_out == held_out))

    @cached_property
    def neutral(self) -> np.ndarray:
        """Marks the calmest of each subject's most fully coded frames, with no AU above a trace."""
        levels = pd.DataFrame(self.labels)
        known = levels.count(axis=1)  # an AU that is not coded may well be active
        fullest = known == known.groupby(self.subjects).transform("max")
        activity = levels.mean(axis=1).where(fullest)
        calmest = activity.groupby(self.subjects).transform("quantile", _NEUTRAL_SHARE)
        return ((activity <= calmest) & (levels.max(axis=1) <= _TRACE_LEVEL)).to_numpy()

    def neutral_rows(self, among: np.ndarray) -> list[np.ndarray]:
        """Some of each subject's neutral rows, out of those that `among` marks."""
        rows = np.flatnonzero(self.neutral & among)
        groups = pd.Series(rows).groupby(self.subjects[rows])
        return [thinned(group.to_numpy(), _NEUTRAL_FRAMES) for _, group in groups]


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of `rows`, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
