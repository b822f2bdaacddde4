"""A video frame's pixels, which are converted to RGB only where they are looked at."""

import math
from functools import lru_cache
from threading import get_ident
from typing import NamedTuple

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

_BLOCK = 16  # parts start at multiples of this, to keep the phase of chroma and dither
_MARGIN = 8  # chroma is interpolated from this far away
_PART_COST = 200 * 200  # cutting a part out costs about as much as converting this many pixels
_KEPT = 64
_STRIP_PIXELS = 10**6  # FFmpeg's aligned buffers leave holes in glibc's heap, so keep them small


class Box(NamedTuple):
    """Whole pixels; `right` and `bottom` lie just outside."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def holds(self, other: Box) -> bool:
        across = self.left <= other.left and other.right <= self.right
        return across and self.top <= other.top and other.bottom <= self.bottom

    def of(self, image: np.ndarray, left: int = 0, top: int = 0) -> np.ndarray:
        """This box of an image whose corner lies at (left, top)."""
        return image[self.top - top : self.bottom - top, self.left - left : self.right - left]


class Orientation(NamedTuple):
    """What makes a stored frame upright, in this order."""

    transpose: bool = False
    mirror: bool = False
    flip: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Orientation:
        if not (stated := frame.side_data.get("DISPLAYMATRIX")):
            return cls()
        matrix = np.frombuffer(bytes(stated), np.int32).tolist()
        if abs(matrix[1]) > abs(matrix[0]):
            return cls(True, matrix[3] < 0, matrix[1] < 0)
        return cls(False, matrix[0] < 0, matrix[4] < 0)

    def apply(self, image: np.ndarray) -> np.ndarray:
        image = cv2.transpose(image) if self.transpose else image
        image = cv2.flip(image, 1) if self.mirror else image
        return cv2.flip(image, 0) if self.flip else image

    def stored_box(self, box: Box, width: int, height: int) -> Box:
        """Where a box of the upright picture, which is width x height, is stored."""
        left, right = (width - box.right, width - box.left) if self.mirror else box[::2]
        top, bottom = (height - box.bottom, height - box.top) if self.flip else box[1::2]
        return Box(top, left, bottom, right) if self.transpose else Box(left, top, right, bottom)


class VideoPicture:
    """Stands for the upright RGB array of a decoded frame, which `np.asarray` gives.

    `part` gives the very same pixels, at the cost of their number. Use it from one thread at a
    time.
    """

    def __init__(
        self, frame: av.VideoFrame, orientation: Orientation, aspect: av.AVRational | None = None
    ) -> None:
        self._frame, self._orientation = frame, orientation
        self._size = width, height = _square_pixels(frame.width, frame.height, aspect)
        self.shape = (width, height, 3) if orientation.transpose else (height, width, 3)
        self._whole: np.ndarray | None = None
        self._parts: list[tuple[Box, np.ndarray]] = []
        """As stored."""
        # In other frames, a pixel's colour depends on where the conversion starts.
        across = max(_BLOCK // frame.format.chroma_width(_BLOCK), 2)
        down = max(_BLOCK // frame.format.chroma_height(_BLOCK), 2)
        divisible = frame.format.is_planar and not (frame.width % across or frame.height % down)
        as_stored = self._size == (frame.width, frame.height) and not frame.interlaced_frame
        self._in_parts, self._budget = divisible and as_stored, width * height

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        if self._whole is None:
            self._parts = []
            if self._in_parts and math.prod(self._size) > _STRIP_PIXELS:
                pixels = _rgb_part(self._frame, Box(0, 0, *self._size))
            else:
                pixels = _rgb(self._frame, *self._size)
            self._whole = self._orientation.apply(pixels)
        return np.array(self._whole, dtype, copy=copy)

    def part(self, box: Box) -> np.ndarray:
        """The pixels of a box that lies within the picture. They must not be changed."""
        if self._whole is not None:
            return box.of(self._whole)
        stored = self._orientation.stored_box(box, self.shape[1], self.shape[0])
        for held, pixels in self._parts:
            if held.holds(stored):
                return self._orientation.apply(stored.of(pixels, held.left, held.top))
        held = _padded(stored, _MARGIN, *self._size)
        self._budget -= held.width * held.height + _PART_COST
        if self._budget < 0 or not self._in_parts:
            return box.of(np.asarray(self))
        self._parts.append((held, _rgb_part(self._frame, held)))
        return self.part(box)

    def to_yuv(self) -> av.VideoFrame:
        """An upright 8-bit 4:2:0 copy with even sides, in the source's colour matrix and range."""
        source, (width, height) = self._frame, (side + side % 2 for side in self._size)
        if source.format.is_rgb or source.format.has_palette or len(source.format.components) < 3:
            return to_yuv(np.asarray(self))
        if source.format.name not in ("yuv420p", "yuvj420p") or not self._is_sized(width, height):
            full = source.color_range
            source = source.reformat(width, height, "yuv420p", dst_color_range=full, threads=1)
        copy = av.VideoFrame(*((height, width) if self._orientation.transpose else (width, height)))
        for plane, stored in zip(planes(copy), planes(source), strict=True):
            plane[:] = self._orientation.apply(stored)
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(copy, tag, getattr(self._frame, tag))
        return copy

    def _is_sized(self, width: int, height: int) -> bool:
        return (self._frame.width, self._frame.height) == (width, height)


type Picture = np.ndarray | VideoPicture
"""Upright RGB uint8 pixels. Read them with `Region.sample`, and their size from `shape`."""


def part(picture: Picture, box: Box) -> np.ndarray:
    return box.of(picture) if isinstance(picture, np.ndarray) else picture.part(box)


def to_yuv(picture: Picture) -> av.VideoFrame:
    """A new yuv420p frame to draw on and encode. Its tags say what its colours mean."""
    if isinstance(picture, VideoPicture):
        return picture.to_yuv()
    height, width = (side + side % 2 for side in picture.shape[:2])
    frame = av.VideoFrame.from_ndarray(picture, "rgb24")
    return frame.reformat(
        width, height, "yuv420p", dst_colorspace="itu709", dst_color_range="MPEG", threads=1
    )


def planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of the Y, U and V of an 8-bit planar frame."""
    return [
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]  # type: ignore[call-overload]
        for plane in frame.planes
    ]


def _rgb(frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
    reformatter = _reformatter(get_ident(), width, height)
    return reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()


def _rgb_part(frame: av.VideoFrame, box: Box) -> np.ndarray:
    rows = max(_STRIP_PIXELS // box.width // _BLOCK, 1) * _BLOCK
    if box.height <= rows:
        wider = _padded(box, _MARGIN, frame.width, frame.height)
        return box.of(_rgb(_cut(frame, wider), wider.width, wider.height), wider.left, wider.top)
    pixels = np.empty((box.height, box.width, 3), np.uint8)
    for top in range(box.top, box.bottom, rows):
        strip = box._replace(top=top, bottom=min(top + rows, box.bottom))
        strip.of(pixels, box.left, box.top)[:] = _rgb_part(frame, strip)
    return pixels


def _cut(frame: av.VideoFrame, box: Box) -> av.VideoFrame:
    """FFmpeg's filter copies no pixels, and keeps all that the frame says of its colours."""
    source = (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1"
        f":colorspace={frame.colorspace}:range={frame.color_range}"
    )
    graph = _crop_filter(get_ident(), source, box)
    graph.vpush(frame)
    return graph.vpull()


# These two take longer to set up than to run, and a face stays in much the same box. Each serves
# one thread.
@lru_cache(_KEPT)
def _reformatter(thread: int, width: int, height: int) -> VideoReformatter:
    return VideoReformatter()


@lru_cache(_KEPT)
def _crop_filter(thread: int, source: str, box: Box) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.threads = 1
    crop = graph.add("crop", f"{box.width}:{box.height}:{box.left}:{box.top}")
    graph.link_nodes(graph.add("buffer", source), crop, graph.add("buffersink")).configure()
    return graph


def _padded(box: Box, margin: int, width: int, height: int) -> Box:
    """At least `margin` larger, in whole blocks, as far as the picture reaches."""
    left, top = (max((start - margin) // _BLOCK * _BLOCK, 0) for start in box[:2])
    right, bottom = (-(-(stop + margin) // _BLOCK) * _BLOCK for stop in box[2:])
    return Box(left, top, min(right, width), min(bottom, height))


def _square_pixels(width: int, height: int, aspect: av.AVRational | None) -> tuple[int, int]:
    """The size that undoes non-square pixels and loses no detail."""
    if not aspect:
        return width, height
    return (round(width * aspect), height) if aspect > 1 else (width, round(height / aspect))
