"""Latent Trees: AU intensities from landmarks alone, even with many of them missing.

Landmarks come from the table's x_0.., y_0.. columns, or else from our tracker.

examples:
  dpg tree train train.csv --out my_tree
  dpg tree evaluate my_tree test.csv
  dpg tree predict my_tree new.csv -o intensities.csv
  dpg tree disfa DISFA --fold all --out disfa_trees
  dpg tree fera BP4D --out fera_tree
"""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=summary)

    train = action("train", "fit a tree to a label table, and draw it")
    train.add_argument("table", type=Path, metavar="TABLE.csv", help="the label table")

    evaluate = action("evaluate", "score a tree against a label table")
    predict = action("predict", "write the intensities for a table's frames, or a video's")
    for command in (evaluate, predict):
        command.add_argument("model", type=Path, metavar="DIR", help="a tree's folder")

    add = evaluate.add_argument
    add("table", type=Path, metavar="TABLE.csv", help="the label table")
    add("--json", action="store_true", help="print JSON; undefined figures are null")
    add("--report", type=Path, metavar="DIR", help="also write a report into this new folder")
    add("--allow-training-subjects", action="store_true", help="score subjects seen in training")

    add = predict.add_argument
    add("source", type=Path, metavar="INPUT", help="a table, or a video if the tree was tracked")
    add("-o", "--out", type=Path, required=True, metavar="OUT.csv", help="the table to write")
    add("--probabilities", action="store_true", help="add AU01_p0.. for the levels 0-5")
    add("--keep-hidden", action="store_true", help="give estimates for hidden parts of the face")
    add("--overwrite", action="store_true", help="replace a file that is edited or not ours")

    disfa = action("disfa", "train and test on DISFA's folds, and write a report")
    disfa.add_argument("root", type=Path, metavar="DISFA", help="the data set's folder")
    disfa.add_argument("--fold", choices=("1", "2", "3", "all"), default="all", help="default: all")
    fera = action("fera", "train and test on the FERA 2015 split of BP4D, and write a report")
    fera.add_argument("root", type=Path, metavar="BP4D", help="the data set's folder")

    for command in (train, disfa, fera):
        add = command.add_argument
        add("-o", "--out", type=Path, required=True, metavar="DIR", help="a new folder")
        add("--states", type=int, default=10, help="of each hidden node (default: %(default)s)")
        add("--seed", type=int, default=0, help="of the search (default: %(default)s)")
        add("--paper", action="store_true", help="the paper's search, by likelihood alone")
        add("--track", action="store_true", help="use our tracker, not the data's own landmarks")


def run(args: argparse.Namespace) -> None:
    from dpg_tf.experiments.tree import evaluate_tree, predict_tree, train_tree, tree_experiment
    from dpg_tf.latent_tree import LatentTree

    if args.action == "evaluate":
        scores = evaluate_tree(args.model, args.table, args.allow_training_subjects, args.report)
        print(json.dumps(scores.to_dict(), indent=2, allow_nan=False) if args.json else scores)
    elif args.action == "predict":
        flags = args.probabilities, args.keep_hidden, args.overwrite
        predict_tree(args.model, args.source, args.out, *flags)
    else:
        tree = LatentTree(args.states, args.seed, supervised=not args.paper)
        tree.check_params()
        if args.action == "train":
            train_tree(args.table, args.out, tree, args.track)
            print(args.out)
        else:
            fold = getattr(args, "fold", "all")
            tree_experiment(args.action, args.root, args.out, tree, args.track, fold)
            print(args.out / "report.md")
