"""The place of a table and of the files beside it: what is there already, and what may go."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from dpg_tf.errors import InputError
from dpg_tf.manifest import Manifest, open_manifest
from dpg_tf.results.side_file import FORMAT_VERSION, InputRecord, SideFile, side_file_of, stamp_of
from dpg_tf.results.write import FORMATS, write_batches

EXTRAS = ("plot", "overlay", "events", "eaf")
"""The settings that ask for files beside the table."""

_DECIDE_INTENSITIES = ("neutral", "people", "keep_hidden", "sequence_fps")
_ROWS_AT_ONCE = 4096


class Destination:
    """A table's place, held by one run at a time.

    Attributes:
        stored: The side file of the table that is there now, if any.
    """

    def __init__(self, table: Path, manifest: Manifest) -> None:
        self.table, self._manifest = table, manifest
        self.stored = stored_side_file(table)

    def finished(self, wanted: SideFile, extras: Sequence[Path]) -> SideFile | None:
        """The side file, if the table is the whole, unedited result of this very job."""
        stored = self.stored
        if not (stored and stored.complete and self._has_same_origin(wanted)):
            return None
        names = {*stored.settings, *wanted.settings} - set(EXTRAS)
        names |= {name for name in EXTRAS if wanted.settings.get(name)}
        same = _agree(stored.settings, wanted.settings, names) and all(map(Path.is_file, extras))
        same_size = stored.table_bytes == self.table.stat().st_size  # all that format 1 can tell
        return stored if same and (same_size or self._manifest.is_unchanged(self.table)) else None

    def check(self, wanted: SideFile, extras: Sequence[Path]) -> None:
        """Refuse at once what `replacing` would refuse."""
        if not self._manifest.overwrite:
            refuse_other_model([self.table], wanted)
            if self.stored and any(entry.camera for entry in self.stored.inputs):
                raise InputError(
                    f"{self.table}: holds a camera's recording, which cannot be made again. "
                    "Name another output, or replace it with --overwrite."
                )
            if self.stored and self.stored.format_version < FORMAT_VERSION:
                raise InputError(
                    f"{self.table}: comes from an earlier release, which kept no checksum to show "
                    "that it is unedited. Name another output, or replace it with --overwrite."
                )
        if not self.table.exists() and self._manifest.fields.get("table_bytes"):
            self._manifest.path.unlink(missing_ok=True)  # format 1, of a table that was deleted
        self._manifest.check([self.table, *extras], self._still_valid(wanted))

    @contextmanager
    def replacing(self, wanted: SideFile, extras: Sequence[Path]) -> Iterator[dict[Path, Path]]:
        """Yield drafts of the table and `extras`. The block fills them, and `wanted.inputs`."""
        self.check(wanted, extras)
        keep, fields = self._still_valid(wanted), dict[str, Any]()
        earlier = self.stored.settings if keep and self.stored else {}
        asked = {
            name: wanted.settings.get(name) or earlier[name] for name in {*EXTRAS} & {*earlier}
        }
        with self._manifest.replacing(
            [self.table, *extras], fields, FORMAT_VERSION, keep
        ) as drafts:
            yield drafts
            fields |= wanted.fields(self.table) | {"settings": wanted.settings | asked}

    def _has_same_origin(self, wanted: SideFile) -> bool:
        stored = self.stored
        return bool(stored and stored.has_model_of(wanted) and stored.has_inputs_of(wanted))

    def _still_valid(self, wanted: SideFile) -> list[Path]:
        """Earlier events and pictures stay for as long as the intensities that they show do."""
        valid = (
            self.stored
            and self._has_same_origin(wanted)
            and _agree(self.stored.settings, wanted.settings, _DECIDE_INTENSITIES)
        )
        return [path for path in self._manifest.files if valid and path != self.table]


def _agree(first: dict[str, Any], second: dict[str, Any], names: Iterable[str]) -> bool:
    """A setting that an earlier release did not have was off."""
    return all((first.get(name) or None) == (second.get(name) or None) for name in names)


@contextmanager
def open_destination(table: Path, overwrite: bool) -> Iterator[Destination]:
    with open_manifest(side_file_of(table), overwrite) as manifest:
        yield Destination(table, manifest)


def write_result(
    table: Path,
    source: Path,
    model: dict[str, Any],
    settings: dict[str, Any],
    predict: Callable[[], pa.RecordBatch],
    overwrite: bool,
) -> InputRecord:
    """Write the rows that `predict` gives for one file, once their place has proved free."""
    if table.is_dir() or table.suffix[1:].lower() not in FORMATS:
        raise InputError(f"{table}: the output must be a .csv or .parquet file.")
    refuse_replacing_inputs([source], [table])
    record = InputRecord(source.resolve(), stamp_of([source]))
    with (
        open_destination(table, overwrite) as destination,
        destination.replacing(SideFile(model, settings, [record]), []) as drafts,
    ):
        rows = predict()
        record.frames, record.frames_with_face = len(rows), int(rows["success"].to_numpy().sum())
        pieces = (rows.slice(start, _ROWS_AT_ONCE) for start in range(0, len(rows), _ROWS_AT_ONCE))
        write_batches(drafts[table], rows.schema, pieces)
    return record


def stored_side_file(table: Path) -> SideFile | None:
    try:
        return SideFile.read(table) if table.is_file() else None
    except FileNotFoundError, InputError:
        return None


def refuse_other_model(tables: Iterable[Path], wanted: SideFile) -> None:
    """Another model gives other values, which must not slip into a study that is under way."""
    others = [t for t in tables if (s := stored_side_file(t)) and not s.has_model_of(wanted)]
    if others:
        more = f" and {len(others) - 1:,} more" * (len(others) > 1)
        raise InputError(
            f"{others[0]}{more}: made by another model, or another version of this one, whose "
            "values differ. Name that model with --model, name another output, or do all again "
            "with --overwrite."
        )


def refuse_replacing_inputs(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        stat = path.stat()
        return stat.st_dev, stat.st_ino

    taken = {identity(path) for path in inputs if path.exists()}
    for output in outputs:
        if output.exists() and identity(output) in taken:
            raise InputError(f"{output}: is an input, and would be overwritten by the output.")
