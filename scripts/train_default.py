"""Rebuild the default model from an ICT-FaceKit folder and FairFace's photos, with a fixed seed.

It needs the `simulate` extra, 12 GB of disk, 10 GB of memory and about two hours on two cores.
The same command resumes a run that was stopped.

example:
  python scripts/train_default.py --rig ICT-FaceKit --photos train --labels labels.csv
"""

import argparse
import sys
from pathlib import Path

from dpg_tf.cli.guard import guarded
from dpg_tf.quiet import load_tensorflow

SHUT_EYES = Path(__file__).with_name("fairface_shut_eyes.csv")
"""Model-labelled: photos that the teachers ranked as likely shut, judged on contact sheets."""


def main(args: argparse.Namespace) -> None:
    load_tensorflow()
    from dpg_tf.training.default import train_default

    photos = args.photos, args.labels, SHUT_EYES
    train_default(args.rig, *photos, args.out, args.work, args.seed, args.overwrite)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--rig", type=Path, required=True, help="a clone of github.com/ICT-VGL/ICT-FaceKit")
    add("--photos", type=Path, required=True, help="the folder of FairFace's training photos")
    add("--labels", type=Path, required=True, help="FairFace's table, with `file` and `age`")
    add("--out", type=Path, default="runs/default", help="the model folder (default: %(default)s)")
    add("--work", type=Path, default="runs/default-work", help="for renders and checkpoints")
    add("--seed", type=int, default=1, help="default: %(default)s")
    add("--overwrite", action="store_true", help="replace an existing model")
    arguments = parser.parse_args()
    sys.exit(guarded(lambda: main(arguments)))
