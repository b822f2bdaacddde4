"""A study's results, listed at once and then read one recording at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.aus import parse_au
from dpg_tf.errors import InputError
from dpg_tf.results.corrections import BASELINE, FACE_NAME, Edit, read_edits
from dpg_tf.results.origin import origin_of
from dpg_tf.results.read import (
    claim,
    corrected,
    records_by_source,
    result_files,
    side_file_if_any,
    source_of,
)
from dpg_tf.results.rows import KEYS, column_names, read_header, read_rows, typed_rows
from dpg_tf.results.schema import SOURCE
from dpg_tf.results.side_file import InputRecord

type Results = str | Path | pd.DataFrame
type Columns = dict[str, np.ndarray]

UNNAMED = "results"

_NAME_COLUMNS = (SOURCE, "video")
_JAW = ("x_0", "y_0", "x_16", "y_16")
_USED = {*KEYS, *_JAW, "face_width", "pose_Ry", "calibrated"}


@dataclass
class Source:
    """One video or photo, as far as it is known before its rows are read.

    Attributes:
        name: The input's path, or else the table's.
        record: What the side file says of it; blank if there is none.
        origin: See `origin_of`.
        rows: How many it has, if its table holds several inputs.
    """

    name: str
    table: Path | None
    aus: list[str]
    record: InputRecord
    origin: dict[str, Any]
    edits: list[Edit] = field(default_factory=list)
    corrections: int = 0
    rows: int | None = None


def list_sources(results: Results) -> list[Source]:
    if isinstance(results, pd.DataFrame):
        return _sources_of_frame(results)
    sources, homes = [], dict[str, Path]()
    for table in result_files(Path(results).expanduser()):
        for source in _sources_of_table(table):
            claim(source.name, table, homes)
            sources.append(source)
    return sources


def read_sources(results: Results, sources: list[Source]) -> Iterator[tuple[int, Columns]]:
    """Each source's place in the list and its corrected columns, of which it may have none."""
    by_table: dict[Path | None, dict[str, int]] = defaultdict(dict)
    for place, source in enumerate(sources):
        by_table[source.table][source.name] = place
    for table, places in by_table.items():
        sizes = {name: sources[place].rows for name, place in places.items()}
        chunks = _table_chunks(table, None in sizes.values()) if table else _frame_chunks(results)
        for name, columns in _split(chunks, sizes):
            if table and columns and (edits := sources[places[name]].edits):
                columns = _arrays(corrected(pd.DataFrame(columns, copy=False), edits, table))
            yield places[name], columns


def as_source(rows: pd.DataFrame, record: InputRecord | None) -> tuple[Source, Columns]:
    """One input's rows that were read already, and have their standard names."""
    aus, record = _aus(list(rows), UNNAMED), record or InputRecord(Path(UNNAMED), "")
    return Source(str(record.path), None, aus, record, origin_of(None, rows)), _arrays(rows)


def _sources_of_table(table: Path) -> Iterator[Source]:
    columns = list(column_names(read_header(table), table).values())
    side, edits = side_file_if_any(table), read_edits(table)
    sizes: dict[str, Any] = Counter()
    if key := _name_column(columns):
        for chunk in read_rows(table, key.__eq__):
            sizes.update(chunk[key].value_counts(sort=False).to_dict())
    sizes = sizes or {source_of(table, side): None}
    records = records_by_source(side, list(sizes)) if side else {}
    if side and side.faults and len(records) == 1:  # format 1 has no fault for each input
        next(iter(records.values())).fault = side.inputs[0].fault or side.faults[0]
    failed = {name: 0 for name, record in records.items() if record.fault and name not in sizes}
    # --openface adds empty columns for the AUs that the model lacks.
    aus = [au for au in _aus(columns, table) if not side or au in side.model.get("aus", [au])]
    origin = origin_of(side, columns)
    for name, rows in {**sizes, **failed}.items():
        own = [edit for edit in edits if edit.source in (None, name)]
        record = records.get(name) or InputRecord(Path(name), "")
        yield Source(name, table, aus, record, origin, own, len(own), rows)


def _sources_of_frame(frame: pd.DataFrame) -> list[Source]:
    """`attrs` stands in for the side files."""
    names = column_names(list(map(str, frame.columns)), UNNAMED)
    columns, key = list(names.values()), _name_column(names.values())
    if frame.empty:
        raise InputError(f"{UNNAMED}: has no rows.")
    sizes: dict[str, Any] = Counter()
    for chunk in _frame_chunks(frame, [key]) if key else ():
        sizes.update(chunk[key].value_counts(sort=False).to_dict())

    def noted(kind: str, name: str) -> Any:
        notes = frame.attrs.get(kind, {})
        return notes.get(name) if key else next(iter(notes.values()), None)

    sources, aus = [], _aus(columns, UNNAMED)
    usual = frame.attrs.get("origin") or origin_of(None, columns)
    for name, rows in (sizes or {UNNAMED: None}).items():
        fault, still = noted("incomplete", name), noted("still_faces", name) or []
        record = InputRecord(Path(name), "", fault=fault, still_faces=still)
        origin = noted("other_origins", name) or usual
        sources.append(
            Source(name, None, aus, record, origin, [], noted("corrections", name) or 0, rows)
        )
    return sources


def _name_column(columns: Iterable[str]) -> str | None:
    return min(set(_NAME_COLUMNS) & set(columns), key=_NAME_COLUMNS.index, default=None)


def _aus(columns: list[str], table: object) -> list[str]:
    aus = sorted(name[:-2] for name in columns if _is_intensity(name))
    if not aus:
        raise InputError(f"{table}: has no intensity column, such as AU12_r.")
    return aus


def _is_intensity(name: str) -> bool:
    return name == f"{parse_au(name)}_r"


def _is_used(name: str) -> bool:
    return name in _USED or name.startswith("visible_") or _is_intensity(name)


def _table_chunks(table: Path, is_single: bool) -> Iterator[pd.DataFrame]:
    return read_rows(
        table, lambda name: _is_used(name) or (name in _NAME_COLUMNS and not is_single)
    )


def _frame_chunks(frame: Any, only: list[str] | None = None) -> Iterator[pd.DataFrame]:
    names = column_names(list(map(str, frame.columns)), UNNAMED)
    kept = (*_NAME_COLUMNS, FACE_NAME, BASELINE)
    used = {p: n for p, n in names.items() if (n in only if only else _is_used(n) or n in kept)}
    cells = pd.DataFrame({name: frame.iloc[:, p].array for p, name in used.items()}, copy=False)
    if "calibrated" in cells:  # a gap where tables were joined
        cells["calibrated"] = cells["calibrated"].fillna(0)
    for start in range(0, len(cells), 2**18):
        yield typed_rows(cells[start : start + 2**18], UNNAMED)


def _split(
    chunks: Iterator[pd.DataFrame], sizes: dict[str, int | None]
) -> Iterator[tuple[str, Columns]]:
    """An input's rows are handed on as soon as they are all there, in whatever order they come."""
    yield from ((name, {}) for name, rows in sizes.items() if rows == 0)
    if whole := [name for name, rows in sizes.items() if rows is None]:
        yield whole[0], _joined([_arrays(chunk) for chunk in chunks])
        return
    held, counts = defaultdict(list), Counter[str]()
    for chunk in chunks:
        columns = _arrays(chunk)
        for name, rows in chunk.groupby(_name_column(chunk), sort=False).indices.items():
            held[name].append({key: column[rows] for key, column in columns.items()})
            counts[name] += len(rows)
            if counts[name] == sizes[name]:
                yield name, _joined(held.pop(name))


def _arrays(rows: pd.DataFrame) -> Columns:
    return {name: column.to_numpy() for name, column in rows.items() if name not in _NAME_COLUMNS}


def _joined(parts: list[Columns]) -> Columns:
    """The parts are emptied on the way, or a long recording would be held twice."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
