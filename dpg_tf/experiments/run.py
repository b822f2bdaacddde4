"""What every experiment does: split the subjects, train and test on each split, and report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pandas as pd

from dpg_tf.data import bp4d, disfa
from dpg_tf.data.crop_cache import crop_job
from dpg_tf.evaluation.report import METRICS, VariantScores, measured, summary
from dpg_tf.plots.report import write_report
from dpg_tf.training.job import Split


def disfa_splits(table: pd.DataFrame, fold: str) -> list[Split]:
    """`fold` is the number of the one to test on, or "all"."""
    folds = disfa.FOLDS if fold == "all" else [int(fold)]
    return [Split(f"fold{number}", number, *disfa.split(table, number)) for number in folds]


def fera_splits(table: pd.DataFrame, name: str) -> list[Split]:
    return [Split(name, "", *bp4d.split(table))]


@dataclass(frozen=True)
class Outcome:
    """The test scores of one split and seed. The last variant is the model's own."""

    name: str
    variants: list[VariantScores]


class Method(Protocol):
    def outcomes(self, splits: Sequence[Split]) -> Iterator[Outcome]:
        """Train on each split in turn, save the model, and test it."""

    def protocol(self) -> str:
        """How the outcomes so far were scored, for the report."""


def run_experiment(
    method: Method,
    splits: Sequence[Split],
    report: Path | None,
    title: str,
    benchmark: str | None = None,
    overwrite: bool = False,
    show: Callable[[str], object] = print,
) -> None:
    """`show` gets the scores as they come. `benchmark` adds published figures to the `report`.

    Of a cluster's workers, all but the chief pass None for `report`, and show nothing.
    """
    variants = []
    with crop_job():
        for outcome in method.outcomes(splits):
            variants += outcome.variants
            if report:
                show(f"{outcome.name}: test subjects\n{outcome.variants[-1].scores}\n")
    if not report:
        return
    if len(variants) > 1:
        means = {name: summary(measured(variants), key)[0]["mean"] for key, name in METRICS.items()}
        show(f"Means over AUs, folds and seeds\n{pd.DataFrame(means).round(3).to_string()}\n")
    show(method.protocol())
    table = pd.concat([splits[0].train, splits[0].test])
    write_report(report, variants, table, title, benchmark, method.protocol(), overwrite)
