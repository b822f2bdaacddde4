"""Train DPG on FERA 2015's Training subjects of BP4D, and test it on the Development ones.

It writes a report and exports the model for TF Serving. The same command resumes a stopped run.

examples:
  python scripts/train_fera.py --ablation --data /data/BP4D
  python scripts/train_fera.py --recipe fast --features landmarks --data /data/BP4D
"""

import argparse
import sys

from dpg_tf.cli.experiment import (
    data_root,
    experiment_options,
    experiment_parser,
    run_dpg_experiment,
)
from dpg_tf.cli.guard import guarded
from dpg_tf.data.bp4d import read_bp4d
from dpg_tf.data.table import clean_table
from dpg_tf.experiments.run import fera_splits

HOW_TO_OBTAIN = (
    "BP4D is licensed for research: request BP4D-Spontaneous, with its AU intensity codes, from\n"
    "its makers at Binghamton University. To try training on rendered faces instead, run\n"
    "scripts/train_disfa.py --fold 1 --sample --recipe fast."
)


def main(args: argparse.Namespace) -> None:
    options = experiment_options(args)
    on_landmarks = options.chosen.on_landmarks
    root = data_root(args.data, "BP4D_ROOT", HOW_TO_OBTAIN)
    table = clean_table(read_bp4d(root, on_landmarks, args.frame_offset), videos=not on_landmarks)
    run_dpg_experiment(args, options, fera_splits(table, "model"), "fera", "FERA 2015", "FERA2015")


if __name__ == "__main__":
    parser = experiment_parser(__doc__)
    parser.add_argument("--data", metavar="DIR", help="BP4D's folder (default: $BP4D_ROOT)")
    parser.add_argument(
        "--frame-offset",
        type=int,
        default=0,
        metavar="K",
        help="pair label n with image n + K (default: 0; some loaders use -1)",
    )
    arguments = parser.parse_args()
    sys.exit(guarded(lambda: main(arguments)))
