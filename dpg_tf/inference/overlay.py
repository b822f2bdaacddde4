"""The source with each face's box and id, and beside it the frame, the time and the values."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from dpg_tf.faces.frame import Frame
from dpg_tf.faces.picture import Box, planes, to_yuv
from dpg_tf.inference.canvas import COLOUR_TAGS, Canvas, even
from dpg_tf.inference.observer import ObservedFace
from dpg_tf.inference.panel import BACKGROUND, Panel, face_colour, label
from dpg_tf.inference.pipeline import MeasuredChunk
from dpg_tf.prefetch import is_single_threaded

MAX_VIDEO_SIDE = 1920
"""Larger video is scaled down. With the panel, 4K would be wider than many players can decode."""

# "zerolatency" holds no frames back, so it needs little memory.
_X264 = {"preset": "ultrafast", "tune": "zerolatency", "crf": "25"}
_TICK = Fraction(1, 90_000)


class Overlay:
    """Draws one recording's frames in turn, on `pixels`: a yuv420p frame, or a photo's RGB."""

    def __init__(self, first: Frame, faces: int, aus: Sequence[str], is_video: bool) -> None:
        height, width = first.picture.shape[:2]
        scale = min(MAX_VIDEO_SIDE / max(width, height), 1) if is_video else 1
        self._area = Box(0, 0, *(max(even(side * scale + 1), 2) for side in (width, height)))
        self._panel = panel = Panel(aus, *self._area[2:], faces, is_video)
        self.pixels: np.ndarray | av.VideoFrame
        if is_video:
            self.pixels, source = av.VideoFrame(panel.right, panel.bottom), to_yuv(first.picture)
            for tag in COLOUR_TAGS:
                setattr(self.pixels, tag, getattr(source, tag))
        else:
            self.pixels = np.empty((panel.bottom, panel.right, 3), np.uint8)
        self._canvas, self._is_video = Canvas(self.pixels), is_video
        self._canvas.fill(Box(0, 0, panel.right, panel.bottom), BACKGROUND)
        self._corners: dict[int, int] = {}

    def draw(self, frame: Frame, faces: Sequence[ObservedFace], intensities: np.ndarray) -> None:
        scale = self._show(frame)
        boxes = {seen.face.face_id: self._outline(seen.face.box, scale) for seen in faces}
        for face_id, box in boxes.items():
            self._draw_box(face_id, box)
        self._corners = {i: self._draw_id(i, box, list(boxes.values())) for i, box in boxes.items()}
        values = {
            seen.face.face_id: [*own, seen.quality.confidence]
            for seen, own in zip(faces, intensities.tolist(), strict=True)
        }
        self._panel.draw(self._canvas, frame.number, frame.timestamp, values)

    def _show(self, frame: Frame) -> float:
        """Copy the picture in, and return its scale. A stream's size may change midway."""
        source = planes(to_yuv(frame.picture)) if self._is_video else [frame.image]
        (height, width), area = source[0].shape[:2], self._area
        scale = min(area.right / width, area.bottom / height) if self._is_video else 1
        if scale != 1:
            size = [max(even(side * scale + 1) // 2, 1) for side in (width, height)]
            source = [
                cv2.resize(plane, np.multiply(size, times).tolist(), interpolation=cv2.INTER_AREA)
                for plane, times in zip(source, (2, 1, 1), strict=True)
            ]
        if source[0].shape[:2] != (area.bottom, area.right):
            self._canvas.fill(area, BACKGROUND)
        for plane, picture in zip(self._canvas.planes, source, strict=True):
            plane[: picture.shape[0], : picture.shape[1]] = picture
        return scale

    def _outline(self, box: Sequence[float], scale: float) -> Box:
        """Around the face and within the picture."""
        left, top, width, height = (side * scale for side in box)
        reach = self._thickness
        sides = left - reach, top - reach, left + width + reach + 1, top + height + reach + 1
        return Box(*map(even, np.clip(sides, 0, self._area[2:] * 2)))

    @property
    def _thickness(self) -> int:
        return max(even(self._panel.line / 7), 2)

    def _draw_box(self, face_id: int, box: Box) -> None:
        wide = self._thickness
        for edge in (
            box._replace(right=min(box.left + wide, box.right)),
            box._replace(left=max(box.right - wide, box.left)),
            box._replace(bottom=min(box.top + wide, box.bottom)),
            box._replace(top=max(box.bottom - wide, box.top)),
        ):
            self._canvas.fill(edge, face_colour(face_id))

    def _draw_id(self, face_id: int, box: Box, boxes: Sequence[Box]) -> int:
        """Outside its box and clear of all others, at the same corner for as long as it can be."""
        height = self._panel.line
        width = even(height * (0.6 + 0.45 * len(str(face_id))))
        lefts, tops = (box.left, box.right - width), (box.top - height, box.bottom)
        corners = [(left, top) for top in tops for left in lefts]
        corners += [(box.left - width, box.top), (box.right, box.top)]
        tags = [Box(left, top, left + width, top + height) for left, top in corners]
        for corner in (self._corners.get(face_id, 0), *range(len(tags))):
            tag = tags[corner]
            if self._area.holds(tag) and not any(_overlap(tag, other) for other in boxes):
                look = (width, height), height, str(face_id), BACKGROUND, face_colour(face_id), True
                self._canvas.paste(tag.left, tag.top, label, *look)
                return corner
        return 0  # the box's colour still tells its column


def _overlap(first: Box, second: Box) -> bool:
    across = first.left < second.right and second.left < first.right
    return across and first.top < second.bottom and second.top < first.bottom


def with_overlay(
    chunks: Generator[MeasuredChunk], path: Path, aus: Sequence[str]
) -> Generator[MeasuredChunk]:
    """The same chunks, which on their way are drawn into an MP4, or as the picture of a PNG."""
    with closing(chunks), ExitStack() as stack:
        is_video, overlay = path.suffix != ".png", None
        video = is_video and _VideoWriter(stack.enter_context(av.open(str(path.absolute()), "w")))
        for chunk in chunks:
            for frame, faces, intensities in _frames(chunk):
                overlay = overlay or Overlay(frame, len(faces), aus, is_video)
                overlay.draw(frame, faces, intensities)
                if isinstance(overlay.pixels, np.ndarray):
                    Image.fromarray(overlay.pixels).save(path, compress_level=1)
                elif video:
                    video.add(overlay.pixels, frame.timestamp)
            yield chunk
        if video:
            video.flush()


def _frames(chunk: MeasuredChunk) -> Iterator[tuple[Frame, list[ObservedFace], np.ndarray]]:
    start = 0
    for frame, faces in chunk.frames:
        yield frame, faces, chunk.intensities[start : start + len(faces)]
        start += len(faces)


class _VideoWriter:
    def __init__(self, container: av.container.OutputContainer) -> None:
        self._container = container
        self._stream = container.add_stream("libx264", options=_X264)
        self._stream.time_base = self._stream.codec_context.time_base = _TICK
        self._stream.codec_context.thread_count = 1 if is_single_threaded() else 2
        self._pts, self._step = -1, round(1 / (25 * _TICK))

    def add(self, frame: av.VideoFrame, timestamp: float) -> None:
        codec, pts = self._stream.codec_context, max(round(timestamp / _TICK), self._pts + 1)
        if self._pts < 0:
            codec.width, codec.height = frame.width, frame.height
            for tag in COLOUR_TAGS:
                setattr(codec, tag, getattr(frame, tag))
        else:
            self._step = pts - self._pts
        frame.pts, frame.time_base, self._pts = pts, _TICK, pts
        self._mux(frame)

    def flush(self) -> None:
        self._mux(None)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._step  # it counts only for the last frame
            self._container.mux(packet)
