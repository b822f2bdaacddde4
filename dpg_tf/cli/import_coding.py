"""Turn coding from ELAN or BORIS into a label table, for `dpg evaluate` and `dpg train`.

It reads .eaf files, ELAN's tab-delimited export, and BORIS's tabular and aggregated events. Code
with a tier or behaviour for each AU (AU12: C or 3), or with FACS strings (6B+L12C). Between a
person's first and last annotation, a gap means absent. An AU that nobody coded is unknown.

examples:
  dpg import-coding coding/*.eaf -o labels.csv
  dpg import-coding export.txt --video clip.mp4 -o labels.csv
  dpg import-coding events.xlsx --video videos/ --whole -o labels.csv
  dpg import-coding pair.eaf --face mother=0 --face child=1 -o labels.csv
"""

import argparse
import logging

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="coding files, or folders of .eaf files")
    add("-o", "--out", required=True, metavar="TABLE.csv", help="the label table: CSV or Parquet")
    add("--overwrite", action="store_true", help="replace a table that was edited or is not ours")

    add = parser.add_argument_group("video").add_argument
    add("--video", metavar="PATH", help="the video, or a folder of them, if it is not where linked")
    add("--offset", type=float, metavar="SECONDS", help="add this to the coded times")

    add = parser.add_argument_group("what was coded").add_argument
    add("--tiers", type=_names, default=(), metavar="A,B", help="read only these; * is any text")
    add("--aus", type=_names, default=(), metavar="6,12", help="AUs that are absent if not marked")
    add("--whole", action="store_true", help="each video was coded from start to end")
    add("--presence", action="store_true", help="annotations say only that an AU is present")

    add = parser.add_argument_group("several people").add_argument
    add("--face", type=_face, action="append", metavar="NAME=ID", help="a participant's face_id")
    add("--people", type=int, metavar="N", help="the ids come from `dpg predict --people N`")
    add("--results", metavar="RESULTS", help="take faces as merged and named in `dpg review`")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _face(text: str) -> tuple[str, int]:
    name, _, face_id = text.rpartition("=")
    if not face_id.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"expected NAME=ID, such as child=1; received {text!r}")
    return name.strip(), int(face_id)


def run(args: argparse.Namespace) -> None:
    from dpg_tf.coding.labels import import_coding
    from dpg_tf.labels import au_columns, presence_aus

    names = ("video", "offset", "tiers", "aus", "whole", "presence", "people", "results")
    table = import_coding(
        args.files,
        args.out,
        faces=dict(args.face or ()),
        overwrite=args.overwrite,
        **{name: getattr(args, name) for name in names},
    )
    log.info(
        "%s: %s frames of %d subject(s) in %d video(s).",
        *(args.out, f"{len(table):,}", table["subject"].nunique(), table["video"].nunique()),
    )
    for kind, aus in (("Intensity", au_columns(table)), ("Presence", presence_aus(table))):
        if aus:
            log.info("%s: %s.", kind, ", ".join(aus))
