"""The label table: a row per frame with subject, video, frame, AU levels and perhaps landmarks."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.data.header import KEYS, TEXT_KEYS, coordinate_names, is_coordinate, locate_columns
from dpg_tf.data.sheet import Sheet
from dpg_tf.errors import InputError
from dpg_tf.files import atomic_file
from dpg_tf.labels import Problems, au_columns, sequence_ids, to_levels, to_numbers

__all__ = [
    "au_columns",
    "clean_table",
    "landmarks",
    "read_table",
    "sequence_ids",
    "with_landmarks",
    "write_table",
]

MAX_ROWS = 20_000_000
MAX_FRAME = 10**9
_FORMULA_START = r"'*[=+\-@]"


def read_table(
    path: str | Path, labelled: bool = True, *, anonymous: bool = False, videos: bool = False
) -> pd.DataFrame:
    """Read a label table, or raise one InputError that lists all its problems.

    The result has `subject` and `video` as text (an absolute path where `video` names a file or
    folder), `frame`, the AUs and any landmarks, with NaN for unknown. Each video's rows stand
    together, in frame order.

    Args:
        labelled: False passes over the AU columns, for prediction. It implies `anonymous`.
        anonymous: `subject` and `frame` may be absent. Rows then count as frames in order.
        videos: every `video` must be a readable video or frame folder that holds its frames.
    """
    path = Path(path)
    sheet, problems = Sheet(path), Problems(path)
    table = _assemble(sheet.header, sheet.chunks(), labelled, anonymous, problems)
    return _finish(table, path.parent, videos, problems)


def clean_table(
    table: pd.DataFrame, labelled: bool = True, *, anonymous: bool = False, videos: bool = False
) -> pd.DataFrame:
    """`read_table` for a DataFrame. Errors count rows from 0; paths start at the working folder."""
    header, problems = [str(name) for name in table.columns], Problems("label table")
    cells = table.reset_index(drop=True).set_axis(range(len(header)), axis=1)
    table = _assemble(header, [cells], labelled, anonymous, problems)
    return _finish(table, Path(), videos, problems)


def _assemble(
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
        parts.append(_convert(_without_filler(chunk, header), header, places, problems))
        rows += len(parts[-1])
        if rows > MAX_ROWS:
            problems.add(f"has more than the limit of {MAX_ROWS:,} rows")
            problems.raise_any()
    if not rows:
        problems.add("has no rows")
        problems.raise_any()
    return pd.concat(parts)


def _without_filler(chunk: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """Drop empty rows, and the repeated headers of files that were joined end to end."""
    empty, repeated = np.ones(len(chunk), bool), np.ones(len(chunk), bool)
    for (_, cells), name in zip(chunk.items(), header, strict=False):
        if cells.dtype.kind in "iufb":
            text = cells.isna()
            empty &= text.to_numpy()
            repeated &= text.to_numpy() & (not name.strip())
        else:
            text = cells.astype("str").fillna("").str.strip().str.lstrip("\ufeff")
            empty &= (text == "").to_numpy()
            repeated &= (text == name.strip()).to_numpy()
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
            columns[name] = _to_frames(cells, problems)
        elif is_coordinate(name):
            columns[name] = _to_coordinates(cells, problems)
        else:
            columns[name] = to_levels(cells, problems)
    if len(header) in chunk:
        stray = chunk[len(header)].dropna().rename(len(header) + 1)
        problems.add_cells(stray, "the row has more cells than the header")
    table = pd.DataFrame(columns, index=chunk.index)

    spelt = [cell.strip().lower() for cell in header]
    if "success" in spelt and "confidence" in spelt:  # OpenFace writes points for a lost face too
        lost = to_numbers(chunk[spelt.index("success")]) == 0
        table.loc[lost, list(filter(is_coordinate, places))] = np.nan
    return table


def _to_text(cells: pd.Series, problems: Problems) -> pd.Series:
    text = cells.astype("str").fillna("").str.strip()
    if cells.name.lower() != "video" or (text != "").any():
        problems.add_cells(text[text == ""], "every row needs a name")
    return text.str.replace(f"^'({_FORMULA_START})", r"\1", regex=True)


def _to_frames(cells: pd.Series, problems: Problems) -> np.ndarray:
    """Frame numbers, with 0 for the faulty ones."""
    numbers = to_numbers(cells)
    sound = (numbers >= 1) & (numbers <= MAX_FRAME) & (numbers == np.floor(numbers))
    problems.add_cells(cells[~sound], "a frame must be a whole number, counted from 1")
    return np.where(sound, numbers, 0).astype(np.int64)


def _to_coordinates(cells: pd.Series, problems: Problems) -> np.ndarray:
    numbers = to_numbers(cells)
    faulty = np.abs(numbers) > np.finfo(np.float32).max
    problems.add_cells(cells[faulty], "a coordinate must be a number, or empty if it is missing")
    return np.where(faulty, np.nan, numbers).astype(np.float32)


def _finish(table: pd.DataFrame, folder: Path, videos: bool, problems: Problems) -> pd.DataFrame:
    """Fill in absent keys, find the videos, check the rows against each other, and sort them."""
    for key in TEXT_KEYS:
        if key not in table:
            table = pd.concat([table, pd.Series("", table.index, "str", key)], axis=1)
    codes, names = pd.factorize(table["video"])
    table["video"] = pd.array([_find_video(name, folder) for name in names], "str")[codes]
    recordings = table.groupby(list(TEXT_KEYS), sort=False)
    recording = recordings.ngroup().to_numpy()
    if "frame" not in table:
        table = pd.concat([table, (recordings.cumcount() + 1).rename("frame")], axis=1)

    order = np.lexsort((table["frame"], recording))
    table = table[[*KEYS, *table.columns.drop(list(KEYS))]].iloc[order]
    frames = table["frame"]
    repeats = (np.diff(frames) == 0) & (np.diff(recording[order]) == 0) & (frames.iloc[1:] > 0)
    problems.add_cells(frames.iloc[1:][repeats], "an earlier row has this subject, video and frame")
    if videos:
        from dpg_tf.data.footage import footage_faults  # spares other readers the video decoder

        problems.add(*footage_faults(table[frames > 0]))
    problems.raise_any()
    return table.reset_index(drop=True)


def _find_video(name: str, folder: Path) -> str:
    """The absolute path of the file or folder that `name` names, or else `name` itself."""
    for spelling in (name, name.replace("\\", "/")):
        if spelling and os.path.exists(folder / spelling):  # noqa: PTH110 (long names don't raise)
            path = folder / spelling
            return str(path.parent.resolve() / path.name)
    return name


def landmarks(table: pd.DataFrame) -> np.ndarray:
    """The (rows, points, 2) float32 landmarks of a clean table, with NaN for missing ones."""
    points = sum(map(is_coordinate, table.columns)) // 2
    if not points:
        raise InputError("the table has no landmarks: expected columns x_0, x_1, .. y_0, y_1, ..")
    flat = table[coordinate_names(points)].to_numpy(np.float32)
    return np.stack([flat[:, :points], flat[:, points:]], axis=-1)


def with_landmarks(table: pd.DataFrame, points: np.ndarray) -> pd.DataFrame:
    """The table with (rows, points, 2) landmarks in place of any that it had."""
    flat = np.concatenate([points[..., 0], points[..., 1]], axis=1).astype(np.float32)
    columns = pd.DataFrame(flat, table.index, coordinate_names(points.shape[1]))
    return pd.concat([table.drop(columns=list(filter(is_coordinate, table))), columns], axis=1)


def as_cell_text(text: pd.Series) -> pd.Series:
    """Text that a spreadsheet will not run as a formula. `read_table` undoes the change."""
    return text.astype("str").str.replace(f"^({_FORMULA_START})", r"'\1", regex=True)


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write a clean table as CSV, with its videos' paths relative to the file."""
    folder = Path(path).parent.resolve()
    relative = {
        name: Path(os.path.relpath(name, folder)).as_posix() if Path(name).is_absolute() else name
        for name in table["video"].unique()
    }
    written = table.astype(dict.fromkeys(au_columns(table), "Int8")).copy()
    written["subject"] = as_cell_text(table["subject"])
    written["video"] = as_cell_text(table["video"].map(relative))
    with atomic_file(path) as draft:
        written.to_csv(draft, index=False)
