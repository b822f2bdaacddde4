"""The pictures that a label table points at: a video, a photo or a folder of numbered frames."""

import logging
import os
import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.data.coded_person import FACE_COLUMNS, check_faces
from dpg_tf.errors import InputError
from dpg_tf.faces.decode import count_frames, is_photo, lazy_frames, read_image
from dpg_tf.faces.frame import ASSUMED_FPS, Frame, IncompleteVideoError

log = logging.getLogger(__name__)

# Decoders disagree about a video's last frame, so labels may run this far past the end.
_SPARE_FRAMES = 1
_SHOWN_FAULTS = 50


def numbered_images(folder: Path) -> dict[int, str]:
    """The names of a folder's images by the last number in them, whatever its zero padding."""
    images: dict[int, str] = {}
    for name in sorted(os.listdir(folder)):  # noqa: PTH208 (a Path per frame is slow)
        number = re.search(r"(\d+)\D*\.\w+$", name)
        if number and is_photo(name) and not name.startswith("."):
            if twin := images.get(int(number[1])):
                raise InputError(
                    f"{folder}: {twin} and {name} have the same frame number; "
                    "a frame folder must hold one image a frame, of one video."
                )
            images[int(number[1])] = name
    return images


def frame_files(folder: Path) -> dict[int, str]:
    """Images by the table's `frame`, which counts from 1 even where the files count from 0."""
    images = numbered_images(folder)
    if not images:
        raise InputError(f"{folder}: holds no numbered images, such as 0001.jpg.")
    shift = 0 in images
    return {number + shift: name for number, name in images.items()}


def coded_frames(video: Path, frames: np.ndarray | range) -> Iterator[Frame]:
    """Those of the ascending `frames` that the footage has."""
    wanted = frames if isinstance(frames, range) else set(frames.tolist())
    if video.is_dir():
        for number, name in sorted(frame_files(video).items()):
            if number in wanted:
                yield Frame(number, (number - 1) / ASSUMED_FPS, read_image(video / name))
        return
    last = 0
    for frame in lazy_frames(video, only=wanted):
        if frame.number in wanted:
            last = frame.number
            yield frame
    if len(beyond := frames[bisect_right(frames, last) :]) > _SPARE_FRAMES:
        raise InputError(f"{video}: ends before frame {beyond[0]}, which is coded.")


def all_frames(video: Path, last_coded: int) -> Iterator[Frame]:
    """To the end, on which the ids of `dpg predict` depend. Damage is no error here."""
    if video.is_dir():
        yield from coded_frames(video, range(1, sys.maxsize))
        return
    last = 0
    try:
        for frame in lazy_frames(video):
            last = frame.number
            yield frame
    except IncompleteVideoError as error:
        log.warning("%s", error)
    if last_coded > last + _SPARE_FRAMES:
        raise InputError(f"{video}: ends before frame {last + 1}, but {last_coded} is coded.")


def stamp(video: Path, frames: np.ndarray | None = None) -> list[object]:
    """What changes whenever the pictures do, or those of `frames`. ctime catches a reset mtime."""
    paths = {0: video}
    if video.is_dir():
        files = frame_files(video)
        numbers = files if frames is None else filter(files.__contains__, frames.tolist())
        paths = {number: video / files[number] for number in numbers}
    stats = {number: path.stat() for number, path in paths.items()}
    return [str(video), [(n, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in stats.items()]]


def footage_faults(table: pd.DataFrame) -> list[str]:
    """What would stop the faces of a clean table from being cropped. It takes moments a video."""
    faults = []
    keys = table.filter(["subject", "video", "frame", *FACE_COLUMNS])
    for video, rows in keys.groupby("video", sort=False):
        try:
            _check(str(video), rows)
        except (InputError, OSError) as error:
            faults.append(str(error))
    if (more := len(faults) - _SHOWN_FAULTS) > 0:
        faults[_SHOWN_FAULTS:] = [f"and {more:,} more videos have problems"]
    return faults


def _check(name: str, rows: pd.DataFrame) -> None:
    video, last = Path(name), rows["frame"].max()
    if not name:
        raise InputError("has no 'video' column that names the videos or frame folders")
    if not (video.is_absolute() and video.exists()):
        raise InputError(
            f"column video: {name!r} of subject {rows['subject'].iloc[0]!r} is no file or folder; "
            "paths start at the table's folder"
        )
    check_faces(video, rows)
    if video.is_dir():
        files = frame_files(video)
        length = max(files)
        if not rows["frame"].isin(files).any():
            raise InputError(f"{video}: has no coded frame; its frames are {min(files)}-{length}.")
    else:
        length = count_frames(video) or last
        if last > length + _SPARE_FRAMES:  # a file's own account can be wrong
            length = max(frame.number for frame in lazy_frames(video))
    if last > length + _SPARE_FRAMES:
        raise InputError(f"{video}: ends at frame {length}, but frame {last} is coded.")
