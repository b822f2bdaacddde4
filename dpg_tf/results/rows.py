"""The rows of one prediction table, ours or OpenFace's, under standard names and types."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dpg_tf.aus import FACE_PARTS, MAX_LEVEL, au_name
from dpg_tf.data.cells import FORMULA_START, data_rows, note_stray_cells, to_frames
from dpg_tf.data.header import Vocabulary
from dpg_tf.data.table_file import open_table
from dpg_tf.errors import InputError
from dpg_tf.labels import Problems, to_numbers
from dpg_tf.results.corrections import FACE_NAME
from dpg_tf.results.plain import NotPlainError, plain_chunks, plain_header
from dpg_tf.results.schema import SOURCE

KEYS = ("frame", "face_id", "timestamp", "confidence", "success")

_TEXT = (SOURCE, "subject", "video", FACE_NAME)
_WHOLE_NUMBERS = ("face_id", "success", "calibrated")
_NOT_MEASURES = {*_TEXT, *KEYS, "calibrated"}
_PLAIN_NAMES = {
    *(*_NOT_MEASURES, "face_x", "face_y", "face_width", "face_height"),
    *(f"visible_{part}" for part in FACE_PARTS),
}
# OpenFace's other measures. Their letter case counts: x_0 is in pixels and X_0 in millimetres.
_OTHER_MEASURES = re.compile(r"[xyXYZ]_\d+|(eye_lmk|p)_\w+")


@lru_cache(maxsize=4096)
def standard_name(cell: str) -> str | None:
    name = re.sub(r"[ .]", "_", cell.strip())
    lower = name.lower()
    if au := re.fullmatch(r"au_?(\d{1,2})_(r|c|low|high|left|right|p\d)", lower):
        return f"{au_name(int(au[1]))}_{au[2]}"
    if pose := re.fullmatch(r"pose_([tr][xyz])", lower):
        return f"pose_{pose[1].capitalize()}"
    if lower in _PLAIN_NAMES or re.fullmatch(r"gaze_(angle|[01])_[xyz]", lower):
        return lower
    if lower == "face":  # in OpenFace's output for photos
        return "face_id"
    return name if _OTHER_MEASURES.fullmatch(name) else None


_COLUMNS = Vocabulary(standard_name, (*_TEXT, "frame"), "frame,timestamp,success,AU01_r")


def measures_of(table: pd.DataFrame) -> list[str]:
    """The columns that are empty where there is no face."""
    return [name for name in table if standard_name(name) and name not in _NOT_MEASURES]


def has_results(header: Iterable[str]) -> bool:
    names = set(filter(None, map(standard_name, header)))
    return bool(names & {"success", "confidence"}) and any(n.startswith("AU") for n in names)


def read_header(path: Path) -> list[str]:
    header = plain_header(path)
    return header if has_results(header) else open_table(path, _COLUMNS).header


def column_names(header: Sequence[str], source: object) -> dict[int, str]:
    """By place: the standard names of known columns, and the others' own."""
    if not has_results(header):
        raise InputError(
            f"{source}: is no prediction table: it needs `success` or `confidence`, and AU columns "
            "such as AU12_r."
        )
    names = [standard_name(cell) or cell.strip() for cell in header]
    if not {"x_0", "Z_0"} & set(names):  # then capitals do not mean 3-D points
        names = [name.lower() if re.fullmatch(r"[XY]_\d+", name) else name for name in names]
    problems, places = Problems(source), {name: place for place, name in enumerate(names)}
    twice = {name for place, name in enumerate(names) if name and places[name] != place}
    problems.add(*(f"has several columns named {name}; keep one" for name in sorted(twice)))
    if ("frame" in names) != ("success" in names):
        problems.add(f"has no {'success' if 'frame' in names else 'frame'!r} column")
    problems.raise_any()
    return {place: name for place, name in enumerate(names) if name}


def read_rows(path: Path, wanted: Callable[[str], bool] | None = None) -> Iterator[pd.DataFrame]:
    """A table in one or more chunks, with all columns or the `wanted` ones, and no corrections."""
    header = read_header(path)
    names = {p: n for p, n in column_names(header, path).items() if not wanted or wanted(n)}
    for cells in _chunks(path, header, names):
        yield typed_rows(cells[list(names)].set_axis(list(names.values()), axis=1), path)


def _chunks(path: Path, header: list[str], names: dict[int, str]) -> Iterator[pd.DataFrame]:
    """Arrow reads for as long as the file is plain, and the reader of users' tables the rest."""
    last = 0
    if header == plain_header(path) and all(map(standard_name, names.values())):
        kinds = dict.fromkeys(_TEXT, pa.string()) | {"frame": pa.int64(), "face_id": pa.int64()}
        types = {place: kinds.get(name, pa.float64()) for place, name in names.items()}
        try:
            for chunk in plain_chunks(path, header, types):
                last = chunk.index[-1]
                yield chunk
            if last:
                return
        except NotPlainError:
            pass
    file, problems = open_table(path, _COLUMNS), Problems(path)
    for chunk in file.chunks():
        rest = data_rows(chunk[chunk.index > last], header)
        note_stray_cells(rest, header, problems)
        problems.raise_any()
        if len(rest):
            last = rest.index[-1]
            yield rest
    if not last:
        yield pd.DataFrame(columns=range(len(header)))


def typed_rows(cells: pd.DataFrame, source: object) -> pd.DataFrame:
    """Checks cells that have their standard names, and empties the measures of faceless rows."""
    problems = Problems(source)
    columns = {name: _convert(name, column, problems) for name, column in cells.items()}
    problems.raise_any()
    # OpenFace omits keys for a photo, and `face_id` before version 2. Landmarks' rows have neither.
    if "video" not in columns or "timestamp" in columns:
        photo = {} if "frame" in columns else {"frame": 1, "timestamp": 0.0, "success": 1}
        columns = photo | {"face_id": 0} | columns
    if np.any(lost := columns.get("success", 1) == 0):
        columns |= {name: np.where(lost, np.nan, columns[name]) for name in measures_of(cells)}
    keys = {key: columns[key] for key in ("subject", "video", *KEYS) if key in columns}
    return pd.DataFrame(keys | columns, pd.RangeIndex(len(cells)), copy=False)


def _convert(name: Any, cells: pd.Series, problems: Problems) -> Any:
    if name in _TEXT:
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        text = pd.Series(distinct).astype("string").fillna("").str.strip()
        text = text.str.replace(f"^'({FORMULA_START})", r"\1", regex=True)
        return text.astype("str").array.take(codes)
    if name == "frame":
        return to_frames(cells, problems, first=0)
    if not standard_name(name):
        return cells.array
    numbers = to_numbers(cells, {"TRUE": "1", "FALSE": "0"})

    def note(faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            problems.add_cells(cells[faulty], fault)

    if name in _WHOLE_NUMBERS:
        whole = np.isfinite(numbers) & (numbers == np.floor(numbers))
        note(~whole, "must be a whole number")
        return np.where(whole, numbers, 0).astype(np.int64)
    faulty = ~np.isfinite(numbers) if name == "timestamp" else np.isinf(numbers)
    note(faulty, "must be a number")
    if name.endswith("_r"):  # a spreadsheet in another language can turn 2.500 into 2500
        note(~faulty & ((numbers < 0) | (numbers > MAX_LEVEL)), f"must be from 0 to {MAX_LEVEL}")
    return numbers
