"""What scripts/train_disfa.py and scripts/train_fera.py share: their options, and the run."""

import argparse
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from dpg_tf.cli.train import add_training_options, training_options
from dpg_tf.errors import InputError
from dpg_tf.plots.report import check_report_folder
from dpg_tf.quiet import load_tensorflow
from dpg_tf.training.job import Options, Split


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


def run_dpg_experiment(
    args: argparse.Namespace,
    options: Options,
    splits: Sequence[Split],
    name: str,
    title: str,
    benchmark: str | None,
    with_default: bool = False,
) -> None:
    """`name` is for folders, `title` for people, and `benchmark` picks the published figures."""
    load_tensorflow()
    from dpg_tf.experiments.dpg import DpgMethod
    from dpg_tf.experiments.run import run_experiment
    from dpg_tf.training.devices import Devices

    recipe, devices = options.chosen, Devices()
    out = args.out or Path("runs", f"{name}-{recipe.name}{'-landmarks' * recipe.on_landmarks}")
    title = f"{title}, `{recipe.name}` recipe{' on landmarks' * recipe.on_landmarks}"
    seeds = list(dict.fromkeys(args.seed))
    method = DpgMethod(
        options, out, title, devices, seeds, args.ablation, args.overwrite, with_default
    )
    folder = out / f"report-{splits[0].name if len(splits) == 1 else 'all'}"
    devices.from_chief(lambda: check_report_folder(folder, args.overwrite))
    report, show = folder if devices.is_chief else None, partial(print, flush=True)
    run_experiment(method, splits, report, title.replace("`", ""), benchmark, args.overwrite, show)

    def export() -> None:
        print(f"Report: {folder / 'report.md'}")
        for model in (method.model_folder(split, seeds[0]) for split in splits):
            version = method.export(model, args.export / f"{out.resolve().name}-{model.name}")
            print(f"Model: {model}\nExport for TF Serving: {version}")

    devices.from_chief(export)
