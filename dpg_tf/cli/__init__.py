"""The `dpg` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from dpg_tf import __version__
from dpg_tf.cli.guard import guarded

COMMANDS = {
    "predict": "measure AU intensities in videos and photos",
    "summarize": "turn a study's results into trial means, quality checks and a report",
    "review": "watch, correct and code results in the browser",
    "import-coding": "turn ELAN or BORIS coding into a label table",
    "train": "train a model on a label table",
    "evaluate": "score a model against a label table",
    "calibrate": "fit a model's prediction intervals to your own coding",
    "graphs": "learn which AUs depend on each other",
    "export": "write a SavedModel for TF Serving",
    "simulate": "render labelled face video from a 3-D head",
    "tree": "train, score and run a Latent Tree on landmarks",
    "cache": "show or remove cached face crops",
}


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(sys.argv[1:] if argv is None else argv)
    return guarded(lambda: args.run(args))


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="dpg",
        description="Facial action unit (AU) intensities, 0-5, from video.",
        epilog="Try: dpg predict clip.mp4 -o clip.csv",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name in argv[:1]:  # the other commands' imports would slow the start
            module = import_module(f"{__name__}.{name.replace('-', '_')}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser.parse_args(argv)
