"""Videos, through PyAV."""

import logging
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import Frame, IncompleteVideoError, check_size
from dpg_tf.faces.numbering import NumberedFrames
from dpg_tf.faces.picture import Orientation, VideoPicture
from dpg_tf.prefetch import is_single_threaded

log = logging.getLogger(__name__)

MAX_VIDEO_PIXELS = 40_000_000  # 8K is 35 million

_THREADED_PIXELS = 1280 * 720  # up to here one thread keeps ahead of the tracker, at less cost
_THREADS = 4  # enough for 4K; each holds frames of its own
_WHOLE_PIXELS = 960 * 540  # up to here, converting it all here costs less than a face's part later


def video_frames(path: Path, only: Collection[int] | None) -> Iterator[Frame]:
    last, read = math.inf if only is None else max(only, default=0), 0
    with open_video(path) as (container, stream), path.open("rb") as file:
        codec = stream.codec_context
        threaded = codec.width * codec.height > _THREADED_PIXELS and not is_single_threaded()
        codec.thread_type, codec.thread_count = "AUTO", _THREADS if threaded else 1
        aspect, colours = stream.sample_aspect_ratio, None
        frames = NumberedFrames(container, stream, file)
        for read, (number, timestamp, frame) in enumerate(frames, start=1):
            if read == 1:
                orientation = Orientation.of(frame)
            if only is None or number in only:
                picture = VideoPicture(frame, orientation, aspect)
                check_size(path, picture.shape[1], picture.shape[0], MAX_VIDEO_PIXELS)
                new_colours = colours != (colours := (frame.format.name, frame.colorspace))
                if new_colours or frame.width * frame.height <= _WHOLE_PIXELS:
                    _convert(path, picture)
                yield Frame(number, timestamp, picture)
            if number >= last:
                if frames.faults:
                    log.warning("%s: %s.", path, frames.faults[0])
                return
    if not read:
        raise InputError(f"{path}: holds no frame that can be decoded.")
    if frames.faults:
        raise IncompleteVideoError(f"{path}: {frames.faults[0]}; {read} frames could be read.")


def stated_frames(path: Path) -> int | None:
    """The number of frames by the file's own account, which may be a little off or missing."""
    with open_video(path) as (container, stream):
        seconds = (container.duration or 0) / av.time_base
        return stream.frames or round(seconds * (stream.average_rate or 0)) or None


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # An absolute path cannot be taken for a protocol, as "rtsp:1.mp4" would be.
        # "sortdts" has an AVI read by its index, so that damage shifts no later frame.
        container = av.open(str(path.absolute()), container_options={"fflags": "+sortdts"})
    except av.FFmpegError as error:
        cause = f"{path}: is not a readable video ({error.strerror})."
        if path.suffix.lower() in (".mp4", ".mov"):
            cause += " A recording that was cut off lacks the index that it needs."
        raise InputError(cause) from error
    with container:
        cover_art = av.stream.Disposition.attached_pic
        streams = [s for s in container.streams.video if not s.disposition & cover_art]
        if not streams or container.format.name == "tty":  # FFmpeg takes text for video
            holds = "only sound" if container.streams.audio else "no video"
            raise InputError(f"{path}: holds {holds}.")
        stream = streams[0]
        if (codec := stream.codec_context) is None:
            raise InputError(f"{path}: its video codec is not supported.")
        check_size(path, codec.width, codec.height, MAX_VIDEO_PIXELS)
        yield container, stream


def _convert(path: Path, picture: VideoPicture) -> None:
    try:
        np.asarray(picture)
    except av.FFmpegError as error:
        raise InputError(f"{path}: its colours cannot be converted to RGB.") from error
