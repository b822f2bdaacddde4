"""The side file of a table: what made it, from what, and whether it is whole."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dpg_tf import __version__
from dpg_tf.files import atomic_file
from dpg_tf.inference.model import Model
from dpg_tf.inference.tables import to_parquet

FORMAT_VERSION = 1


def side_file(table: Path) -> Path:
    return table.with_name(f"{table.name}.json")


def describe_input(path: Path, files: Sequence[Path]) -> dict[str, str]:
    """The place of an input, and a stamp that changes when its files do."""
    stats = [(file.name, file.stat()) for file in files if file.exists()]
    marks = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
    return {
        "path": str(path.resolve()),
        "stamp": hashlib.sha256(ascii(marks).encode()).hexdigest()[:16],
    }


def describe_model(model: Model) -> dict[str, Any]:
    info = model.info
    return {
        "name": model.name,
        "version": model.version,
        "description": info.description,
        "aus": list(info.aus),
    }


def stored(table: Path) -> dict[str, Any]:
    """What the side file says; nothing if the table or a readable side file is missing."""
    try:
        record = json.loads(side_file(table).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record if table.is_file() and isinstance(record, dict) else {}


@dataclass
class Record:
    model: dict[str, Any]
    settings: dict[str, Any]
    inputs: list[dict[str, str]]
    faults: list[str] = field(default_factory=list)

    def is_finished(self, table: Path) -> bool:
        """Whether `table` is the whole result of this very job."""
        return table.is_file() and stored(table) == self._contents(table)

    @contextmanager
    def writing(self, table: Path) -> Iterator[Path]:
        """Yields a file to fill with CSV rows, which then becomes `table` beside its side file."""
        with atomic_file(table) as draft:
            rows = draft.with_name("rows.partial")  # what a killed run leaves is no ".csv"
            yield rows
            if table.suffix.lower() == ".parquet":
                to_parquet(rows, draft)
            else:
                rows.replace(draft)
            table.unlink(missing_ok=True)  # an old table must never stand beside the new record
            with atomic_file(side_file(table)) as side:
                side.write_text(json.dumps(self._contents(draft), indent=1) + "\n")

    def _contents(self, table: Path) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "dpg_tf": __version__,
            "complete": not self.faults,
            **asdict(self),
            "table_bytes": table.stat().st_size,
        }
