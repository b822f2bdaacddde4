"""The figures of an experiment, as tables and as Markdown. `plots.report` writes the report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dpg_tf.aus import LEVELS
from dpg_tf.errors import InputError
from dpg_tf.evaluation.published import published
from dpg_tf.evaluation.scores import Scores
from dpg_tf.labels import au_columns

METRICS = {"icc": "ICC(3,1)", "mae": "MAE"}


@dataclass(frozen=True)
class VariantScores:
    """One variant's scores on the test subjects of one fold, with one seed."""

    variant: str
    scores: Scores
    fold: int | str = ""
    seed: int = 0


def measured(runs: Sequence[VariantScores]) -> pd.DataFrame:
    """A row per run and AU."""
    if not runs:
        raise InputError("A report needs at least one run.")
    parts = [
        run.scores.to_frame().reset_index().assign(**_describe(run), source="measured")
        for run in runs
    ]
    figures = pd.concat(parts, ignore_index=True)
    keys = ["source", "variant", "fold", "seed", "au"]
    if figures.duplicated(keys).any():
        raise InputError("Two runs of the report have the same variant, fold and seed.")
    return figures[[*keys, *figures.columns.drop(keys)]]


def _describe(run: VariantScores) -> dict[str, object]:
    counts = {name: getattr(run.scores, name) for name in ("subjects", "frames", "left_out")}
    return {"variant": run.variant, "fold": str(run.fold), "seed": run.seed, **counts}


def summary(figures: pd.DataFrame, metric: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Variants by AUs: the mean over folds and seeds, and the standard deviation over seeds."""
    by_seed = figures.groupby(["variant", "au", "seed"], sort=False)[metric].mean()
    seeds = by_seed.groupby(["variant", "au"], sort=False)
    return by_variant(seeds.mean()), by_variant(seeds.std())


def by_variant(values: pd.Series) -> pd.DataFrame:
    """Values indexed by variant and AU, as a table with the variants in their first order."""
    variants, aus = values.index.unique("variant"), values.index.unique("au")
    return values.unstack().reindex(index=variants, columns=sorted(aus))


def published_table(benchmark: str, metric: str) -> pd.DataFrame:
    return by_variant(published(benchmark).set_index(["variant", "au"])[metric])


def label_counts(table: pd.DataFrame) -> pd.DataFrame:
    """AUs by levels: how many frames have each label."""
    counts = {
        au: np.bincount(table[au].dropna().astype(int), minlength=LEVELS)
        for au in au_columns(table)
    }
    return pd.DataFrame(counts).T.rename_axis("au")


def markdown(
    figures: pd.DataFrame, counts: pd.DataFrame, title: str, benchmark: str | None, note: str
) -> str:
    """The report's page. `note` is Markdown; all other text is taken literally."""
    blocks = [f"# {_literal(title)}", note]
    for metric, name in METRICS.items():
        mean, spread = summary(figures, metric)
        cells = _cells(mean)
        cells["mean"] = _cells(mean, 3)["mean"] + (" ± " + _cells(spread, 3)["mean"]).replace(
            " ± -", ""
        )
        if benchmark:
            theirs = _cells(published_table(benchmark, metric)).rename("{} (published)".format)
            cells = pd.concat([cells, theirs]).fillna("-").sort_index(axis=1)
        blocks += [f"## {name}", _table(cells.rename_axis("variant").reset_index())]
    blocks += [
        "Measured figures are means over the runs below; ± is the standard deviation over seeds, "
        "and - is undefined.",
        f"Published rows are copied from Tables 1 and 2 of the DPG paper (CVPR 2021), on all of "
        f"{benchmark}. They were not measured here." * bool(benchmark),
        "![ICC and MAE per AU](scores.png)",
        "## Runs",
        "Means over AUs, with 95% intervals from resampling subjects. Frames are left out where "
        "no face was found.",
        _table(_runs(figures[figures["au"] == "mean"])),
        "## Labels",
        "Frames at each level.",
        _table(counts.map("{:,}".format).rename_axis("AU").reset_index()),
        "![The distribution of the labels](labels.png)",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _runs(means: pd.DataFrame) -> pd.DataFrame:
    cells = _cells(means.select_dtypes("floating"), 3)
    shown = means[["variant", "fold", "seed"]].copy()
    for metric, name in METRICS.items():
        interval = " (" + cells[f"{metric}_low"] + " to " + cells[f"{metric}_high"] + ")"
        shown[name] = cells[metric] + interval.replace(" (- to -)", "")
    shown["within-subject ICC"] = cells["within_subject_icc"]
    if "coverage" in cells:
        shown["interval coverage"] = cells["coverage"]
    return shown.join(
        means[["subjects", "frames", "left_out"]].rename(columns={"left_out": "left out"})
    )


def _cells(values: pd.DataFrame, decimals: int = 2) -> pd.DataFrame:
    return values.map(lambda value: "-" if np.isnan(value) else f"{value:.{decimals}f}")


def _table(cells: pd.DataFrame) -> str:
    rows = [cells.columns, ["---"] * cells.shape[1], *cells.to_numpy()]
    return "\n".join(f"| {' | '.join(map(_literal, row))} |" for row in rows)


def _literal(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(str(text).split()))
