"""Score a model against a label table: agreement on each AU's intensity, presence and episodes.

examples:
  dpg evaluate my_model test.csv
  dpg evaluate my_model test.csv --json > scores.json
  dpg evaluate default test.csv
"""

import argparse
import json

from dpg_tf.cli.predict import add_device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="DIR", help="a model folder, or `default` for ours")
    parser.add_argument("table", metavar="TABLE.csv", help="the label table: CSV, Excel or Parquet")
    parser.add_argument(
        "--json", action="store_true", help="print JSON; undefined figures are null"
    )
    parser.add_argument(
        "--allow-training-subjects",
        action="store_true",
        help="also score subjects that the model was trained on",
    )
    parser.add_argument(
        "--intervals",
        action="store_true",
        help="fail if the model has no prediction intervals to report the coverage of",
    )
    parser.add_argument(
        "--window",
        type=int,
        metavar="N",
        help="restart the model's memory every N frames (the paper's protocol is 8)",
    )
    parser.add_argument(
        "--keep-hidden", action="store_true", help="also score AUs whose part of the face is hidden"
    )
    add_device(parser.add_argument)


def run(args: argparse.Namespace) -> None:
    from dpg_tf.evaluation.intervals import require_intervals
    from dpg_tf.evaluation.run import evaluate
    from dpg_tf.models.info import read_info

    model = None if args.model == "default" else args.model
    if args.intervals:
        require_intervals(read_info(model).intervals)
    scores = evaluate(
        model,
        args.table,
        args.allow_training_subjects,
        args.window,
        device=args.device,
        keep_hidden=args.keep_hidden,
    )
    print(json.dumps(scores.to_dict(), indent=2, allow_nan=False) if args.json else scores)
