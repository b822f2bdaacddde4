"""Reads prediction tables, ours or OpenFace's, into one form."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from dpg_tf.data.table_file import TABLE_SUFFIXES
from dpg_tf.errors import InputError
from dpg_tf.files import natural_order, visible_files
from dpg_tf.labels import naming_source
from dpg_tf.results.corrections import (
    BASELINE,
    FACE_NAME,
    Edit,
    apply_edits,
    corrections_file_of,
    read_edits,
)
from dpg_tf.results.origin import origin_of
from dpg_tf.results.rows import has_results, measures_of, read_header, read_rows
from dpg_tf.results.schema import SOURCE
from dpg_tf.results.side_file import InputRecord, SideFile, side_file_of

log = logging.getLogger(__name__)

PREDICTED_ID = "predicted_face_id"
"""A row's id before corrections, which is the one that the side file knows."""


def read_results(path: str | Path, corrections: bool = True) -> pd.DataFrame:
    """A prediction table, or all of those in a folder, from `dpg predict` or from OpenFace.

    What was not measured is NaN, also where OpenFace writes numbers for a frame with no face.
    Columns that you have added are kept. A folder is searched at any depth, and its rows get a
    `source`: the input that the side file names, or else the table itself.

    Args:
        corrections: Apply those that were made in `dpg review`.

    Returns:
        The rows. `attrs["incomplete"]` gives the cause for each input that was not read whole, and
        `attrs["still_faces"]` the ids of each input's still faces, as the side files record them.
        `attrs["corrections"]` counts those applied to each input. `attrs["origin"]` says what
        made the first input's rows, and `attrs["other_origins"]` each input's that differs.

    Raises:
        InputError: If there is no such table, a cell is faulty, two tables share an input, or a
            table has changed since it was corrected.
    """
    path = Path(path).expanduser()
    attrs: dict[str, Any] = {"incomplete": {}, "still_faces": {}, "corrections": {}}
    origins: dict[str, dict[str, Any]] = {}
    tables, homes, models = [], dict[str, Path](), dict[str, Path]()
    for file in result_files(path):
        edits, side = read_edits(file) if corrections else [], side_file_if_any(file)
        table = corrected(read_uncorrected(file), edits, file)
        names = list(table[SOURCE].unique()) if SOURCE in table else [source_of(file, side)]
        if path.is_dir() and SOURCE not in table:
            table = pd.concat([table, pd.Series(names[0], table.index, "str", SOURCE)], axis=1)
        for name in names:
            claim(name, file, homes)
        origins |= dict.fromkeys(names, origin_of(side, table))
        for edit in edits:
            name = edit.source or names[0]
            attrs["corrections"][name] = attrs["corrections"].get(name, 0) + 1
        if side:
            _note_inputs(side, file, table, names, attrs)
        models.setdefault(side.model["version"] if side else "", file)
        tables.append(table.drop(columns=PREDICTED_ID) if edits else table)
    if len(models) > 1:
        log.warning("%s and %s may come from different models.", *list(models.values())[:2])
    results = pd.concat(tables, ignore_index=True)
    if attrs["corrections"]:  # the other tables have no such columns
        results = results.fillna({FACE_NAME: "", BASELINE: 0})
    # Only the exceptions go by source, since pandas copies `attrs` at every step.
    usual = next(iter(origins.values()), {})
    others = {name: origin for name, origin in origins.items() if origin != usual}
    results.attrs = attrs | {"origin": usual, "other_origins": others}
    return results


def result_files(path: Path) -> list[Path]:
    """The table itself, or a folder's tables without episodes, coding, trial logs and the like."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if not path.is_dir():
        return [path]
    paths = sorted(visible_files(path), key=natural_order)
    found = [file for file in paths if file.suffix.lower() in TABLE_SUFFIXES and _is_result(file)]
    if not found:
        raise InputError(f"{path}: holds no prediction table.")
    return found


def read_uncorrected(table: Path) -> pd.DataFrame:
    return pd.concat(read_rows(table), ignore_index=True)


def corrected(rows: pd.DataFrame, edits: Sequence[Edit], table: Path) -> pd.DataFrame:
    """With `PREDICTED_ID`, if there are edits."""
    if not edits:
        return rows
    with naming_source(corrections_file_of(table)):
        return apply_edits(rows.assign(**{PREDICTED_ID: rows["face_id"]}), edits, measures_of(rows))


def side_file_if_any(table: Path) -> SideFile | None:
    return SideFile.read(table) if side_file_of(table).is_file() else None


def source_of(table: Path, side: SideFile | None) -> str:
    """The input's path, which is absolute only if the table's is."""
    if not side or len(side.inputs) != 1:
        return str(table)
    return str(side.inputs[0].path) if table.is_absolute() else os.path.relpath(side.inputs[0].path)


def claim(name: str, table: Path, homes: dict[str, Path]) -> None:
    """Note in `homes` that `table` holds this input, as no other may."""
    if homes.setdefault(name, table) != table:
        raise InputError(f"{homes[name]} and {table} both hold {name}; move one away.")


def records_by_source(side: SideFile, names: Sequence[str]) -> dict[str, InputRecord]:
    """`source` holds paths as they were typed; the one that ends most like an input's is it.

    An input that gave no rows goes by its own path.
    """
    if len(side.inputs) == len(names) == 1:
        return {names[0]: side.inputs[0]}
    namesakes = defaultdict(list)
    for name in names:
        namesakes[Path(name).name].append(name)
    records = {}
    for record in side.inputs:
        parts, failed = record.path.parts, record.fault and not record.frames
        own = [] if failed else namesakes[record.path.name]
        ends = [(common_end(Path(name).parts, parts), name) for name in own]
        records[max(ends)[1] if ends else str(record.path)] = record
    return records


def common_end(first: Sequence[str], second: Sequence[str]) -> int:
    """How many of their last parts two paths share."""
    return sum(takewhile(bool, map(str.__eq__, first[::-1], second[::-1], strict=False)))


def _is_result(path: Path) -> bool:
    if side_file_of(path).is_file():
        return True
    try:
        return path.is_file() and has_results(read_header(path))
    except InputError as error:
        log.warning("Passed over %s", error)
        return False


def _note_inputs(
    side: SideFile, file: Path, table: pd.DataFrame, names: list[str], attrs: dict[str, Any]
) -> None:
    for fault in side.faults:
        log.warning("%s: is incomplete: %s", file, fault)
    if side.faults and not any(record.fault for record in side.inputs):  # format 1
        attrs["incomplete"][names[0] if len(side.inputs) == 1 else str(file)] = side.faults[0]
    for name, record in records_by_source(side, names).items():
        if record.fault:
            attrs["incomplete"][name] = record.fault
        still = record.still_faces
        if still and name in attrs["corrections"]:
            own = table[(table["success"] == 1) & (table.get(SOURCE, name) == name)]
            is_still = own[PREDICTED_ID].isin(still).groupby(own["face_id"]).all()
            still = is_still.index[is_still].tolist()
        if still:
            attrs["still_faces"][name] = still
