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
    ratio = "" if result.ratio is None else f"{result.ratio:.2f} x {result.baseline}"
    peak = "" if result.peak_mb is None else f"{result.peak_mb:,.0f}"
    return f"| {result.case} | {figure} | {ratio} | {peak} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES, metavar="SUITE")
    suites = parser.parse_args().only
    load_tensorflow()
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for suite in suites:
        print(f"\n## {suite.title()}\n\n| Case | Figure | Ratio | Peak MB |\n|---|---|---|---|")
        with tempfile.TemporaryDirectory() as work:
            for result in import_module(f"benchmarks.{suite}").run(Path(work)):
                print(row(result), flush=True)


if __name__ == "__main__":
    raise SystemExit(guarded(main))
