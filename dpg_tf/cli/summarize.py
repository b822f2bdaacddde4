"""Turn a study's results into trial means, quality checks, comparisons and a report.

examples:
  dpg summarize results/ --out summary/                       each video is a trial
  dpg summarize results/ --trials log.xlsx --baseline rest --out summary/
  dpg summarize results/ --trials log.csv --aus 4 6 12 --combinations 6+12 --out summary/
  dpg summarize openface/ --baseline auto --min-confidence 0.8 --out summary/
"""

import argparse
import logging
from pathlib import Path
from typing import Any

from dpg_tf.study.options import Options

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="a table or a folder, ours or OpenFace's")
    add("-o", "--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    add(
        "--trials",
        type=Path,
        metavar="LOG",
        help="CSV or Excel with video, start and end; and subject, face_id, condition or others",
    )
    add(
        "--baseline",
        metavar="CONDITION|START-END|auto",
        help="each participant's resting level: a condition of the log, a time range in each "
        "video, or the lower quartile of their own frames",
    )
    add("--allow-mixed", action="store_true", help="accept results of different models or settings")
    add("--overwrite", action="store_true", help="replace files that are edited or not ours")

    add = parser.add_argument_group("measures").add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--aus", metavar="AU", help="only these, such as 4 6 12 (default: all)", **several)
    add(
        "--combinations", metavar="A+B", help="such as 6+12; as strong as its weakest AU", **several
    )
    for name, unit, meaning in [
        ("event_level", "LEVEL", "the intensity of an active frame, and an episode's least peak"),
        ("min_duration", "SECONDS", "of an episode (default: 0.1, and none for AU45)"),
        ("min_confidence", "LEAST", "frames with a lower confidence count as not measured"),
        ("min_coverage", "SHARE", "trials measured in a smaller share of frames are not compared"),
        ("window", "SECONDS", "of the correlation between two people"),
        ("max_lag", "SECONDS", "by which one person may follow the other"),
    ]:
        default = getattr(Options, name)
        shown = meaning + " (default: %(default)s)" * (default is not None)
        add(f"--{name.replace('_', '-')}", type=float, default=default, metavar=unit, help=shown)


def run(args: argparse.Namespace) -> None:
    from dpg_tf.study.output import REPORT
    from dpg_tf.study.summary import summarize

    summary = summarize(**{name: value for name, value in vars(args).items() if name != "run"})
    counts = summary.quality["verdict"].value_counts()
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    log.info("Done. Quality of the faces: %s. The report:", verdicts)
    print(args.out / REPORT)
