"""Reads prediction tables, ours or OpenFace's, into one form."""

import logging
import os
import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.aus import FACE_PARTS, MAX_LEVEL, au_name
from dpg_tf.data.cells import FORMULA_START, to_frames
from dpg_tf.data.header import Vocabulary
from dpg_tf.data.table_file import TABLE_SUFFIXES, open_table, read_cells
from dpg_tf.errors import InputError
from dpg_tf.files import natural_order, visible_files
from dpg_tf.labels import Problems, to_numbers
from dpg_tf.results.schema import SOURCE
from dpg_tf.results.side_file import SideFile, side_file_of

log = logging.getLogger(__name__)

_TEXT = (SOURCE, "subject", "video")
_KEYS = ("frame", "face_id", "timestamp", "confidence", "success")
_WHOLE_NUMBERS = ("face_id", "success", "calibrated")
_PLAIN_NAMES = {
    *(*_TEXT, *_KEYS, "calibrated", "face_x", "face_y", "face_width", "face_height"),
    *(f"visible_{part}" for part in FACE_PARTS),
}
_NOT_MEASURES = {*_TEXT, *_KEYS, "calibrated"}
# OpenFace's other measures. Their letter case counts: x_0 is in pixels and X_0 in millimetres.
_OTHER_MEASURES = re.compile(r"[xyXYZ]_\d+|(eye_lmk|p)_\w+")


def _standard_name(cell: str) -> str | None:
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


_COLUMNS = Vocabulary(_standard_name, (*_TEXT, "frame"), "frame,timestamp,success,AU01_r")


def read_results(path: str | Path) -> pd.DataFrame:
    """A prediction table, or all of those in a folder, from `dpg predict` or from OpenFace.

    What was not measured is NaN, also where OpenFace writes numbers for a frame with no face.
    Columns that you have added are kept. A folder is searched at any depth, and its rows get a
    `source`: the input that the side file names, or else the table itself.

    Returns:
        The rows. `attrs["incomplete"]` gives the cause for each input that was not read whole, and
        `attrs["still_faces"]` the ids of each input's still faces, as the side files record them.

    Raises:
        InputError: If there is no such table, a cell is faulty, or two tables share an input.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    attrs: dict[str, Any] = {"incomplete": {}, "still_faces": {}}
    tables, homes, models = [], dict[str, Path](), dict[str, Path]()
    for file in _result_files(path) if path.is_dir() else [path]:
        table = _read_table(file)
        side = SideFile.read(file) if side_file_of(file).is_file() else None
        names = list(table[SOURCE].unique()) if SOURCE in table else [_source_of(file, side)]
        if path.is_dir() and SOURCE not in table:
            table = pd.concat([table, pd.Series(names[0], table.index, "str", SOURCE)], axis=1)
        for name in names:
            if homes.setdefault(name, file) != file:
                raise InputError(f"{homes[name]} and {file} both hold {name}; move one away.")
        if side:
            _note_inputs(side, file, names, attrs)
        models.setdefault(side.model["version"] if side else "", file)
        tables.append(table)
    if len(models) > 1:
        log.warning("%s and %s may come from different models.", *list(models.values())[:2])
    results = pd.concat(tables, ignore_index=True)
    results.attrs = attrs
    return results


def _result_files(folder: Path) -> list[Path]:
    """Other tables, such as episodes, coding or a trial log, are passed over."""
    paths = sorted(visible_files(folder), key=natural_order)
    found = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES and _is_result(path)]
    if not found:
        raise InputError(f"{folder}: holds no prediction table.")
    return found


def _is_result(path: Path) -> bool:
    if side_file_of(path).is_file():
        return True
    try:
        return path.is_file() and _has_results(
            map(_standard_name, open_table(path, _COLUMNS).header)
        )
    except InputError as error:
        log.warning("Passed over %s", error)
        return False


def _has_results(header: Iterable[str | None]) -> bool:
    names = set(filter(None, header))
    return bool(names & {"success", "confidence"}) and any(n.startswith("AU") for n in names)


def _read_table(path: Path) -> pd.DataFrame:
    cells, problems = read_cells(path, _COLUMNS), Problems(path)
    if not _has_results(map(_standard_name, cells.columns)):
        raise InputError(
            f"{path}: is no prediction table: it needs `success` or `confidence`, and AU columns "
            "such as AU12_r."
        )
    if not {"x_0", "Z_0"} & set(cells.columns):  # then capitals do not mean 3-D points
        cells = cells.rename(
            columns=lambda name: re.sub(r"^[XY]_\d+$", lambda m: m[0].lower(), name)
        )
    columns = {name: _convert(name, column, problems) for name, column in cells.items()}
    if ("frame" in columns) != ("success" in columns):
        problems.add(f"has no {'success' if 'frame' in columns else 'frame'!r} column")
    problems.raise_any()
    table = pd.DataFrame(columns, cells.index).reset_index(drop=True)
    if "video" not in table:  # OpenFace omits keys for a photo, and `face_id` before version 2
        photo = {} if "frame" in table else {"frame": 1, "timestamp": 0.0, "success": 1}
        absent = {**photo, **({} if "face_id" in table else {"face_id": 0})}
        table = pd.concat([pd.DataFrame(absent, table.index), table], axis=1)
    measures = [name for name in table if _standard_name(name) and name not in _NOT_MEASURES]
    table.loc[table["success"] == 0, measures] = np.nan
    keys = [key for key in ("subject", "video", *_KEYS) if key in table]
    return table[[*keys, *table.columns.drop(keys)]]


def _convert(name: Any, cells: pd.Series, problems: Problems) -> Any:
    if name in _TEXT:
        text = cells.astype("string").fillna("").str.strip()
        return text.str.replace(f"^'({FORMULA_START})", r"\1", regex=True).astype("str")
    if name == "frame":
        return to_frames(cells, problems, first=0)
    if not _standard_name(name):
        return cells
    numbers = to_numbers(cells, {"TRUE": "1", "FALSE": "0"})
    if name in _WHOLE_NUMBERS:
        whole = np.isfinite(numbers) & (numbers == np.floor(numbers))
        problems.add_cells(cells[~whole], "must be a whole number")
        return np.where(whole, numbers, 0).astype(np.int64)
    faulty = ~np.isfinite(numbers) if name == "timestamp" else np.isinf(numbers)
    problems.add_cells(cells[faulty], "must be a number")
    if name.endswith("_r"):  # a spreadsheet in another language can turn 2.500 into 2500
        beyond = ~faulty & ((numbers < 0) | (numbers > MAX_LEVEL))
        problems.add_cells(cells[beyond], f"must be from 0 to {MAX_LEVEL}")
    return numbers


def _source_of(table: Path, side: SideFile | None) -> str:
    """The input's path, which is absolute only if the table's is."""
    if not side or len(side.inputs) != 1:
        return str(table)
    return str(side.inputs[0].path) if table.is_absolute() else os.path.relpath(side.inputs[0].path)


def _note_inputs(side: SideFile, table: Path, names: list[str], attrs: dict[str, Any]) -> None:
    for fault in side.faults:
        log.warning("%s: is incomplete: %s", table, fault)
    if side.faults and not any(entry.fault for entry in side.inputs):  # format 1
        attrs["incomplete"][names[0] if len(side.inputs) == 1 else str(table)] = side.faults[0]
    for entry in side.inputs:
        if entry.fault:
            name = _name_in_table(entry.path, names) if entry.frames else str(entry.path)
            attrs["incomplete"][name] = entry.fault
        if entry.still_faces:
            attrs["still_faces"][_name_in_table(entry.path, names)] = entry.still_faces


def _name_in_table(path: Path, names: list[str]) -> str:
    """`source` holds paths as they were typed; the one that ends most like `path` is it."""

    def common_end(name: str) -> int:
        return sum(takewhile(bool, map(str.__eq__, Path(name).parts[::-1], path.parts[::-1])))

    return max(names, key=common_end, default=str(path))
