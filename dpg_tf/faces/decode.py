"""Videos, photos and cameras as upright RGB frames with square pixels and true timestamps."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from itertools import count
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps, ImageSequence

from dpg_tf.errors import InputError

PHOTO_SUFFIXES = frozenset(
    ".avif .bmp .jfif .jp2 .jpeg .jpg .pgm .png .ppm .tif .tiff .webp".split()
)
VIDEO_SUFFIXES = frozenset(
    ".3gp .asf .avi .dv .flv .gif .m2ts .m4v .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts"
    " .vob .webm .wmv".split()
)
MAX_PHOTO_PIXELS = 150_000_000
MAX_VIDEO_PIXELS = 40_000_000  # 8K is 35 million

_DURATION_SLACK = 0.25  # seconds by which whole files may fall short of their stated duration


class Frame(NamedTuple):
    number: int
    """From 1."""
    timestamp: float
    """Seconds from the first frame."""
    image: np.ndarray


class IncompleteVideoError(InputError):
    """Raised after the last frame that could be read from a truncated or damaged video."""


def is_photo(path: str | Path) -> bool:
    return Path(path).suffix.lower() in PHOTO_SUFFIXES


def read_frames(path: str | Path) -> Iterator[Frame]:
    """Every frame of a video or photo, in order."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty.")
    return _photo_frames(path) if is_photo(path) else _video_frames(path)


def read_image(path: str | Path) -> np.ndarray:
    """A photo, or the first frame of a video."""
    return next(read_frames(path)).image


def count_frames(path: str | Path) -> int | None:
    """The number of frames by the file's own account, which may be a little off or missing."""
    if is_photo(path):
        return 1
    with _open_video(Path(path)) as (container, stream):
        seconds = (container.duration or 0) / av.time_base
        return stream.frames or round(seconds * (stream.average_rate or 0)) or None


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


def _check_size(path: Path, width: int, height: int, limit: int) -> None:
    if width * height > limit:
        raise InputError(
            f"{path}: {width}x{height} is over the limit of {limit // 10**6} megapixels;"
            " scale it down first."
        )


def _photo_frames(path: Path) -> Iterator[Frame]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns below our limit
            photo = Image.open(path)
        with photo:
            _check_size(path, *photo.size, MAX_PHOTO_PIXELS)
            # Further pictures in other formats are previews or depth maps, not an animation.
            animated = photo.format in ("PNG", "WEBP", "AVIF", "GIF")
            timestamp = 0.0
            for number, page in enumerate(ImageSequence.Iterator(photo) if animated else [photo]):
                yield Frame(number + 1, timestamp, _photo_pixels(page))
                timestamp += page.info.get("duration", 0) / 1000
    except Image.DecompressionBombError as error:
        limit = MAX_PHOTO_PIXELS // 10**6
        raise InputError(f"{path}: is over the limit of {limit} megapixels.") from error
    except (OSError, SyntaxError, EOFError) as error:
        raise InputError(f"{path}: is not a readable photo ({error}).") from error


def _photo_pixels(photo: Image.Image) -> np.ndarray:
    photo = ImageOps.exif_transpose(photo)
    if photo.mode.startswith("I"):  # 16-bit grey, which Pillow's conversion would clip to white
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    photo.info.pop("transparency", None)
    return np.asarray(photo.convert("RGB"))


@contextmanager
def _open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # An absolute path cannot be taken for a protocol, as "rtsp:1.mp4" would be.
        container = av.open(str(path.absolute()), metadata_errors="replace")
    except av.FFmpegError as error:
        raise InputError(f"{path}: is not a readable video ({error.strerror}).") from error
    with container:
        cover_art = av.stream.Disposition.attached_pic
        streams = [s for s in container.streams.video if not s.disposition & cover_art]
        if not streams:
            holds = "only sound" if container.streams.audio else "no video"
            raise InputError(f"{path}: holds {holds}.")
        stream = streams[0]
        if stream.codec_context is None:
            raise InputError(f"{path}: its video codec is not supported.")
        _check_size(path, stream.width, stream.height, MAX_VIDEO_PIXELS)
        yield container, stream


def _video_frames(path: Path) -> Iterator[Frame]:
    faults: list[str] = []
    number, timestamp = 0, 0.0
    with _open_video(path) as (container, stream):
        reformatter, aspect = VideoReformatter(), stream.sample_aspect_ratio or Fraction(1)
        for number, frame in enumerate(_decode(container, stream, faults), start=1):
            if number == 1:
                start = frame.time or 0.0
            timestamp = (frame.time or 0.0) - start
            yield Frame(number, timestamp, _video_pixels(frame, reformatter, aspect))
    if number == 0:
        raise InputError(f"{path}: holds no frame that can be decoded.")
    if faults:
        raise IncompleteVideoError(f"{path}: {faults[0]}; {number} frames could be read.")


def _decode(
    container: InputContainer, stream: av.VideoStream, faults: list[str]
) -> Iterator[av.VideoFrame]:
    stream.thread_type = "AUTO"
    yield from container.decode(stream)


def _video_pixels(
    frame: av.VideoFrame, reformatter: VideoReformatter, aspect: Fraction
) -> np.ndarray:
    width, height = round(frame.width * max(aspect, 1)), round(frame.height / min(aspect, 1))
    image = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))
