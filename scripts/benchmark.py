"""Time each feature through each interface, and print the figures as Markdown tables."""

import argparse
import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Result

from dpg_tf.cli.guard import guarded
from dpg_tf.quiet import load_tensorflow

SUITES = ("video", "review", "study", "head", "serving", "graphs", "data", "training", "tree")


def row(result: Result) -> str:
    figure = f"{float(f'{result.value:.3g}'):,g} {result.unit}"
    first = {} if result.ratio is None else {result.baseline: result.ratio}
    ratio = "; ".join(f"{x:.2f} x {name}" for name, x in (first | result.more_ratios).items())
    peak = "" if result.peak_mb is None else f"{result.peak_mb:,.0f}"
    return f"| {result.case} | {figure} | {ratio} | {peak} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES, metavar="SUITE")
    parser.add_argument(
        "--footage",
        nargs="+",
        type=Path,
        default=(),
        metavar="PATH",
        help="videos and folders for the video suite to time (default: rendered faces)",
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="CHECKOUT",
        help="another version's source folder, with its .venv, for the video suite to time as well",
    )
    args = parser.parse_args()
    options = {"video": (args.footage, args.against)}
    load_tensorflow()
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for suite in args.only:
        print(f"\n## {suite.title()}\n\n| Case | Figure | Ratio | Peak MB |\n|---|---|---|---|")
        with tempfile.TemporaryDirectory() as work:
            module = import_module(f"benchmarks.{suite}")
            for result in module.run(Path(work), *options.get(suite, ())):
                print(row(result), flush=True)


if __name__ == "__main__":
    raise SystemExit(guarded(main))
