"""The source with each face's box, id and AU bars drawn on it, at the source's timing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter
from PIL import Image

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.faces.track import Face
from dpg_tf.files import atomic_file
from dpg_tf.inference.stream import Measurement

_COLOURS = [(86, 180, 233), (230, 159, 0), (0, 200, 145), (240, 228, 66), (224, 141, 187)]
_WHITE = (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_LINE_PIXELS = (11, 40)
_PANEL_LINES = 7  # the panel's width, of which the name takes _NAME_LINES
_NAME_LINES = 3
_X264 = {"preset": "superfast", "tune": "zerolatency"}  # holds no frames back, so little memory
_TICK = Fraction(1, 90_000)


def draw(measurement: Measurement, aus: Sequence[str]) -> np.ndarray:
    image = measurement.frame.image.copy()
    for face, intensities in zip(measurement.faces, measurement.intensities, strict=True):
        _draw_face(image, face, dict(zip(aus, intensities, strict=True)))
    return image


def _draw_face(image: np.ndarray, face: Face, intensities: dict[str, float]) -> None:
    left, top, width, height = map(round, face.box)
    colour = _COLOURS[face.face_id % len(_COLOURS)]
    lines = len(intensities) + 1
    line = int(np.clip(height / 12, *_LINE_PIXELS))
    cv2.rectangle(image, (left, top), (left + width, top + height), colour, line // 10)

    panel_width, panel_height, gap = _PANEL_LINES * line, lines * line + line // 3, line // 3
    fits_right = left + width + gap + panel_width <= image.shape[1]
    x = max(left + width + gap if fits_right else left - gap - panel_width, 0)
    y = max(min(top, image.shape[0] - panel_height), 0)
    panel = image[y : y + panel_height, x : x + panel_width]
    panel //= 4
    _write(panel, f"face {face.face_id}", 0, line, colour)
    start, length = _NAME_LINES * line, (_PANEL_LINES - _NAME_LINES) * line - gap
    for row, (au, intensity) in enumerate(intensities.items(), start=1):
        _write(panel, au, row, line, _WHITE)
        bar = panel[row * line + gap : (row + 1) * line, start : start + length]
        bar += 40
        bar[:, : round(length * intensity / MAX_LEVEL)] = colour


def _write(panel: np.ndarray, text: str, row: int, line: int, colour: tuple[int, ...]) -> None:
    cv2.putText(panel, text, (2, (row + 1) * line), _FONT, line / 32, colour, 1, cv2.LINE_AA)


@contextmanager
def open_overlay(path: Path, aus: Sequence[str]) -> Iterator[Callable[[Measurement], None]]:
    """Yields a function that adds a frame to an MP4, or sets the picture of a PNG."""
    with atomic_file(path) as draft:
        if path.suffix == ".png":
            yield lambda measurement: Image.fromarray(draw(measurement, aus)).save(draft)
            return
        with av.open(str(draft.absolute()), "w") as container:
            video = _Video(container)
            yield lambda measurement: video.add(draw(measurement, aus), measurement.frame.timestamp)
            video.flush()


class _Video:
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
