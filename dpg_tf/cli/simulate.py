"""Render labelled face video in DISFA's layout, with a label table beside it.

examples:
  dpg simulate --rig ICT-FaceKit --out simulated
  dpg simulate --rig ICT-FaceKit --out shapes --landmarks-only --subjects 41 --frames 2400
"""

import argparse
from pathlib import Path

from dpg_tf.errors import InputError

_LIMITS = {"subjects": (1, 1000), "frames": (1, 1_000_000), "size": (64, 2048), "seed": (0, 2**32)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rig", type=Path, required=True, help="a clone of github.com/ICT-VGL/ICT-FaceKit")
    add("-o", "--out", type=Path, default="simulated", help="a new folder (default: %(default)s)")
    add("--subjects", type=int, default=27, help="how many people (default: %(default)s)")
    add("--frames", type=int, default=200, help="per person, 20 a second (default: %(default)s)")
    add("--size", type=int, default=256, help="width and height in pixels (default: %(default)s)")
    add("--seed", type=int, default=0, help="another seed gives other people")
    add("--landmarks-only", action="store_true", help="write a table of 49 points, and no video")


def run(args: argparse.Namespace) -> None:
    from dpg_tf.simulate.dataset import write_landmarks, write_videos
    from dpg_tf.simulate.rig import read_rig

    for option, (least, most) in _LIMITS.items():
        if not least <= getattr(args, option) <= most:
            raise InputError(f"--{option} must be {least} to {most}; got {getattr(args, option)}.")
    if args.size % 2:
        raise InputError(f"--size must be even, as H.264 requires; got {args.size}.")
    rig = read_rig(args.rig)
    if args.landmarks_only:
        write_landmarks(rig, args.out, args.subjects, args.frames, args.seed)
    else:
        write_videos(rig, args.out, args.subjects, args.frames, args.size, args.seed)
    print(args.out)
