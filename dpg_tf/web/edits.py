"""Changes to the corrections file. Each is made to the file as it is then, so tabs lose nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dpg_tf.errors import InputError
from dpg_tf.files import locked, sha256
from dpg_tf.results.corrections import Corrections, Edit, corrections_file_of, resolve_edits
from dpg_tf.web.recording import Recording
from dpg_tf.web.tables import load_table


def add_edit(recording: Recording, fields: dict[str, Any]) -> Edit:
    """A split that names no id gets one that no face has had."""
    with _changing(recording) as corrections:
        if fields.get("action") == "split" and "into" not in fields:
            used = [edit.into or 0 for edit in edits_of(corrections, recording.source)]
            fields = fields | {"into": 1 + max([int(recording.predicted["face_id"].max()), *used])}
        edit = _edit(fields | {"source": recording.source})
        if edit.start is not None and not recording.has_times:
            raise InputError("This table has no timestamps, so no stretch of it can be corrected.")
        corrections.edits.append(edit)
        _check(corrections, recording)
    return edit


def remove_edit(recording: Recording, fields: dict[str, Any]) -> None:
    edit = _edit(fields)
    with _changing(recording) as corrections:
        if edit not in edits_of(corrections, recording.source):
            raise InputError("That correction has been removed already.")
        del corrections.edits[-1 - corrections.edits[::-1].index(edit)]
        try:
            _check(corrections, recording)
        except InputError as error:
            raise InputError(f"A later correction needs this one. {error}") from None


def set_reviewed(recording: Recording, reviewed: bool) -> None:
    name = recording.source or ""
    with _changing(recording) as corrections:
        others = [other for other in corrections.reviewed if other != name]
        corrections.reviewed = others + [name] * reviewed


def settle_stale(table: Path, keep: bool) -> None:
    """Keep or discard the corrections of an earlier table. Discarded ones are set aside."""
    path, whole = corrections_file_of(table), load_table(table)
    with locked(path):
        corrections = Corrections.read(table)
        if not is_stale(corrections, whole.sha256):
            return
        if not keep:
            path.replace(path.with_suffix(f".{sha256(path)[:8]}.discarded"))
            return
        try:
            for own in whole.inputs.values():
                if edits := edits_of(corrections, own.source):
                    resolve_edits(whole.rows.iloc[own.places], edits)
            sources = {own.source for own in whole.inputs.values()}
            if None not in sources and (lost := {e.source for e in corrections.edits} - sources):
                raise InputError(f"It has no rows of {lost.pop() or 'their video'}.")
        except InputError as error:
            raise InputError(f"They do not fit the new table. {error}") from None
        Corrections(whole.sha256, corrections.edits).write(table)


def edits_of(corrections: Corrections, source: str | None) -> list[Edit]:
    return [edit for edit in corrections.edits if source in (None, edit.source)]


def is_stale(corrections: Corrections, version: str) -> bool:
    return bool(corrections.edits) and corrections.table_sha256 != version


@contextmanager
def _changing(recording: Recording) -> Iterator[Corrections]:
    with locked(corrections_file_of(recording.table)):
        corrections = Corrections.read(recording.table)
        if is_stale(corrections, recording.version):
            raise InputError("First keep or discard the corrections of the earlier table.")
        if corrections.table_sha256 != recording.version:
            corrections = Corrections(recording.version)
        yield corrections
        corrections.write(recording.table)


def _edit(fields: dict[str, Any]) -> Edit:
    try:
        return Edit(**fields)
    except TypeError:
        raise InputError(f"That is no correction: {fields}.") from None


def _check(corrections: Corrections, recording: Recording) -> None:
    resolve_edits(recording.predicted, edits_of(corrections, recording.source))
