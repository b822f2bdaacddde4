"""Videos, through PyAV."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import Frame, IncompleteVideoError, check_size

MAX_VIDEO_PIXELS = 40_000_000  # 8K is 35 million

_DURATION_SLACK = 0.2  # seconds by which whole files may fall short of their stated duration
_FALLBACK_RATE = Fraction(25)
_THREADED_PIXELS = 1920 * 1088  # up to here one thread keeps ahead of the tracker, at less cost


def video_frames(path: Path, only: Container[int] | None) -> Iterator[Frame]:
    faults: list[str] = []
    number = 0
    with _open_video(path) as (container, stream):
        reformatter, aspect = VideoReformatter(), stream.sample_aspect_ratio
        frames = _timed(_decode(container, stream, faults), stream)
        for number, (timestamp, frame) in enumerate(frames, start=1):
            if number == 1:
                matrix = frame.side_data.get("DISPLAYMATRIX")
                turn = np.frombuffer(bytes(matrix), np.int32) if matrix else None
            if only is not None and faults:
                break
            if only is not None and number not in only:
                continue
            width, height = _square_pixels(frame.width, frame.height, aspect)
            check_size(path, width, height, MAX_VIDEO_PIXELS)
            try:
                image = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
            except av.FFmpegError as error:
                raise InputError(f"{path}: its colours cannot be converted to RGB.") from error
            yield Frame(number, timestamp, image if turn is None else _upright(image, turn))
        if container.format.name == "gif" and _lacks_gif_trailer(path):
            faults.append("the GIF is cut short")
    if number == 0:
        raise InputError(f"{path}: holds no frame that can be decoded.")
    if faults:
        raise IncompleteVideoError(f"{path}: {faults[-1]}; {number} frames could be read.")


def stated_frames(path: Path) -> int | None:
    """The number of frames by the file's own account, which may be a little off or missing."""
    with _open_video(path) as (container, stream):
        seconds = (container.duration or 0) / av.time_base
        return stream.frames or round(seconds * (stream.average_rate or 0)) or None


@contextmanager
def _open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # An absolute path cannot be taken for a protocol, as "rtsp:1.mp4" would be.
        container = av.open(str(path.absolute()), metadata_errors="replace")
    except av.FFmpegError as error:
        cause = f"{path}: is not a readable video ({error.strerror})."
        if path.suffix.lower() in (".mp4", ".mov"):
            cause += " A recording that was cut off lacks the index that it needs."
        raise InputError(cause) from error
    with container:
        cover_art = av.stream.Disposition.attached_pic
        streams = [s for s in container.streams.video if not s.disposition & cover_art]
        if not streams or container.format.name == "tty":  # FFmpeg would film a text file
            holds = "only sound" if container.streams.audio else "no video"
            raise InputError(f"{path}: holds {holds}.")
        stream = streams[0]
        if stream.codec_context is None:
            raise InputError(f"{path}: its video codec is not supported.")
        check_size(path, stream.width, stream.height, MAX_VIDEO_PIXELS)
        yield container, stream


def _decode(
    container: InputContainer, stream: av.VideoStream, faults: list[str]
) -> Iterator[av.VideoFrame]:
    """The frames that can be decoded. What goes wrong on the way is added to `faults`."""
    if stream.width * stream.height > _THREADED_PIXELS:
        stream.thread_type = "AUTO"
    end = 0.0
    try:
        for packet in container.demux():  # of all streams, since the sound may outlast the video
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is stream and packet.size:
                if packet.is_corrupt:
                    faults.append(f"the video is damaged or cut short near {end:.1f} s")
                yield from _decode_packet(stream, packet, faults)
    except av.FFmpegError as error:
        faults.append(f"the video is unreadable after {end:.1f} s ({error.strerror})")
    yield from _decode_packet(stream, None, faults)
    stated = _stated_seconds(container, stream)
    if stated - end > max(_DURATION_SLACK, 2 / float(stream.average_rate or _FALLBACK_RATE)):
        faults.append(f"the video is cut short at {end:.1f} s of {stated:.1f} s")


def _decode_packet(
    stream: av.VideoStream, packet: av.Packet | None, faults: list[str]
) -> list[av.VideoFrame]:
    try:
        return stream.decode(packet)
    except av.FFmpegError as error:
        faults.append(f"part of the video cannot be decoded ({error.strerror})")
        return []


def _stated_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """The length that the header promises, or 0 for formats where FFmpeg only estimates one."""
    family = container.format.name.split(",")[0]
    if family == "avi":  # FFmpeg scales an AVI's duration down to what is left of the file
        return float(stream.frames * (stream.time_base or 0))
    if family not in ("mov", "matroska", "flv"):
        return 0
    return ((container.duration or 0) + min(container.start_time or 0, 0)) / av.time_base


def _lacks_gif_trailer(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1024, 0))
        return not file.read().rstrip(b"\0\r\n ").endswith(b";")


def _timed(
    frames: Iterator[av.VideoFrame], stream: av.VideoStream
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Seconds from the first frame. Where stamps are missing or start over, time runs on."""
    by_decoding_time = stream.container.format.name == "avi"  # it stores no presentation times
    tick = stream.time_base or Fraction(0)
    step = 1 / (stream.guessed_rate or _FALLBACK_RATE)
    now, shift = -step, None
    for frame in frames:
        stamp = frame.dts if by_decoding_time else frame.pts
        if stamp is None:
            now += step
        elif shift is None or stamp * tick + shift < now - step:
            now += step
            shift = now - stamp * tick
        else:
            now = max(now, stamp * tick + shift)
        yield float(now), frame


def _square_pixels(width: int, height: int, aspect: Fraction | None) -> tuple[int, int]:
    """The size that undoes non-square pixels and loses no detail."""
    if not aspect:
        return width, height
    return (round(width * aspect), height) if aspect > 1 else (width, round(height / aspect))


def _upright(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Turns and mirrors a frame as its 3 x 3 display matrix says."""
    across, down = matrix[0], matrix[4]
    if abs(matrix[1]) > abs(matrix[0]):
        image, across, down = cv2.transpose(image), matrix[3], matrix[1]
    if across < 0:
        image = cv2.flip(image, 1)
    return cv2.flip(image, 0) if down < 0 else image
