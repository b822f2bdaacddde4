"""The source with each face's box, id and AU bars drawn on it, at the source's timing."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter
from PIL import Image

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.track import Face
from dpg_tf.inference.pipeline import MeasuredChunk

_COLOURS = [(86, 180, 233), (230, 159, 0), (0, 200, 145), (240, 228, 66), (224, 141, 187)]
_WHITE, _GREY = (255, 255, 255), (150, 150, 150)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_LINE_PIXELS = (11, 40)
_PANEL_LINES = 7  # the panel's width, of which the name takes _NAME_LINES
_NAME_LINES = 3
_X264 = {"preset": "superfast", "tune": "zerolatency"}  # holds no frames back, so little memory
_TICK = Fraction(1, 90_000)


def draw(chunk: MeasuredChunk, aus: Sequence[str]) -> Iterator[Frame]:
    intensities = iter(chunk.intensities)
    for frame, faces in chunk.frames:
        image = frame.image.copy()
        for seen in faces:
            _draw_face(image, seen.face, dict(zip(aus, next(intensities), strict=True)))
        yield frame._replace(picture=image)


def _draw_face(image: np.ndarray, face: Face, intensities: dict[str, float]) -> None:
    left, top, width, height = map(round, face.box)
    colour = _COLOURS[face.face_id % len(_COLOURS)]
    smallest, largest = _LINE_PIXELS
    columns = math.ceil(len(intensities) / max(image.shape[0] // smallest - 2, 1))
    rows = math.ceil(len(intensities) / columns)
    line = int(np.clip(min(height / 14, image.shape[0] / (rows + 2)), smallest, largest))
    cv2.rectangle(image, (left, top), (left + width, top + height), colour, line // 10)

    column_width, gap = _PANEL_LINES * line, line // 3
    panel_width, panel_height = columns * column_width, (rows + 1) * line + gap
    x = left + width + gap
    if x + panel_width > image.shape[1]:  # then on the side with more room
        more_on_left = left > image.shape[1] - x
        x = max(left - gap - panel_width if more_on_left else image.shape[1] - panel_width, 0)
    y = max(min(top, image.shape[0] - panel_height), 0)
    panel = image[y : y + panel_height, x : x + panel_width]
    panel //= 4
    _write(panel, f"face {face.face_id}", (2, line), line, colour)
    length = (_PANEL_LINES - _NAME_LINES) * line - gap
    for index, (au, intensity) in enumerate(intensities.items()):
        start, baseline = index // rows * column_width, (index % rows + 2) * line
        _write(panel, au, (start + 2, baseline), line, _GREY if np.isnan(intensity) else _WHITE)
        start += _NAME_LINES * line
        if np.isnan(intensity):  # an empty bar would read as 0
            _write(panel, "hidden", (start, baseline), line, _GREY)
        else:
            bar = panel[baseline - line + gap : baseline, start : start + length]
            bar += 40
            bar[:, : round(length * intensity / MAX_LEVEL)] = colour


def _write(
    panel: np.ndarray, text: str, place: tuple[int, int], line: int, colour: tuple[int, ...]
) -> None:
    cv2.putText(panel, text, place, _FONT, line / 32, colour, 1, cv2.LINE_AA)


def with_overlay(
    chunks: Generator[MeasuredChunk, None, None], path: Path, aus: Sequence[str]
) -> Generator[MeasuredChunk, None, None]:
    """The same chunks, which on their way are drawn into an MP4, or as the picture of a PNG."""
    with closing(chunks), ExitStack() as stack:
        is_video = path.suffix != ".png"
        video = is_video and _VideoWriter(stack.enter_context(av.open(str(path.absolute()), "w")))
        for chunk in chunks:
            for frame in draw(chunk, aus):
                image, timestamp = frame.image, frame.timestamp
                video.add(image, timestamp) if video else Image.fromarray(image).save(path)
            yield chunk
        if video:
            video.flush()


class _VideoWriter:
    def __init__(self, container: av.container.OutputContainer) -> None:
        self._container = container
        self._stream = container.add_stream("libx264", options=_X264)
        self._stream.time_base = self._stream.codec_context.time_base = _TICK
        self._stream.codec_context.colorspace = 1  # BT.709, which players assume for HD
        self._reformatter = VideoReformatter()
        self._pts, self._step = -1, round(1 / (25 * _TICK))

    def add(self, image: np.ndarray, timestamp: float) -> None:
        stream, pts = self._stream, max(round(timestamp / _TICK), self._pts + 1)
        if self._pts < 0:
            stream.height, stream.width = (side + side % 2 for side in image.shape[:2])
        else:
            self._step = pts - self._pts
        frame = av.VideoFrame.from_ndarray(image, "rgb24")
        frame = self._reformatter.reformat(
            frame, stream.width, stream.height, "yuv420p", dst_colorspace=Colorspace.ITU709
        )
        frame.pts, frame.time_base, self._pts = pts, _TICK, pts
        self._mux(frame)

    def flush(self) -> None:
        self._mux(None)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._step  # it counts only for the last frame
            self._container.mux(packet)
