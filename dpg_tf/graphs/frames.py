"""The labels that graphs are learned from, and their effective sample size."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dpg_tf.aus import parse_au
from dpg_tf.errors import InputError
from dpg_tf.labels import check_levels, sequence_ids

MIN_COMPLETE_SHARE = 0.25
# Below this, what is left of the autocorrelation is noise and differences between people.
_CORRELATION_FLOOR = 0.1


@dataclass(frozen=True)
class LabelledFrames:
    """(N, M) levels in time order with NaN for unknown, and the recording of each row."""

    levels: np.ndarray
    recording: np.ndarray
    aus: tuple[str, ...] | None = None

    @classmethod
    def from_labels(cls, labels: ArrayLike | pd.DataFrame) -> LabelledFrames:
        if not isinstance(labels, pd.DataFrame):
            levels = check_levels(labels)
            return cls(levels, np.zeros(len(levels), int))
        table = labels.rename(columns=lambda name: parse_au(str(name)) or str(name).strip().lower())
        aus = [name for name in table if name.startswith("AU")]
        if not aus or len(set(aus)) < len(aus):
            raise InputError(
                "a label table needs one column per AU, such as AU01; "
                f"received the columns {list(labels.columns)}."
            )
        levels = check_levels(table[aus], aus)
        keys = table.filter(["subject", "video", "frame"]).reset_index(drop=True)
        keys = keys.sort_values(list(keys), kind="stable")
        # Frames on both sides of a gap still resemble each other, so only a new video divides.
        recording = sequence_ids(keys.filter(["subject", "video"]))
        return cls(levels[keys.index], recording, tuple(aus))

    def informative(self) -> tuple[LabelledFrames, np.ndarray]:
        """The part that Eq. 2 can use, and which columns it has.

        An AU that never varies is left out: as a parent it changes no count, so Eq. 2 would join
        it to every other AU half of the time. Rows with an unknown are blanked, unless too few
        rows would remain.
        """
        levels = self.levels
        if np.isnan(levels).all():
            raise InputError("every label is unknown, so there is nothing to learn graphs from.")
        complete = ~np.isnan(levels[:, _varies(levels)]).any(axis=1)
        if complete.mean() >= MIN_COMPLETE_SHARE:
            levels = np.where(complete[:, None], levels, np.nan)
        columns = np.flatnonzero(_varies(levels))
        if not len(columns):  # any one AU gives the graph without edges
            columns = np.isnan(levels).sum(axis=0).argmin(keepdims=True)
        return LabelledFrames(levels[:, columns], self.recording), columns

    def effective_share(self) -> float:
        """Independent observations per frame: the upper quartile of the AUs' 1 / tau.

        Joint counts change as soon as any of their AUs does, so the faster AUs set their pace.
        The fastest alone could be a blink, or a single stray label.
        """
        times = [_autocorrelation_time(au, self.recording) for au in self.levels.T]
        return float(np.quantile(1 / np.array(times), 0.75))


def _varies(levels: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(levels) > np.fmin.reduce(levels)


def _autocorrelation_time(levels: np.ndarray, recording: np.ndarray) -> float:
    """tau = 1 + 2 * the sum of the autocorrelations, over pairs of rows of one recording.

    What is correlated is the one-hot code of the level, since that is what Eq. 2 counts.
    """
    known = ~np.isnan(levels)
    level, recording = levels[known].astype(np.int8), recording[known]
    shares = np.bincount(level) / len(level)
    # The product of two centred one-hot codes is (a == b) + offset(a) + offset(b).
    offset = (shares @ shares / 2 - shares)[level]
    variance = (1 - shares @ shares) * len(level)
    tau, lag = 1.0, 1
    while variance and lag < len(level):
        width = 1 + 2 * (lag // 16)  # the curve is smooth: one lag stands for its neighbours
        a, b = slice(lag + width // 2, None), slice(None, -lag - width // 2)
        paired = recording[a] == recording[b]
        correlation = ((level[a] == level[b]) + offset[a] + offset[b]) @ paired / variance
        if correlation < _CORRELATION_FLOOR:
            break
        tau += 2 * width * correlation
        lag += width
    return tau
