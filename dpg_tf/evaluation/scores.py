"""How well predictions match a label table, with the uncertainty that its subjects leave."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.errors import InputError
from dpg_tf.evaluation.intervals import bounds
from dpg_tf.evaluation.metrics import defined_mean, icc_of, mae_of, moments, pool, within_icc_of
from dpg_tf.evaluation.presence import presence_labels
from dpg_tf.labels import ONLY_PRESENCE, UNNAMED, au_columns, presence_aus
from dpg_tf.models.subjects import among, recording_name

log = logging.getLogger(__name__)

_RESAMPLES = 1000
_PERCENTILES = (2.5, 97.5)


@dataclass(frozen=True, eq=False)
class Scores:
    """Figures per AU, (M,) each. A mean is over the AUs for which the figure is defined.

    Attributes:
        icc: ICC(3,1) over all frames pooled, as papers report it.
        within_icc: The same after each subject's own means are taken out.
        icc_range: (M + 1, 2) 95% subject-bootstrap intervals; the last row is the mean's.
        frames: Rows with a label that were scored.
        left_out: Rows with a label and no prediction, for want of a visible face.
        hidden: Labels in the scored rows that had no prediction, as their part was hidden.
        coverage: The share of labels inside the prediction intervals, if there are any.
        width: Those intervals' mean width.
        promised: The coverage that they were calibrated for.
        presence, episodes: Further figures by name, which `evaluate` adds.
    """

    aus: tuple[str, ...]
    icc: np.ndarray
    within_icc: np.ndarray
    mae: np.ndarray
    icc_range: np.ndarray
    mae_range: np.ndarray
    subjects: int
    frames: int
    left_out: int
    hidden: int = 0
    coverage: np.ndarray | None = None
    width: np.ndarray | None = None
    promised: float | None = None
    presence: dict[str, np.ndarray] = field(default_factory=dict)
    episodes: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def mean_icc(self) -> float:
        return float(defined_mean(self.icc))

    @property
    def mean_mae(self) -> float:
        return float(defined_mean(self.mae))

    def to_frame(self) -> pd.DataFrame:
        """A row per AU and one for the mean."""
        columns = {
            "icc": _with_mean(self.icc),
            **dict(zip(("icc_low", "icc_high"), self.icc_range.T, strict=True)),
            "within_subject_icc": _with_mean(self.within_icc),
            "mae": _with_mean(self.mae),
            **dict(zip(("mae_low", "mae_high"), self.mae_range.T, strict=True)),
        }
        if self.coverage is not None and self.width is not None:
            columns |= {"coverage": _with_mean(self.coverage), "width": _with_mean(self.width)}
        columns |= {name: _with_mean(own) for name, own in (self.presence | self.episodes).items()}
        return pd.DataFrame(columns, pd.Index([*self.aus, "mean"], name="au"))

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None where a figure is undefined."""
        figures = self.to_frame()
        plain = figures.astype(object).where(figures.notna(), None).to_dict()
        plain |= {
            name: getattr(self, name) for name in ("subjects", "frames", "left_out", "hidden")
        }
        return plain | ({"promised_coverage": self.promised} if self.promised else {})

    def __str__(self) -> str:
        figures = self.to_frame()
        cells = figures.map(lambda value: "-" if np.isnan(value) else f"{value:.3f}")
        tables = [self._intensity_table(cells)] if figures["mae"].notna().any() else []
        if self.presence:
            tables.append(self._presence_table(cells))
        texts = [table.rename_axis(None).to_string() for table in tables]
        return "\n\n".join([*texts, "\n".join(self._notes())])

    def _intensity_table(self, cells: pd.DataFrame) -> pd.DataFrame:
        shown = {
            "ICC(3,1)": cells["icc"],
            "95% interval": cells["icc_low"] + " to " + cells["icc_high"],
            "within subject": cells["within_subject_icc"],
            "MAE": cells["mae"],
            "95% interval ": cells["mae_low"] + " to " + cells["mae_high"],
        }
        if self.promised:
            shown |= {"coverage": cells["coverage"], "width": cells["width"]}
        return pd.DataFrame(shown).replace("- to -", "-")

    def _presence_table(self, cells: pd.DataFrame) -> pd.DataFrame:
        shown = cells[list(self.presence)].rename(columns={"f1": "presence F1"})
        for kind in ("coded", "predicted", "matched"):
            counts = self.episodes[f"episodes_{kind}"]
            name = "episodes coded" if kind == "coded" else kind
            shown[name] = [*(f"{count:.0f}" for count in counts), ""]
        return shown.assign(**{"F1": cells["episode_f1"], "onset error (s)": cells["onset_error"]})

    def _notes(self) -> Iterator[str]:
        yield (
            f"{self.frames:,} frames of {self.subjects} subject{'s' * (self.subjects != 1)}; "
            f"{self.left_out:,} frames left out for want of a visible face."
        )
        if self.hidden:
            yield f"{self.hidden:,} labels are not scored, as that part of the face is hidden."
        if self.promised and not np.isnan(self.mean_mae):
            yield f"Prediction intervals were calibrated to cover {self.promised:.0%}."
        if (np.isnan(self.icc) & ~np.isnan(self.mae)).any():
            yield "An ICC shown as - is undefined, as the labels never vary; no mean counts it."


def score(
    table: pd.DataFrame,
    predictions: np.ndarray,
    aus: Sequence[str],
    intervals: dict[str, Any] | None = None,
) -> Scores:
    """Score (rows, M) predictions of `aus` against a clean table; NaN was not measured.

    `intervals` is a model's `ModelInfo.intervals`.
    """
    labels = table.reindex(columns=list(aus)).to_numpy(np.float64)
    predictions, known = np.asarray(predictions, float), ~np.isnan(presence_labels(table, aus))
    if predictions.shape != labels.shape:
        raise InputError(f"predictions must have shape {labels.shape}, not {predictions.shape}.")
    scored, labelled = (known & ~np.isnan(predictions)).any(1), known.any(1)
    if not scored.any():
        cause = (
            "no labelled frame shows a face with those AUs visible"
            if labelled.any()
            else "every label is unknown"
        )
        raise InputError(f"there is nothing to score: {cause}.")
    subjects = table.groupby("subject").indices.values()
    parts = np.array(
        [moments(labels[rows], predictions[rows]) for rows in subjects if scored[rows].any()]
    )
    whole = pool(parts)
    return Scores(
        tuple(aus),
        icc_of(whole),
        within_icc_of(parts),
        mae_of(whole),
        *_bootstrap(parts),
        subjects=len(parts),
        frames=int(scored.sum()),
        left_out=int((labelled & ~scored).sum()),
        hidden=int((np.isnan(predictions) & known)[scored].sum()),
        **(_coverage(labels, predictions, aus, intervals) if intervals else {}),
    )


def _with_mean(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, defined_mean(values)[..., None]], axis=-1)


def _bootstrap(parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Percentile intervals of ICC and MAE. Subjects are drawn, as their frames are too alike."""
    count = len(parts)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    pooled = np.stack([pool(parts, repeats) for repeats in draws], axis=1)
    figures = _with_mean(np.array([icc_of(pooled), mae_of(pooled)]))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # never defined: NaN
        ranges = np.moveaxis(np.nanpercentile(figures, _PERCENTILES, axis=1), 0, -1)
    if count < 2:
        ranges[:] = np.nan
    return ranges[0], ranges[1]


def _coverage(
    labels: np.ndarray, predictions: np.ndarray, aus: Sequence[str], intervals: dict[str, Any]
) -> dict[str, Any]:
    low, high = bounds(intervals, predictions, aus)
    unscored = np.isnan(labels + predictions)
    inside = (low <= labels) & (labels <= high)
    return {
        "coverage": defined_mean(np.where(unscored, np.nan, inside).T),
        "width": defined_mean(np.where(unscored, np.nan, high - low).T),
        "promised": intervals["coverage"],
    }


def shared_aus(
    model_aus: Sequence[str], table: pd.DataFrame, name: object = UNNAMED, presence: bool = False
) -> list[str]:
    """The AUs of a clean table that a model gives. With `presence`, they need no intensities."""
    if not (coded := sorted({*au_columns(table), *(presence_aus(table) if presence else ())})):
        raise InputError(ONLY_PRESENCE)
    shared = [au for au in coded if au in model_aus]
    if not shared:
        raise InputError(f"codes {', '.join(coded)}, but the model gives {', '.join(model_aus)}.")
    if others := [au for au in coded if au not in shared]:
        log.warning(
            "%s: not scored, since the model does not give them: %s.", name, ", ".join(others)
        )
    return shared


def refuse_seen(table: pd.DataFrame, training_subjects: Iterable[str]) -> None:
    """Refuse a table with subjects that a model was trained on, whose scores would flatter it."""
    if seen := among(table["subject"].unique(), training_subjects):
        raise InputError(
            f"the model was trained on {len(seen)} of the table's subjects "
            f"({', '.join(seen[:10])}{', ...' * (len(seen) > 10)}), so its scores would be too "
            "good. Remove their rows, or pass --allow-training-subjects."
        )
    videos = map(Path, table["video"].unique() if "video" in table else ())
    names = {recording_name(video): video.name for video in videos if video.is_file()}
    if seen := [names[name] for name in among(names, training_subjects)]:
        raise InputError(
            f"the model learnt from {len(seen)} of the table's recordings as unlabelled footage, "
            f"such as {seen[0]}, so its scores would be too good. Remove their rows, or pass "
            "--allow-training-subjects."
        )
