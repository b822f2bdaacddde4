"""Measure AU intensities, 0-5, for each face in each frame of videos and photos.

examples:
  dpg predict clip.mp4 -o clip.csv --plot --overlay --events
  dpg predict study/ -o results/                 a table per video; run it again to resume
  dpg predict study/ -o results/ --shard 3/20    one job of a cluster's array
  dpg predict "photos/*.jpg" -o photos.parquet   one table, with a `source` column
  dpg predict clip.mp4 -o clip.csv --neutral 1   calibrate on frame 1
  dpg predict camera:0 -o live.csv               until Ctrl-C
  dpg predict points.csv -o aus.csv --model runs/landmarks
"""

import argparse
import logging
import re
import signal
from pathlib import Path

log = logging.getLogger(__name__)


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

    add = parser.add_argument_group("more columns").add_argument
    add("--intervals", action="store_true", help="each AU's lower and upper bound")
    add("--box", action="store_true", help="the face's box in pixels")
    add("--pose", action="store_true", help="the head's pitch, yaw and roll in radians")
    add("--landmarks", action="store_true", help="68 landmarks in pixels")
    add("--openface", action="store_true", help="the empty columns that py-feat's reader needs")

    add = parser.add_argument_group("more files, beside the table").add_argument
    add("--plot", action="store_true", help="NAME.timeline.png: each AU over time")
    add("--overlay", action="store_true", help="NAME.overlay.mp4: faces, ids and AU bars")
    add("--events", action="store_true", help="NAME.events.csv: onset, apex, offset and peak")
    add(
        "--event-level",
        type=float,
        metavar="LEVEL",
        help="the intensity that an episode must reach (default: 1); implies --events",
    )

    add = parser.add_argument_group("batches").add_argument
    add("--shard", type=_shard, metavar="I/N", help="do part I of N; count from 0 or from 1")
    add("--overwrite", action="store_true", help="do finished inputs again")


def run(args: argparse.Namespace) -> int:
    import cv2

    from dpg_tf.inference.batch import Batch
    from dpg_tf.inference.model import Model
    from dpg_tf.inference.outputs import Outputs
    from dpg_tf.inference.sources import find_sources, is_batch, is_table
    from dpg_tf.inference.stream import Stream

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    level = 1.0 if args.events and args.event_level is None else args.event_level
    outputs = Outputs(
        args.out, args.format, args.plot, args.overlay, level, args.shard, args.overwrite
    )
    options = {
        name: getattr(args, name) for name in ("neutral", "box", "pose", "landmarks", "openface")
    }
    if any(map(is_table, args.inputs)):
        from dpg_tf.inference.landmark_table import write_landmark_predictions

        model = Model(args.model, args.server, args.intervals)
        write_landmark_predictions(
            args.inputs, model, {**options, "sequence": args.sequence}, outputs
        )
        return 0
    sources = find_sources(args.inputs, args.sequence, args.fps)
    stream = Stream(args.model, server=args.server, intervals=args.intervals, **options)
    # A scheduler's SIGTERM clears away the drafts, as Ctrl-C does.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        faults = Batch(stream, outputs, args.neutral).run(sources, is_batch(args.inputs, sources))
    finally:
        signal.signal(signal.SIGTERM, before)
    if faults and len(sources) > 1:
        log.error("%d of the inputs failed or are incomplete.", len(faults))
    return 1 if faults else 0


def _neutral(text: str) -> int | Path:
    return int(text) if re.fullmatch(r"-?\d+", text) else Path(text)


def _shard(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d+)/(\d+)", text):
        index, count = map(int, match.groups())
        if count and index <= count:
            return index, count
    raise argparse.ArgumentTypeError(f"expected I/N with I at most N, such as 3/20, not {text!r}")
