"""Videos, photos and cameras as upright RGB frames with square pixels and true timestamps."""

from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path
from time import monotonic

import cv2
import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import Frame, IncompleteVideoError
from dpg_tf.faces.photo import photo_frames
from dpg_tf.faces.video import stated_frames, video_frames

_PHOTO_KINDS = "avif bmp heic heif hif jfif jp2 jpeg jpg pgm png ppm tif tiff webp"
_VIDEO_KINDS = "3gp asf avi dv flv gif m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv"
PHOTO_SUFFIXES = frozenset(f".{kind}" for kind in _PHOTO_KINDS.split())
VIDEO_SUFFIXES = frozenset(f".{kind}" for kind in _VIDEO_KINDS.split())


def is_photo(path: str | Path) -> bool:
    return Path(path).suffix.lower() in PHOTO_SUFFIXES


def read_frames(path: str | Path, only: Collection[int] | None = None) -> Iterator[Frame]:
    """Every frame of a video or photo, in order.

    With `only`, just a video's frames of those numbers. Reading then ends at the last of them,
    and damage before it is only logged.
    """
    return (frame._replace(picture=frame.image) for frame in lazy_frames(path, only))


def lazy_frames(path: str | Path, only: Collection[int] | None = None) -> Iterator[Frame]:
    """As `read_frames`, but a frame's pixels are converted only where they are sampled."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty.")
    return photo_frames(path) if is_photo(path) else video_frames(path, only)


def read_image(path: str | Path) -> np.ndarray:
    """A photo, or the first frame of a video."""
    return next(read_frames(path)).image


def count_frames(path: str | Path) -> int | None:
    """The number of frames that a video states, which may be off or missing; 1 for a photo."""
    return 1 if is_photo(path) else stated_frames(Path(path))


def read_camera(index: int) -> Iterator[Frame]:
    """Live frames, stamped with the time at which they arrive."""
    camera = cv2.VideoCapture(index)
    try:
        arrived, image = camera.read()
        if not arrived:
            raise InputError(f"camera {index}: gives no picture; is it connected and allowed?")
        start, timestamp = monotonic(), 0.0
        for number in count(1):
            yield Frame(number, timestamp, cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
            arrived, image = camera.read()
            timestamp = monotonic() - start
            if not arrived:
                raise IncompleteVideoError(f"camera {index}: stopped after frame {number}.")
    finally:
        camera.release()
