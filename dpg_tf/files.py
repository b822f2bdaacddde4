"""Atomic writes, locks, JSON with a format version, and the files in a folder."""

import glob
import hashlib
import json
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dpg_tf.errors import DpgError, InputError

log = logging.getLogger(__name__)


@contextmanager
def scratch_beside(path: Path, owner: Path | None = None) -> Iterator[Path]:
    """A hidden folder on the file system of `path`, since only there is a rename atomic.

    An error of writing in it, such as a full disk, is made to name `path`. A caller that has
    `owner` locked may say so; what a killed holder of that lock has left is then cleared away.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            _emptied(path.with_name(f".partial-{_key(owner)}"))
            if owner
            else nullcontext(path.parent) as folder,
            tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch,
        ):
            yield Path(scratch)
    except OSError as error:
        if error.errno and (not error.filename or ".partial-" in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def _emptied(folder: Path) -> Iterator[Path]:
    if folder.is_dir():
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


def _key(path: Path) -> str:
    """Stands for the name, which may be too long to add to."""
    return hashlib.sha256(bytes(Path(path.name))).hexdigest()[:16]


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a path to write, with the same suffix; it replaces `path` if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a file name.")
    with scratch_beside(path) as scratch:
        draft = scratch / f"draft{''.join(path.suffixes[-2:])}"
        yield draft
        draft.replace(path)


def require_vacant(path: str | Path) -> None:
    """Refuse a place that already holds something."""
    path = Path(path)
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path}: already exists; choose another place or remove it first.")


@contextmanager
def atomic_folder(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder to fill; it becomes `path` if the block succeeds.

    If `path` cannot be taken by then, the finished folder is kept beside it.
    """
    path = Path(path).resolve()
    if not overwrite:
        require_vacant(path)
    with scratch_beside(path) as scratch:
        draft, replaced = scratch / "draft", scratch / "replaced"
        draft.mkdir()
        yield draft
        try:
            if path.exists():  # Windows renames onto no folder, not even an empty one
                path.rename(replaced) if overwrite else path.rmdir()
            draft.rename(path)
        except OSError as error:
            kept = draft.rename(f"{path}{scratch.name.replace('.partial', '.finished')}")
            if replaced.exists():
                replaced.rename(path)
            raise DpgError(f"{path}: {error.strerror}. The finished work is in {kept}.") from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make processes that write `path` take turns. The system frees a killed process's lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock_file = path.with_name(f".{_key(path)}.lock")
    lock = FileLock(lock_file)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("%s: waiting for another run that is writing it.", path)
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes no open file, and filelock does it on release
            lock_file.unlink()
        lock.release()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def to_json(fields: Mapping[str, Any], version: int) -> str:
    """Standard JSON with a line per field. Arrays become lists, paths text, and NaN null."""

    def plain(value: Any) -> Any:
        return value.as_posix() if isinstance(value, Path) else value.tolist()

    loose = json.dumps({**fields, "format_version": version}, default=plain)
    strict = json.loads(loose, parse_constant=lambda _: None)
    lines = [f" {json.dumps(name)}: {json.dumps(value)}" for name, value in strict.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def write_json(path: str | Path, fields: Mapping[str, Any], version: int) -> None:
    with atomic_file(path) as draft:
        draft.write_text(to_json(fields, version))


@contextmanager
def reading_json(
    source: object, version: int, kind: str, text: str | bytes | None = None
) -> Iterator[dict[str, Any]]:
    """Yield the fields of the file `source`, or of `text` from there, in formats up to `version`.

    Whatever the block finds amiss in them is reported as damage. `kind` is such as "a graphs file".
    """
    try:
        fields = json.loads(Path(str(source)).read_bytes() if text is None else text)
        if (found := fields["format_version"]) <= version:
            yield fields
            return
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{source}: damaged, or not {kind}: {cause}") from None
    raise InputError(
        f"{source}: has format version {found}, and this release reads up to {version}. "
        "Upgrade dpg_tf."
    )


def visible_files(folder: Path) -> list[Path]:
    """At any depth, without hidden files and folders such as macOS's "._clip.mp4"."""
    names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207 (rglob shows them)
    return [folder / name for name in names]


def natural_order(path: Path) -> list[list[str | int]]:
    """A key that sorts "frame2" before "frame10"."""
    parts = [re.split(r"(\d+)", part) for part in path.parts]
    return [[int(text) if odd % 2 else text for odd, text in enumerate(part)] for part in parts]
