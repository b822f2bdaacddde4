"""AU labels in columns: reading the levels, and telling where a sequence ends."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dpg_tf.aus import LEVELS, MAX_LEVEL, UNKNOWN_CODE, parse_au
from dpg_tf.errors import InputError

# How Excel, R, pandas, SPSS and databases write a missing number.
MISSING_MARKS = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "None", ".")
_FACS_LETTERS = {letter: str(level) for level, letter in enumerate("ABCDE", 1)}
_EXAMPLES = 10
UNNAMED = "label table"
PRESENCE = "_c"
"""Ends the name of a column that says only whether an AU is present, as in OpenFace."""
ONLY_PRESENCE = "says only whether AUs are present, and this needs their intensities."


class Problems:
    """Collects all that is wrong with one input, so that a single message tells it all."""

    def __init__(self, source: object = UNNAMED) -> None:
        self._source = source
        self._notes: list[str] = []
        self._examples: dict[str, list[str]] = defaultdict(list)
        self._counts: dict[str, int] = defaultdict(int)

    def __bool__(self) -> bool:
        return bool(self._notes or self._examples)

    def add(self, *notes: str) -> None:
        self._notes += notes

    def add_cells(self, cells: pd.Series, fault: str) -> None:
        """Note faulty cells; the name of `cells` is their column and its index their rows."""
        if cells.empty:
            return
        kind = f"column {cells.name}: {fault}"
        shown = cells.iloc[: _EXAMPLES - len(self._examples[kind])]
        self._examples[kind] += [f"row {row} ({_quote(cell)})" for row, cell in shown.items()]
        self._counts[kind] += len(cells)

    def add_example(self, fault: str, example: str) -> None:
        """Note one place that has a fault which many may share."""
        if len(self._examples[fault]) < _EXAMPLES:
            self._examples[fault].append(example)
        self._counts[fault] += 1

    def raise_any(self) -> None:
        lines = list(self._notes)
        for kind, examples in self._examples.items():
            more = self._counts[kind] - len(examples)
            lines.append(f"{kind}: {', '.join(examples)}" + f" and {more:,} more" * (more > 0))
        if len(lines) == 1:
            raise InputError(f"{self._source}: {lines[0]}")
        if lines:
            raise InputError("\n  ".join([f"{self._source}: {len(lines)} problems", *lines]))


@contextmanager
def naming_source(source: object) -> Iterator[None]:
    """Name the file in the errors of code that sees only the table that was read from it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {str(error).removeprefix(f'{UNNAMED}: ')}") from None


def _quote(cell: object) -> str:
    if isinstance(cell, Real):
        return "empty" if math.isnan(cell) else f"{float(cell):.10g}"
    return repr(str(cell)[:60]) if str(cell).strip() else "empty"


def to_numbers(cells: pd.Series, words: dict[str, str] | None = None) -> np.ndarray:
    """A column as float64: NaN where a value is missing, infinity where it is no number."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(np.float64, na_value=np.nan)
    written = cells.astype("string").fillna("")
    if written.str.fullmatch("[0-9]{1,15}").all():  # as frames are; ten times as fast
        return written.astype("int64[pyarrow]").to_numpy(np.float64)
    codes, distinct = pd.factorize(written)
    text = pd.Series(distinct, dtype=object).str.strip().str.upper().replace(words or {})
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").fillna(np.inf)
    missing = text.isin([mark.upper() for mark in MISSING_MARKS])
    return np.where(missing, np.nan, numbers.to_numpy(np.float64))[codes]


def to_levels(cells: pd.Series, problems: Problems) -> np.ndarray:
    """A column of labels as float32 levels, with NaN for unknown."""
    numbers = to_numbers(cells, _FACS_LETTERS)
    known = np.isin(numbers, range(LEVELS))
    faulty = ~(known | np.isnan(numbers) | (numbers == UNKNOWN_CODE))
    problems.add_cells(
        cells[faulty],
        f"a label must be a whole number 0-{MAX_LEVEL}, a letter A-E, "
        f"or {UNKNOWN_CODE} or empty for unknown",
    )
    return np.where(known, numbers, np.nan).astype(np.float32)


def to_presence(cells: pd.Series, problems: Problems) -> np.ndarray:
    """A column of presence labels as float32 0 or 1, with NaN for unknown."""
    numbers = to_numbers(cells, {"TRUE": "1", "FALSE": "0"})
    known = np.isin(numbers, (0, 1))
    faulty = ~(known | np.isnan(numbers) | (numbers == UNKNOWN_CODE))
    problems.add_cells(cells[faulty], f"presence is 0 or 1, or {UNKNOWN_CODE} or empty for unknown")
    return np.where(known, numbers, np.nan).astype(np.float32)


def check_levels(labels: ArrayLike, names: Sequence[str] | None = None) -> np.ndarray:
    """(frames, M) labels as float32 with NaN for unknown. Errors count rows from 0."""
    array = np.asarray(labels)
    if array.ndim != 2 or 0 in array.shape:
        raise InputError(f"labels must have shape (frames, AUs); received shape {array.shape}.")
    problems = Problems("labels")
    columns = pd.DataFrame(array, columns=names).items()
    levels = np.column_stack([to_levels(cells, problems) for _, cells in columns])
    problems.raise_any()
    return levels


def au_columns(table: pd.DataFrame) -> list[str]:
    """The intensity columns of a clean table."""
    return [name for name in table.columns if parse_au(str(name)) == name]


def presence_aus(table: pd.DataFrame) -> list[str]:
    """The AUs of a clean table that have a presence column."""
    aus = [name.removesuffix(PRESENCE) for name in map(str, table) if name.endswith(PRESENCE)]
    return [au for au in aus if parse_au(au) == au]


def sequence_ids(table: pd.DataFrame) -> np.ndarray:
    """An id from 0 for each row: a new one at each change of subject or video, or gap in frame."""
    starts = np.zeros(len(table), bool)
    for name in {"subject", "video"} & set(table.columns):
        starts[1:] |= np.diff(pd.factorize(table[name])[0]) != 0
    if "frame" in table:
        starts[1:] |= np.diff(table["frame"].to_numpy()) != 1
    return np.cumsum(starts)
