"""Measure AU intensities, 0-5, for each face in each frame of videos and photos.

examples:
  dpg predict clip.mp4 -o clip.csv --plot --overlay --events
  dpg predict study/ -o results/                 a table per video; run it again to resume
  dpg predict study/ -o results/ --jobs 4        on four cores, not on all
  dpg predict study/ -o results/ --shard 3/20    one job of a cluster's array
  dpg predict "photos/*.jpg" -o photos.parquet   one table, with a `source` column
  dpg predict clip.mp4 -o clip.csv --neutral 1   calibrate on frame 1
  dpg predict pair.mp4 -o pair.csv --people 2    two ids, each with a row in every frame
  dpg predict clip.mp4 -o clip.csv --openface    for scripts that read OpenFace's tables
  dpg predict camera:0 -o live.csv               until Ctrl-C
  dpg predict points.csv -o aus.csv --model runs/landmarks
"""

import argparse
import re
import signal
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from dpg_tf.results.options import ColumnOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="videos, photos, folders or globs; camera:N; or a table of landmarks",
    )
    add(
        "-o",
        "--out",
        type=Path,
        required=True,
        help="a .csv or .parquet file for one table, or a folder for a table per input",
    )
    add("--format", choices=("csv", "parquet"), help="of a folder's tables (default: csv)")
    add("--sequence", action="store_true", help="take each folder's photos as one video")
    add("--fps", type=float, help="frame rate of such a sequence (default: 30)")
    add(
        "--people",
        type=int,
        metavar="N",
        help="each recording shows N people: ids 0 to N-1, a row for each in every frame, and "
        "no passers-by or portraits",
    )

    add = parser.add_argument_group("model").add_argument
    add("--model", type=Path, metavar="DIR", help="a model folder (default: the bundled model)")
    add(
        "--server",
        metavar="URL",
        help="send face crops to a TF Serving: http://HOST:8501[/v1/models/NAME] or "
        "grpc://HOST:8500[/NAME]",
    )
    add(
        "--neutral",
        type=_neutral,
        metavar="PHOTO|FRAME",
        help="calibrate on a photo, or a frame number, that shows the person at rest",
    )
    add_device(add)

    add = parser.add_argument_group("columns").add_argument
    for option in fields(ColumnOptions):
        add(f"--{option.name.replace('_', '-')}", action="store_true", **option.metadata)

    add = parser.add_argument_group("more files, beside the table").add_argument
    add("--plot", action="store_true", help="NAME.timeline.png: each AU over time")
    add(
        "--overlay",
        action="store_true",
        help="NAME.overlay.mp4: the video with ids, time and values",
    )
    add(
        "--events",
        action="store_true",
        help="NAME.events.csv: onset, apex, offset, peak and duration",
    )
    add(
        "--event-level",
        type=float,
        metavar="LEVEL",
        help="the intensity that an episode must reach (default: 1); implies --events",
    )
    add(
        "--min-duration",
        type=float,
        metavar="SECONDS",
        help="how long it must last (default: 0.1, and no limit for blinks); implies --events",
    )
    add(
        "--eaf", action="store_true", help="NAME.eaf: episodes to correct in ELAN; implies --events"
    )

    add = parser.add_argument_group("batches").add_argument
    add("--jobs", type=int, metavar="N", help="use N cores (default: all that are given)")
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="measure on a Dask cluster that sees the same files, such as tcp://HOST:8786",
    )
    add("--shard", type=_shard, metavar="I/N", help="do part I of N; count from 0 or from 1")
    add(
        "--overwrite",
        action="store_true",
        help="do finished inputs again, and replace files that are edited or not ours",
    )


def add_device(add_argument: Callable[..., object]) -> None:
    add_argument(
        "--device",
        choices=("auto", "cpu", "gpu"),
        default="auto",
        help="where the model runs; the default, auto, keeps all but ResNet50 models on the CPU",
    )


def run(args: argparse.Namespace) -> int:
    from dpg_tf.inference.api import predict_to_files

    # A scheduler's SIGTERM clears away the drafts, as Ctrl-C does.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        account = predict_to_files(**{k: v for k, v in vars(args).items() if k != "run"})
    finally:
        signal.signal(signal.SIGTERM, before)
    return 1 if account.failed or account.incomplete else 0


def _neutral(text: str) -> int | Path:
    return int(text) if re.fullmatch(r"-?\d+", text) else Path(text)


def _shard(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d+)/(\d+)", text):
        index, count = map(int, match.groups())
        if count and index <= count:
            return index, count
    raise argparse.ArgumentTypeError(f"expected I/N with I at most N, such as 3/20, not {text!r}")
