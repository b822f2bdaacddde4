"""Show or remove the face crops that training and evaluation have left on this machine.

Crops stay only in a cache that you name with $DPG_CACHE, or after an interrupted job.

examples:
  dpg cache
  dpg cache --clear
  dpg cache /scratch/crops --clear
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        metavar="DIR",
        help="a cache (default: both the usual one and $DPG_CACHE)",
    )
    parser.add_argument(
        "--clear", action="store_true", help="remove all crops but those of running jobs"
    )


def run(args: argparse.Namespace) -> None:
    from pathlib import Path

    from tqdm import tqdm

    from dpg_tf.data.crop_cache import IN_USE, cache_contents, clear_cache
    from dpg_tf.errors import InputError

    if args.folder and not Path(args.folder).expanduser().is_dir():
        raise InputError(f"{args.folder}: no such folder.")
    contents = cache_contents(args.folder)
    if args.clear:
        clear_cache(args.folder)
        before, contents = contents, cache_contents(args.folder)
        freed = sum(part.bytes for part in before if part.kind != IN_USE)
        print(f"Removed {tqdm.format_sizeof(freed, 'B')}." if freed else "Nothing was removed.")
    for folder, kind, videos, size in contents:
        print(f"{folder}: {tqdm.format_sizeof(size, 'B')} from {videos:,} video(s), {kind}")
    if not contents:
        print("No face crops are cached.")
