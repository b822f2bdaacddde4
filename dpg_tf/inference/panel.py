"""The overlay's table of values, beside the picture: a row for each AU, a column for each face."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from PIL import Image, ImageDraw

from dpg_tf.aus import MAX_LEVEL, describe
from dpg_tf.faces.picture import Box
from dpg_tf.inference.canvas import Canvas, Colour, even, font

BACKGROUND = (24, 24, 27)

_WHITE, _GREY, _TRACK = (240, 240, 240), (150, 150, 155), (46, 46, 52)
_COLOURS = [  # Paul Tol's "light" scheme, which colour-blind eyes tell apart
    (119, 170, 221), (238, 136, 102), (68, 187, 153), (238, 221, 136), (255, 170, 187),
    (153, 221, 255), (187, 204, 51), (221, 221, 221), (170, 170, 0),
]  # fmt: skip

# Widths are in lines of text.
_CODE, _NAME, _CELL, _WIDE_CELL, _MARGIN = 2.6, 8.0, 2.0, 4.5, 0.4
_TIME_START = 7.5
_LEAST_LINE = 14  # pixels
_LINES_PER_PICTURE = 64
_OTHER_ROWS = 4  # the clock, the ids, the confidence and a note
_VIDEO_COLUMNS, _MOST_COLUMNS, _NAMED_COLUMNS = 9, 49, 4
_SECONDS_RESERVED = 5


def face_colour(face_id: int) -> Colour:
    return _COLOURS[face_id % len(_COLOURS)]


class Panel:
    """Its size is fixed by the first frame. In a video it leaves room for faces that come later.

    A face keeps its column. Columns only ever get narrower, when more are needed than before.

    Attributes:
        line: The height of a line of text in pixels, which is the unit of the whole overlay.
    """

    def __init__(
        self, aus: Sequence[str], width: int, height: int, faces: int, is_video: bool
    ) -> None:
        self._aus, self._left, rows = aus, width, len(aus) + _OTHER_ROWS
        fitting = min(height / rows, max(width, height) / _LINES_PER_PICTURE)
        self.line = line = max(even(fitting), _LEAST_LINE)
        self._pitch = max(even(min(height / rows, 1.5 * line)), line)
        self._room = min(max(faces, _VIDEO_COLUMNS), _MOST_COLUMNS)
        self._margin = even(_MARGIN * line)
        self._inner = even(_CODE * line) + self._room * even(_CELL * line)
        self.right = width + self._inner + 2 * self._margin
        self.bottom = max(height, rows * self._pitch)
        self._is_video = is_video
        self._columns: list[tuple[int, float]] = []
        """Each one's face, and when it was last seen."""
        self._laid_out = 0
        self._shown: dict[tuple[int, int], Hashable] = {}

    def draw(
        self, canvas: Canvas, number: int, timestamp: float, faces: Mapping[int, Sequence[float]]
    ) -> None:
        """`faces` has each id's intensities and then its confidence. Only changes are drawn."""
        self._assign(list(faces), timestamp)
        if self._laid_out != max(len(self._columns), 1):
            self._lay_out(canvas)
        line, size = self.line, (self._cell_width, self._pitch)
        if self._is_video:
            self._write(canvas, _CODE, f"{number:<8}")
            self._write(canvas, _CODE + _TIME_START, f"{timestamp:.3f} s".ljust(12))
        for column, (face_id, _) in enumerate(self._columns):
            left, colour = self._first_cell + column * self._cell_width, face_colour(face_id)
            heading = f"face {face_id}" if size[0] >= 3.5 * line else str(face_id)
            self._put(canvas, left, 1, _heading, size, line, heading, colour, face_id in faces)
            for row, value in enumerate(faces.get(face_id, [None] * (len(self._aus) + 1))):
                if value is None or row == len(self._aus):
                    text = "" if value is None else f"{value:.2f}"
                    self._put(canvas, left, row + 2, label, size, line, text, _GREY)
                else:
                    level = None if math.isnan(value) else round(value, 1)
                    self._put(canvas, left, row + 2, _bar, size, line, level, colour)
        size = self._inner, self._pitch
        self._put(canvas, 0, len(self._aus) + 3, label, size, line, self._note(faces), _GREY)

    def _assign(self, present: Sequence[int], now: float) -> None:
        """A new face takes the column of one that has long gone, or else a new one."""
        columns = self._columns = [(i, now if i in present else seen) for i, seen in self._columns]
        for face_id in sorted({*present} - {i for i, _ in columns}):
            gone = [(seen, place) for place, (i, seen) in enumerate(columns) if i not in present]
            is_full = len(columns) == self._room
            if gone and (is_full or now - min(gone)[0] > _SECONDS_RESERVED):
                columns[min(gone)[1]] = face_id, now
            elif not is_full:
                columns.append((face_id, now))

    def _lay_out(self, canvas: Canvas) -> None:
        self._laid_out, self._shown, line = max(len(self._columns), 1), {}, self.line
        named = self._laid_out <= _NAMED_COLUMNS
        self._first_cell = even((_CODE + _NAME * named) * line)
        self._cell_width = even((self._inner - self._first_cell) / self._laid_out)
        canvas.fill(Box(self._left, 0, self.right, self.bottom), BACKGROUND)
        size, start = (self._first_cell, self._pitch), even(_CODE * line)
        for row, code in enumerate([*self._aus, "confidence" if named else "conf."], start=2):
            self._put(canvas, 0, row, label, size, line, code, _WHITE)
        for row, au in enumerate(self._aus if named else (), start=2):
            name = describe(au).removeprefix(au).strip()
            self._put(canvas, start, row, label, (size[0] - start, size[1]), line, name, _WHITE)
        for place, word in ((0, "frame"), (_TIME_START, "time")) if self._is_video else ():
            size = even(_CODE * line), self._pitch
            self._put(canvas, even(place * line), 0, label, size, line, word, _GREY)

    def _note(self, faces: Mapping[int, Sequence[float]]) -> str:
        if more := len({*faces} - {face_id for face_id, _ in self._columns}):
            return f"{more} more not listed"
        any_hidden = any(math.isnan(value) for values in faces.values() for value in values)
        if any_hidden and self._cell_width < _WIDE_CELL * self.line:
            return "-- is hidden"
        return "" if faces else "no face"

    def _write(self, canvas: Canvas, start: float, text: str) -> None:
        """A letter at a time and evenly spaced, so that running digits stand still."""
        size = even(0.45 * self.line + 1), self._pitch
        for place, letter in enumerate(text):
            left = even(start * self.line) + place * size[0]
            self._put(canvas, left, 0, label, size, self.line, letter, _WHITE, BACKGROUND, True)

    def _put(self, canvas: Canvas, left: int, row: int, *sprite: Any) -> None:
        if self._shown.get((left, row)) != sprite:
            self._shown[left, row] = sprite
            canvas.paste(self._left + self._margin + left, row * self._pitch, *sprite)


def label(
    size: tuple[int, int],
    line: int,
    text: str,
    colour: Colour,
    behind: Colour = BACKGROUND,
    centred: bool = False,
) -> Image.Image:
    return _with_text(Image.new("RGB", size, behind), line, text, colour, centred)


def _with_text(
    image: Image.Image, line: int, text: str, colour: Colour, centred: bool = False
) -> Image.Image:
    place = image.width // 2 if centred else line // 6, round(image.height / 2 + 0.27 * line)
    anchor, letters = "ms" if centred else "ls", font(round(0.76 * line))
    ImageDraw.Draw(image).text(place, text, colour, letters, anchor)
    return image


def _heading(
    size: tuple[int, int], line: int, text: str, colour: Colour, present: bool
) -> Image.Image:
    image = _cell(size, line, 0, colour if present else _TRACK)
    return _with_text(image, line, text, BACKGROUND if present else _GREY)


def _bar(size: tuple[int, int], line: int, level: float | None, colour: Colour) -> Image.Image:
    """The bar follows the number or, in a narrow column, lies behind it."""
    is_wide = size[0] >= _WIDE_CELL * line
    if level is None:  # an empty bar would read as 0
        return label(size, line, "hidden" if is_wide else "--", _GREY)
    start = round(1.6 * line) * is_wide
    image = _cell(size, line, start, _TRACK)
    shade = colour if is_wide else (colour[0] // 2, colour[1] // 2, colour[2] // 2)
    end = start + round((size[0] - line // 6 - start) * level / MAX_LEVEL)
    image.paste(_cell(size, line, start, shade).crop((0, 0, end, size[1])))
    return _with_text(image, line, f"{level:.1f}", _WHITE if level >= 0.5 else _GREY)


def _cell(size: tuple[int, int], line: int, start: int, colour: Colour) -> Image.Image:
    image, gap = Image.new("RGB", size, BACKGROUND), max((size[1] - line) // 2, 1)
    image.paste(colour, (start, gap, size[0] - line // 6, size[1] - gap))
    return image
