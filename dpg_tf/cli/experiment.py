"""What scripts/train_disfa.py and scripts/train_fera.py share: train, score, report, export."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from dpg_tf.cli.train import add_training_options, training_options
from dpg_tf.errors import InputError
from dpg_tf.evaluation.metrics import defined_mean
from dpg_tf.models.info import INFO_FILE, sha256
from dpg_tf.quiet import load_tensorflow
from dpg_tf.training.job import Options, Split

if TYPE_CHECKING:
    from dpg_tf.training.experiment import Outcome


def experiment_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_training_options(parser, default_recipe="paper")
    parser.add_argument(
        "--ablation", action="store_true", help="also train the other variants of Table 2"
    )
    parser.add_argument("--seed", type=int, nargs="+", default=[0], help="one or more (default: 0)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: runs/DATA-RECIPE")
    parser.add_argument(
        "--export",
        type=Path,
        default=Path("saved_models"),
        metavar="DIR",
        help="where the exports for TF Serving go (default: saved_models)",
    )
    return parser


def experiment_options(args: argparse.Namespace) -> Options:
    options = training_options(args)
    options["recipe"] = args.recipe or (None if args.init else "paper")
    return Options(**options)


def data_root(given: str | None, variable: str, how_to_obtain: str) -> str:
    if not (root := given or os.environ.get(variable)):
        raise InputError(
            f"Give the data set's folder by --data DIR or {variable}.\n{how_to_obtain}"
        )
    return root


def run_experiment(
    args: argparse.Namespace,
    options: Options,
    splits: Sequence[Split],
    name: str,
    title: str,
    benchmark: str | None,
) -> None:
    """`name` is for folders, `title` for people, and `benchmark` picks the published figures."""
    load_tensorflow()
    from dpg_tf.training.devices import Devices
    from dpg_tf.training.experiment import Experiment

    recipe = options.chosen
    out = args.out or Path("runs", f"{name}-{recipe.name}{'-landmarks' * recipe.on_landmarks}")
    title = f"{title}, `{recipe.name}` recipe{' on landmarks' * recipe.on_landmarks}"
    seeds, devices = list(dict.fromkeys(args.seed)), Devices()
    experiment = Experiment(splits, options, out, title, seeds, args.ablation, args.overwrite)
    outcomes = []
    for outcome in experiment.outcomes(devices):
        outcomes.append(outcome)
        if devices.is_chief:
            print(f"\n{outcome.model}: test subjects, in windows of 8 frames")
            print(outcome.runs[-1].scores, flush=True)

    def finish() -> None:
        table = pd.concat([splits[0].train, splits[0].test])
        folder = out / f"report-{splits[0].name if len(splits) == 1 else 'all'}"
        _report(outcomes, table, folder, title.replace("`", ""), benchmark)
        for outcome in outcomes[: len(splits)]:  # the first seed's
            _export(outcome, args.export / f"{out.resolve().name}-{outcome.model.name}")

    devices.from_chief(finish)


def _report(
    outcomes: list["Outcome"], table: pd.DataFrame, folder: Path, title: str, benchmark: str | None
) -> None:
    from dpg_tf.evaluation.report import measured, summary
    from dpg_tf.plots.report import write_report

    runs = [run for outcome in outcomes for run in outcome.runs]
    carried = [[outcome.carried.mean_icc, outcome.carried.mean_mae] for outcome in outcomes]
    note = (
        "Test videos are cut into independent windows of 8 frames, as in the paper. With its state "
        "carried through each video, as `dpg predict` runs it, DPG has a mean ICC of "
        "{:.3f} and a mean MAE of {:.3f}.".format(*defined_mean(pd.DataFrame(carried).to_numpy().T))
    )
    if len(runs) > 1:
        means = {name: summary(measured(runs), name.lower())[0]["mean"] for name in ("ICC", "MAE")}
        print(f"\nMeans over AUs, folds and seeds\n{pd.DataFrame(means).round(3).to_string()}")
    print(f"\n{note}\nReport: {write_report(folder, runs, table, title, benchmark, note)}")


def _export(outcome: "Outcome", base: Path) -> None:
    """Export the model, unless an earlier run has and that version is still there."""
    from dpg_tf.serving.export import export_model

    record = outcome.work / f"exported-{sha256(outcome.model / INFO_FILE)[:16]}.txt"
    version = Path(record.read_text()) if record.exists() else None
    if not (version and version.is_dir() and version.parent == base.resolve()):
        version = export_model(outcome.model, base).resolve()
        record.write_text(str(version))
    print(f"Model: {outcome.model}\nExport for TF Serving: {base / version.name}")
