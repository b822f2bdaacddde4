"""Turns a label table's cells into typed columns, and notes those that are faulty."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from dpg_tf.data.header import BOX, NUMBERING, TEXT_KEYS, is_coordinate, locate_columns
from dpg_tf.labels import PRESENCE, Problems, to_levels, to_numbers, to_presence

MAX_ROWS = 20_000_000
MAX_FRAME = 10**9
FORMULA_START = r"'*[=+\-@]"


def assemble(
    header: Sequence[str],
    chunks: Iterable[pd.DataFrame],
    labelled: bool,
    anonymous: bool,
    problems: Problems,
) -> pd.DataFrame:
    """Our columns under their clean names and types, indexed by the rows' numbers."""
    places = locate_columns(header, labelled, problems)
    if labelled and not anonymous:
        problems.add(
            *(f"has no {key!r} column" for key in ("subject", "frame") if key not in places)
        )
    if labelled and not any(name.startswith("AU") for name in places):
        problems.add("has no AU column, such as AU01, au1 or AU01_r")
    parts, rows = [], 0
    for chunk in chunks:
        parts.append(_convert(data_rows(chunk, header), header, places, problems))
        rows += len(parts[-1])
        if rows > MAX_ROWS:
            problems.add(f"has more than the limit of {MAX_ROWS:,} rows")
            problems.raise_any()
    if not rows:
        problems.add("has no rows")
        problems.raise_any()
    return pd.concat(parts)


def data_rows(chunk: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """Drop empty rows, and the repeated headers of files that were joined end to end."""
    empty, repeated = np.ones(len(chunk), bool), np.ones(len(chunk), bool)
    for (_, cells), name in zip(chunk.items(), header, strict=False):
        if cells.dtype.kind in "iufb":
            text = cells.isna()
            empty &= text.to_numpy()
            repeated &= text.to_numpy() & (not name.strip())
        else:
            text = cells.astype("string").fillna("").str.strip().str.lstrip("\ufeff")
            empty &= (text == "").to_numpy(bool)
            repeated &= (text == name.strip()).to_numpy(bool)
    return chunk[~(empty | repeated)]


def _convert(
    chunk: pd.DataFrame, header: Sequence[str], places: dict[str, int], problems: Problems
) -> pd.DataFrame:
    columns = {}
    for name, place in places.items():
        cells = chunk[place].rename(header[place].strip())
        if name in TEXT_KEYS:
            columns[name] = _to_text(cells, problems)
        elif name == "frame":
            columns[name] = to_frames(cells, problems)
        elif name in NUMBERING:
            columns[name] = _to_counts(cells, problems, first=int(name == "people"))
        elif is_coordinate(name) or name in BOX:
            columns[name] = _to_coordinates(cells, problems)
        elif name.endswith(PRESENCE):
            columns[name] = to_presence(cells, problems)
        else:
            columns[name] = to_levels(cells, problems)
    note_stray_cells(chunk, header, problems)
    table = pd.DataFrame(columns, index=chunk.index)

    spelt = [cell.strip().lower() for cell in header]
    if "success" in spelt and "confidence" in spelt:  # OpenFace writes points for a lost face too
        lost = to_numbers(chunk[spelt.index("success")]) == 0
        table.loc[lost, list(filter(is_coordinate, places))] = np.nan
    return table


def note_stray_cells(chunk: pd.DataFrame, header: Sequence[str], problems: Problems) -> None:
    for place in chunk.columns[len(header) :]:
        stray = chunk[place].dropna().rename(place + 1)
        problems.add_cells(stray, f"the row has more than its {len(header)} cells")


def _to_text(cells: pd.Series, problems: Problems) -> pd.Series:
    text = cells.astype("string").fillna("").str.strip()
    if cells.name.lower() != "video" or (text != "").any():
        problems.add_cells(text[text == ""], "every row needs a name")
    return text.str.replace(f"^'({FORMULA_START})", r"\1", regex=True).astype("str")


def to_frames(cells: pd.Series, problems: Problems, first: int = 1) -> np.ndarray:
    """Frame numbers, with -1 for the faulty ones."""
    numbers = to_numbers(cells)
    sound = (numbers >= first) & (numbers <= MAX_FRAME) & (numbers == np.floor(numbers))
    text = cells.astype("string").fillna("") if cells.dtype.kind == "O" else None
    if text is not None and text.str.isdigit().any():  # then "2.000" may mean 2000
        sound &= ~text.str.fullmatch(r"\d{1,3}[.,]000").to_numpy(bool)
    problems.add_cells(
        cells[~sound], f"a frame must be a whole number in plain digits, counted from {first}"
    )
    return np.where(sound, numbers, -1).astype(np.int64)


def _to_counts(cells: pd.Series, problems: Problems, first: int) -> pd.Series:
    numbers = to_numbers(cells)
    sound = (numbers >= first) & (numbers <= MAX_FRAME) & (numbers == np.floor(numbers))
    problems.add_cells(
        cells[~(sound | np.isnan(numbers))], f"must be a whole number from {first}, or empty"
    )
    return pd.Series(np.where(sound, numbers, np.nan), cells.index).astype("Int64")


def _to_coordinates(cells: pd.Series, problems: Problems) -> np.ndarray:
    numbers = to_numbers(cells)
    faulty = np.abs(numbers) > np.finfo(np.float32).max
    problems.add_cells(cells[faulty], "a coordinate must be a number, or empty if it is missing")
    return np.where(faulty, np.nan, numbers).astype(np.float32)
