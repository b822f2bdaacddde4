"""A reviewer's corrections to a table. They lie in a file beside it; the table is never altered."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from dpg_tf.errors import InputError
from dpg_tf.files import atomic_file, reading_json, sha256
from dpg_tf.results.schema import SOURCE

FORMAT_VERSION = 1
FACE_NAME, BASELINE = "face_name", "baseline"
MAX_FACE_ID, MAX_NAME_LENGTH = 10**9, 200

# For each action, the fields that it needs and those that it may have.
_FIELDS = {
    "merge": ({"face_id", "into"}, set()),
    "split": ({"face_id", "into", "start"}, {"end"}),
    "name": ({"face_id", "name"}, set()),
    "drop": ({"face_id"}, set()),
    "exclude": ({"start"}, {"end", "face_id"}),
    "baseline": ({"start"}, {"end", "face_id"}),
}


def corrections_file_of(table: Path) -> Path:
    return table.with_name(f"{table.name}.corrections.json")


@dataclass(frozen=True)
class Edit:
    """One correction. Its ids are those that the edits before it have left.

    Attributes:
        action: merge, split, name, drop, exclude or baseline.
        face_id: None stands for every face.
        into: The id that the rows get.
        start, end: It holds the frames with start <= timestamp < end; with no end, all the rest.
        source: Which input it is about, in a table that has the column `source`.
    """

    action: str
    face_id: int | None = None
    into: int | None = None
    name: str | None = None
    start: float | None = None
    end: float | None = None
    source: str | None = None

    def __post_init__(self) -> None:
        if self.action not in _FIELDS:
            raise InputError(f"An action is one of {', '.join(_FIELDS)}. Received {self.action!r}.")
        needed, optional = _FIELDS[self.action]
        given = self.fields().keys() - {"action", "source"}
        if not needed <= given <= needed | optional:
            raise InputError(f"{self.action} needs {sorted(needed)}. Received {sorted(given)}.")
        for face_id in (self.face_id, self.into):
            if face_id is not None and not (type(face_id) is int and 0 <= face_id <= MAX_FACE_ID):
                raise InputError(f"A face's id is a whole number from 0. Received {face_id!r}.")
        for time in (self.start, self.end):
            if time is not None and not (type(time) in (int, float) and math.isfinite(time)):
                raise InputError(f"A time is a number of seconds. Received {time!r}.")
        if self.start is not None and self.end is not None and self.end <= self.start:
            raise InputError(f"A stretch must end after its start. Received {self.fields()}.")
        name = "" if self.name is None else self.name
        if not (isinstance(name, str) and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
            raise InputError(f"A name is one line of up to {MAX_NAME_LENGTH} characters.")

    def fields(self) -> dict[str, str | int | float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass
class Corrections:
    """What the file beside a table holds.

    Attributes:
        table_sha256: The checksum of the table that they were made for.
        reviewed: The inputs that were checked, by `source`; "" in a table without that column.
    """

    table_sha256: str = ""
    edits: list[Edit] = field(default_factory=list)
    reviewed: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, table: Path) -> Self:
        """Empty if there is no file. They may be stale; `read_edits` checks that."""
        path = corrections_file_of(table)
        if not path.exists():
            return cls()
        with reading_json(path, FORMAT_VERSION, "a corrections file") as fields:
            edits = [Edit(**edit) for edit in fields["edits"]]
            return cls(str(fields["table_sha256"]), edits, list(map(str, fields["reviewed"])))

    def write(self, table: Path) -> None:
        """With a line for each edit, so that people and `git diff` can read it."""
        edits = ",".join(f"\n  {json.dumps(e.fields(), ensure_ascii=False)}" for e in self.edits)
        with atomic_file(corrections_file_of(table)) as draft:
            draft.write_text(
                f'{{\n "format_version": {FORMAT_VERSION},\n'
                f' "table_sha256": {json.dumps(self.table_sha256)},\n'
                f' "reviewed": {json.dumps(self.reviewed)},\n "edits": [{edits}\n ]\n}}\n',
                encoding="utf-8",
            )


def read_edits(table: Path) -> list[Edit]:
    """The edits beside a table, if any.

    Raises:
        InputError: If the table has changed since they were made, as ids may then have too.
    """
    corrections = Corrections.read(table)
    if corrections.edits and corrections.table_sha256 != sha256(table):
        raise InputError(
            f"{corrections_file_of(table)}: was made for an earlier version of {table.name}. "
            "Keep or discard these corrections in `dpg review`, or remove the file."
        )
    return corrections.edits


def resolve_edits(table: pd.DataFrame, edits: Sequence[Edit]) -> pd.DataFrame:
    """For each row: its `face_id` and `face_name`, and if it is `dropped`, `excluded`, `baseline`.

    `table` needs `frame`, `face_id`, `timestamp` and `success`.

    Raises:
        InputError: If an edit is about no face, or would put one face twice in a frame.
    """
    ids, names = table["face_id"].to_numpy().copy(), np.full(len(table), "", object)
    frames, times = table["frame"].to_numpy(), table["timestamp"].to_numpy()
    found = table["success"].to_numpy() == 1
    marks = {action: np.zeros(len(table), bool) for action in ("drop", "exclude", "baseline")}
    inputs = table.groupby(SOURCE, sort=False).indices if SOURCE in table else {}
    for edit in edits:
        rows = inputs.get(edit.source, np.arange(0)) if inputs else np.arange(len(table))
        rows = rows[~marks["drop"][rows]]
        own = rows if edit.face_id is None else rows[ids[rows] == edit.face_id]
        if edit.face_id is not None and not found[own].any():
            raise InputError(f"There is no face {edit.face_id} to {edit.action}.")
        if edit.start is not None:
            end = math.inf if edit.end is None else edit.end
            own = own[(edit.start <= times[own]) & (times[own] < end)]
        if edit.action in marks:
            marks[edit.action][own] = True
        elif edit.action == "name":
            names[own] = edit.name
        else:
            other, seen = rows[ids[rows] == edit.into], found & ~marks["exclude"]
            if edit.action == "merge" and not found[other].any():
                raise InputError(f"There is no face {edit.into} to merge into.")
            if not found[own].any():
                raise InputError(f"Face {edit.face_id} is not seen in that stretch.")
            together = np.intersect1d(frames[own[seen[own]]], frames[other[seen[other]]])
            if len(together):
                raise InputError(
                    f"Faces {edit.face_id} and {edit.into} are seen together, first in frame "
                    f"{together[0]}, so they are not one person. If one is false there, exclude it."
                )
            inherited = names[own[0]] if edit.action == "merge" else ""
            ids[own] = edit.into
            names[np.r_[own, other]] = next(filter(None, names[other[:1]]), inherited)
    flags = {"dropped": marks["drop"], "excluded": marks["exclude"], BASELINE: marks["baseline"]}
    return pd.DataFrame({"face_id": ids, FACE_NAME: names, **flags}, table.index)


def apply_edits(
    table: pd.DataFrame, edits: Sequence[Edit], measures: Sequence[str]
) -> pd.DataFrame:
    """The corrected table. `measures` are the columns that are empty where `success` is 0.

    An excluded row becomes one without a face. A dropped face's rows go, but each frame keeps a
    row. `face_name` and `baseline` (0 or 1) are added if an edit names a face or marks a baseline.
    """
    if not edits:
        return table
    resolved, actions = resolve_edits(table, edits), {edit.action for edit in edits}
    dropped, table = resolved["dropped"], table.assign(face_id=resolved["face_id"])
    if "name" in actions:
        table[FACE_NAME] = resolved[FACE_NAME].mask(dropped, "").astype("str")
    if "baseline" in actions:
        table[BASELINE] = (resolved[BASELINE] & ~dropped).astype(np.int64)
    blank = dropped | resolved["excluded"]
    table.loc[blank, [name for name in measures if name in table]] = np.nan
    table.loc[blank, [name for name in ("success", "confidence") if name in table]] = 0

    # A row that only stands for its frame takes a remaining id, or the dropped face would linger.
    source = table[SOURCE] if SOURCE in table else pd.Series("", table.index)
    remaining = table["face_id"].where(table["success"] == 1).groupby(source).transform("min")
    table["face_id"] = table["face_id"].mask(dropped, remaining.fillna(0).astype(np.int64))
    keys = pd.DataFrame({SOURCE: source, "frame": table["frame"], "face_id": table["face_id"]})
    best_first = keys.iloc[np.lexsort([table["success"] == 0, dropped])]
    spare = best_first.duplicated() | (dropped & best_first.duplicated([SOURCE, "frame"]))
    return table[~spare.reindex(table.index)].reset_index(drop=True)
