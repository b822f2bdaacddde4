"""Watch, correct and code results in the browser. The page is served to this computer only.

examples:
  dpg review results/
  dpg review clip.csv --trials trials.csv --labels second-coder.csv
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULTS", help="a table or a folder of tables, ours or OpenFace's")
    add("--trials", metavar="LOG", help="a trial log, to show on the timelines")
    add("--labels", metavar="TABLE.csv", help="where codes go (default: review.labels.csv)")
    add("--port", type=int, default=0, metavar="N", help="default: a free one")
    add("--no-browser", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> None:
    from dpg_tf.web.server import review

    review(args.results, args.port, not args.no_browser, trials=args.trials, labels=args.labels)
