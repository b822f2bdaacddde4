"""Write a copy of a model whose prediction intervals are fitted to your own coding.

example:
  dpg calibrate default coded.csv --out my-model
  dpg predict clip.mp4 -o clip.csv --model my-model --intervals
"""

import argparse

from dpg_tf.cli.predict import add_device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model folder, or `default` for ours")
    add("table", metavar="TABLE.csv", help="a label table of people whom the model has not seen")
    add("--out", required=True, metavar="DIR", help="the model folder to write")
    add("--overwrite", action="store_true", help="replace an existing model")
    add_device(add)


def run(args: argparse.Namespace) -> None:
    from dpg_tf.evaluation.recalibrate import calibrate

    model = None if args.model == "default" else args.model
    calibrate(model, args.table, args.out, overwrite=args.overwrite, device=args.device)
