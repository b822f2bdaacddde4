"""Train a model on a label table.

The table has a row per frame: subject, video, frame, and a column per AU (AU01, ...).
The same command resumes a run that was stopped.

examples:
  dpg train labels.csv --out my-model
  dpg train labels.csv --out my-model --init default
  dpg train labels.csv --out my-model --init default --unlabelled uncoded/
  dpg train points.csv --out my-model --features landmarks
  dpg train labels.csv --out my-model --recipe shared --set encoder_epochs=4
"""

import argparse
import json
from typing import Any

from dpg_tf.training.recipes import FEATURES, RECIPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help="the label table, a CSV file")
    parser.add_argument("--out", required=True, metavar="DIR", help="the model folder to write")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument(
        "--unlabelled",
        nargs="+",
        metavar="FOOTAGE",
        help="videos, photos, folders or globs with no coding, to learn from as well; "
        "leave your test subjects out",
    )
    add_training_options(parser, default_recipe="fast")


def add_training_options(parser: argparse.ArgumentParser, default_recipe: str) -> None:
    """The options that the training scripts share."""
    parser.add_argument(
        "--recipe",
        choices=RECIPES,
        help="paper: a ResNet50 per AU; shared: one ResNet50; fast: one small MobileNet; "
        "default: the packaged model's "
        f"(if not given: {default_recipe})",
    )
    parser.add_argument("--features", choices=FEATURES, help="what to learn from (default: pixels)")
    parser.add_argument(
        "--init", metavar="MODEL", help="fine-tune this model folder, or `default` for ours"
    )
    parser.add_argument(
        "--weights", metavar="FILE", help="a local copy of the backbone's ImageNet safetensors"
    )
    parser.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a setting of the recipe, such as encoder_epochs=8; may be repeated",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing model")


def training_options(args: argparse.Namespace) -> dict[str, Any]:
    named = {name: getattr(args, name) for name in ("recipe", "features", "init", "weights")}
    return {**named, "settings": dict(args.set)}


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name, json.loads(value.lower())
    except ValueError:
        return name, value


def run(args: argparse.Namespace) -> None:
    from dpg_tf.training.pipeline import train

    options = {"unlabelled": args.unlabelled, **training_options(args)}
    train(args.table, args.out, seed=args.seed, overwrite=args.overwrite, **options)
