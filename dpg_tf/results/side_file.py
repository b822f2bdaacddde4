"""The side file of a table: what made it, from what, and how much could be measured."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from dpg_tf import __version__
from dpg_tf.files import reading_json

FORMAT_VERSION = 2


def side_file_of(table: Path) -> Path:
    return table.with_name(f"{table.name}.json")


def stamp_of(files: Sequence[Path]) -> str:
    """Changes when the files do, and stays when they are moved."""
    stats = [(file.name, file.stat()) for file in files if file.exists()]
    marks = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    return hashlib.sha256(ascii(marks).encode()).hexdigest()[:16]


@dataclass
class InputRecord:
    """One input of a table. Counts are None if it gave no rows, and in format 1.

    Attributes:
        path: Absolute here, and relative to the table in the file.
        fault: Why it was read in part or not at all.
        hidden: For each part of the face, the share of the faces' rows in which it was hidden.
        still_faces: The ids of faces that never changed, such as a portrait on the wall.
        boxes: By id, where the face was: the text of `BoxKeyframes`.
        head_turn: By id, the mean degrees by which the head was turned to either side.
    """

    path: Path
    stamp: str
    camera: bool = False
    fault: str | None = None
    frames: int | None = None
    frames_with_face: int | None = None
    hidden: dict[str, float] = field(default_factory=dict)
    still_faces: list[int] = field(default_factory=list)
    boxes: dict[str, str] = field(default_factory=dict)
    head_turn: dict[str, float] = field(default_factory=dict)

    def is_now(self, other: InputRecord) -> bool:
        """Whether `other` is this input, unchanged, at the same place or moved."""
        same = self.stamp == other.stamp and not self.camera
        return same and (self.path == other.path or not self.path.exists())


@dataclass
class SideFile:
    """`fields` derives `complete` and `faults` from the inputs.

    Attributes:
        model: `name` (a folder, "default" or a server's URL), and what tells it from others.
        settings: The options that the table was made with.
    """

    model: dict[str, Any]
    settings: dict[str, Any]
    inputs: list[InputRecord]
    complete: bool = True
    faults: list[str] = field(default_factory=list)
    dpg_tf: str = __version__
    format_version: int = FORMAT_VERSION
    table_bytes: int | None = None  # format 1 has this in place of checksums

    @classmethod
    def read(cls, table: Path) -> Self:
        with reading_json(side_file_of(table), FORMAT_VERSION, "a table's side file") as fields:
            inputs = [
                InputRecord(**{**entry, "path": (table.parent / entry["path"]).resolve()})
                for entry in fields["inputs"]
            ]
            known = {name: fields[name] for name in ("complete", "faults", "dpg_tf")}
            known |= {name: fields.get(name) for name in ("format_version", "table_bytes")}
            return cls(dict(fields["model"]), dict(fields["settings"]), inputs, **known)

    def fields(self, table: Path) -> dict[str, Any]:
        """What the file beside `table` holds. It names no folder above the ones in common."""
        folder = table.parent.resolve()
        inputs = [
            entry if entry.camera else replace(entry, path=_relative(entry.path, folder))
            for entry in self.inputs
        ]
        name = self.model["name"]
        faults = [f"{entry.path.as_posix()}: {entry.fault}" for entry in inputs if entry.fault]
        return {
            "dpg_tf": self.dpg_tf,
            "complete": not faults,
            "faults": faults,
            "model": self.model
            | {"name": _relative(name, folder) if isinstance(name, Path) else name},
            "settings": self.settings,
            "inputs": list(map(asdict, inputs)),
        }

    def has_model_of(self, other: SideFile) -> bool:
        return self.model | {"name": ""} == other.model | {"name": ""}

    def has_inputs_of(self, other: SideFile) -> bool:
        return len(self.inputs) == len(other.inputs) and all(
            map(InputRecord.is_now, self.inputs, other.inputs, strict=True)
        )


def _relative(path: Path, folder: Path) -> Path:
    try:
        return Path(os.path.relpath(path, folder))
    except ValueError:  # on Windows, no relative path leads to another drive
        return Path(path.name)
