"""Rebuild the default model from an ICT-FaceKit folder, with a fixed seed.

It needs the `simulate` extra, 5 GB of disk, 8 GB of memory and about an hour on two
cores. The same command resumes a run that was stopped.

example:
  python scripts/train_starter.py --rig ICT-FaceKit --out dpg_tf/models/default --overwrite
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

from dpg_tf.cli.guard import guarded
from dpg_tf.quiet import load_tensorflow


def main(args: argparse.Namespace) -> None:
    load_tensorflow()
    from dpg_tf.models.info import read_info
    from dpg_tf.training.starter.pipeline import train_starter
    from dpg_tf.training.starter.plan import Plan

    train_starter(args.rig, args.out, args.work, Plan(seed=args.seed), args.overwrite)
    figures = read_info(args.out).validation
    print("Photos of unseen rendered people")
    print(pd.DataFrame({name: figures[name] for name in ("icc", "mae")}).round(2).to_string())
    print(pd.DataFrame.from_dict(figures["groups"], orient="index").round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--rig", type=Path, required=True, help="a clone of github.com/ICT-VGL/ICT-FaceKit")
    add("--out", type=Path, default="runs/starter", help="the model folder (default: %(default)s)")
    add("--work", type=Path, default="runs/starter-work", help="for renders and checkpoints")
    add("--seed", type=int, default=1, help="default: %(default)s")
    add("--overwrite", action="store_true", help="replace an existing model")
    arguments = parser.parse_args()
    sys.exit(guarded(lambda: main(arguments)))
