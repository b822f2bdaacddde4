"""Train and test DPG on DISFA's folds, write a report, and export the models for TF Serving.

The same command resumes a run that was stopped.

examples:
  python scripts/train_disfa.py --fold 1 --sample --recipe fast
  python scripts/train_disfa.py --fold all --ablation --data /data/DISFA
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
from dpg_tf.data import SAMPLE
from dpg_tf.data.crop_cache import crop_job
from dpg_tf.data.crops import track_landmarks
from dpg_tf.data.disfa import FOLDS, read_disfa
from dpg_tf.data.table import clean_table, with_landmarks
from dpg_tf.experiments.run import disfa_splits

HOW_TO_OBTAIN = (
    "DISFA is licensed for research: request it from its makers at the University of Denver,\n"
    "http://mohammadmahoor.com/disfa/. To try this script on rendered faces instead, pass\n"
    "--sample (with --recipe fast, it takes a few minutes)."
)


@crop_job()
def main(args: argparse.Namespace) -> None:
    options = experiment_options(args)
    on_landmarks = options.chosen.on_landmarks
    if args.sample:
        table = read_disfa(SAMPLE)
        table = with_landmarks(table, track_landmarks(table)) if on_landmarks else table
        name, title, benchmark = "disfa-sample", "Simulated sample (rendered faces)", None
    else:
        table = read_disfa(data_root(args.data, "DISFA_ROOT", HOW_TO_OBTAIN), on_landmarks)
        name, title, benchmark = "disfa", "DISFA", "DISFA"
    table = clean_table(table, videos=not on_landmarks)
    splits = disfa_splits(table, args.fold)
    run_dpg_experiment(args, options, splits, name, title, benchmark, with_default=args.sample)


if __name__ == "__main__":
    parser = experiment_parser(__doc__)
    parser.add_argument(
        "--fold", required=True, choices=[*map(str, FOLDS), "all"], help="to test on"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--data", metavar="DIR", help="DISFA's folder (default: $DISFA_ROOT)")
    source.add_argument("--sample", action="store_true", help="use the packaged rendered sample")
    arguments = parser.parse_args()
    sys.exit(guarded(lambda: main(arguments)))
