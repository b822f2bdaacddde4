"""Reads ELAN's "Tab-delimited Text" export: a row per annotation, or a column per tier."""

import math
import re
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from dpg_tf.coding.annotations import Document, Media, Tier
from dpg_tf.coding.sheets import Rows, cell_at, to_seconds
from dpg_tf.errors import InputError
from dpg_tf.labels import Problems

_MEDIA_LINE = re.compile(r"#(.+) -- offset: (-?\d{1,12})\b.*")
_ANNOTATION_ID = re.compile(r"\s*\[a(nn)?\d+\]$")
_TIMECODE = re.compile(r"\d+:\d\d:\d\d[:;]\d\d")
# ELAN translates "Begin Time", but not the format that follows it.
_TIME_COLUMN = re.compile(r"(.+?)[ .]+(?:-[ .]+)?(hh.mm.ss.ms|ss.msec|msec|pal.*|ntsc.*)")
_PLAIN_TIME_COLUMN = re.compile(r"(begin|start|end|stop|duration)([ ._]?time)?")
_SAMPLE_ROWS = 200
_FORMATS = 4


class _Layout(NamedTuple):
    """The places of the cells. A time may be written in several formats, side by side."""

    begin: list[int]
    end: list[int]
    values: dict[str, int]
    """By the name of the tier, which is "" if `tier` gives it."""
    tier: int | None = None
    participant: int | None = None
    header: list[str] | None = None


def read_elan_text(path: Path, rows: Rows) -> list[Document]:
    """A document for each .eaf file that was exported; none if the rows are no such export."""
    timed = [row for row in rows if sum(map(_is_time, row)) >= 2]
    layout = next(filter(None, map(_named_layout, rows[:_SAMPLE_ROWS])), None)
    if not (layout := layout or _inferred_layout(timed[-_SAMPLE_ROWS:])):
        return []
    (begin, end), unit = _time_columns(path, layout, timed)
    documents: dict[tuple[str, ...], Document] = {}
    problems, name, media, in_rows = Problems(path), "", list[Media](), False
    for number, row in enumerate(rows, 1):
        # A spreadsheet may have split such a line at its commas.
        link = _MEDIA_LINE.fullmatch(cell_at(row, 0))
        if link or (cell_at(row, 0).lower().endswith(".eaf") and not any(row[1:])):
            if in_rows:
                name, media, in_rows = "", [], False
            if link:
                media.append(Media((link[1],), int(link[2]) / 1000))
            else:
                name = row[0].removeprefix("#")
            continue
        times = [unit * to_seconds(cell_at(row, place)) for place in (begin, end)]
        if all(map(math.isnan, times)):
            continue
        if any(map(math.isnan, times)):
            cells = " and ".join(repr(cell_at(row, place)) for place in (begin, end))
            problems.add_example("the times cannot be read", f"row {number} ({cells})")
            continue
        in_rows = True
        own = next((cell for cell in row[:end:-1] if cell.lower().endswith(".eaf")), name)
        if (key := (own, *(link.addresses[0] for link in media))) not in documents:
            documents[key] = _document(path, own, media, layout)
        for column, place in layout.values.items():
            tier = Tier(column or cell_at(row, layout.tier), cell_at(row, layout.participant))
            if (value := cell_at(row, place)) or not column:
                documents[key].add(tier, times[0], times[1], _ANNOTATION_ID.sub("", value))
    problems.raise_any()
    return list(documents.values())


def _document(path: Path, name: str, media: list[Media], layout: _Layout) -> Document:
    tiers: dict = {Tier(tier): [] for tier in layout.values if tier}
    return Document(path, PureWindowsPath(name).name, tiers, media, offset_in_doubt=True)


def _is_time(cell: str) -> bool:
    return not math.isnan(to_seconds(cell)) or bool(_TIMECODE.fullmatch(cell))


def _named_layout(row: list[str]) -> _Layout | None:
    names, kinds = [cell.lower() for cell in row], dict[str, list[int]]()
    for place, name in enumerate(names):
        if match := _TIME_COLUMN.fullmatch(name) or _PLAIN_TIME_COLUMN.fullmatch(name):
            kinds.setdefault(match[1], []).append(place)
    times = [places for kind, places in kinds.items() if not re.match("dur|dauer", kind)]
    if len(times) != 2:
        return None
    if re.match("end|stop", names[times[0][0]]):
        times.reverse()

    def find(pattern: str) -> int | None:
        return next((at for at, name in enumerate(names) if re.fullmatch(pattern, name)), None)

    tier, participant = find("tier([ ._]?name)?"), find("participant")
    used = {tier, participant, *(place for places in kinds.values() for place in places)}
    values = {cell: place for place, cell in enumerate(row) if cell and place not in used}
    if tier is not None:
        value = find("annotation|(annotation[ ._])?value|label|text|code")
        values = {"": max(filter(None, used)) + 1 if value is None else value}
    return _Layout(times[0], times[1], values, tier, participant, names)


def _inferred_layout(rows: Rows) -> _Layout | None:
    """Without a header: [tier] [participant] begin end [duration] value, in up to four formats.

    Names and values may be numbers too, so it is the widest layout whose times agree.
    """
    shapes = sorted(
        product(range(1, _FORMATS + 1), (2, 3), (2, 1, 0)), key=lambda shape: -shape[0] * shape[1]
    )
    for formats, kinds, lead in shapes:
        last = lead + formats * kinds
        if 2 * sum(_times_agree(row[lead:last], formats, kinds) for row in rows) > len(rows):
            begin, end = (list(range(lead, last))[at : at + formats] for at in (0, formats))
            return _Layout(begin, end, {"": last}, 0 if lead else None, 1 if lead == 2 else None)
    return None


def _times_agree(cells: list[str], formats: int, kinds: int) -> bool:
    if len(cells) < formats * kinds or not all(map(_is_time, cells)):
        return False
    times = np.reshape([to_seconds(cell) for cell in cells], (kinds, formats)).T
    if np.isnan(times[0]).all() and formats == 1:
        return True  # timecodes alone, which are refused later
    first = times[0]
    for place, other in enumerate(times):
        timecodes = place and np.isnan(other).all()
        if not (timecodes or any(np.allclose(first, other / unit, 0, 2e-3) for unit in (1, 1000))):
            return False
    return first[1] >= first[0] and (kinds == 2 or abs(first[1] - first[0] - first[2]) < 2e-3)


def _time_columns(path: Path, layout: _Layout, rows: Rows) -> tuple[tuple[int, int], float]:
    """The first format's begin and end, and its unit in seconds."""
    places = layout.begin[0], layout.end[0]
    cells = [cell_at(row, place) for row in rows for place in places]
    if any(map(_TIMECODE.fullmatch, cells)):
        raise InputError(
            f"{path}: has times only as SMPTE timecodes; export it again with hh:mm:ss.ms, ss.msec "
            "or msec."
        )
    name = layout.header[places[0]] if layout.header else ""
    whole = not any(re.search("[.,:]", cell) for cell in cells if _is_time(cell))
    in_seconds = len(layout.begin) > 1 and "msec" not in name and _next_is_finer(layout, rows)
    return places, 0.001 if whole and "ss" not in name and not in_seconds else 1


def _next_is_finer(layout: _Layout, rows: Rows) -> bool:
    """A spreadsheet turns the seconds 2.0 into 2, which the milliseconds beside them reveal."""
    first, second = (to_seconds(cell_at(rows[-1], place)) for place in layout.end[:2])
    return second > first
