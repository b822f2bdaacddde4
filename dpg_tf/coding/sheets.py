"""The cells and times of exports, which may have no header, or facts above it."""

import csv
import math
import re
from pathlib import Path

from dpg_tf.data.delimited import HEAD_LINES, open_text
from dpg_tf.data.table_file import WORKBOOK_SUFFIXES, as_text, read_worksheets

Rows = list[list[str]]

_TIME = re.compile(r"(-?)(?:(?:(\d{1,9}):)?(\d{1,9}):)?(\d{1,12}(?:[.,]\d+)?)")
_LONGEST_CELL = 100_000


def read_sheets(path: Path, by_line: bool = False) -> list[Rows]:
    """The stripped cells of each worksheet, or of delimited text.

    With `by_line`, no cell runs over lines. ELAN does not escape a quotation mark in a transcript,
    which would otherwise swallow the rows after it.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        sheets = read_worksheets(path).values()
        return [[[as_text(cell).strip() for cell in row] for row in rows] for rows in sheets]
    with open_text(path) as file:
        lines = [line[:_LONGEST_CELL] for line in file]
        separator = _separator(lines)
        blocks = [[line] for line in lines] if by_line else [lines]
        rows = [
            [cell.strip() for cell in row]
            for block in blocks
            for row in csv.reader(block, delimiter=separator, skipinitialspace=True)
        ]
    return [rows]


def _separator(lines: list[str]) -> str:
    """That of the most rows, which have three cells or more. Only tabs are never within a cell."""
    sample = lines[:HEAD_LINES] + lines[-HEAD_LINES:]
    counts = {mark: sum(line.count(mark) >= 2 for line in sample) for mark in "\t;|,"}
    return "\t" if 2 * counts["\t"] >= max(counts.values()) else max(counts, key=counts.__getitem__)


def to_seconds(cell: str) -> float:
    """From seconds, m:ss or h:mm:ss, with a decimal point or comma; NaN for anything else."""
    if not (match := _TIME.fullmatch(cell)):
        return math.nan
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0")[1:])
    return (hours * 3600 + minutes * 60 + seconds) * (-1 if match[1] else 1)


def cell_at(row: list[str], place: int | None) -> str:
    return row[place] if place is not None and place < len(row) else ""
