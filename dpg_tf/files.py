"""Atomic writes: a file or folder appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dpg_tf.errors import InputError


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden folder on the file system of `path`, since only there is a rename atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        yield Path(scratch)


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a path to write, with the same suffix; it replaces `path` if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a file name.")
    with _scratch_beside(path) as scratch:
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
    """Yield an empty folder to fill; it becomes `path` if the block succeeds."""
    path = Path(path).resolve()
    if not overwrite:
        require_vacant(path)
    with _scratch_beside(path) as scratch:
        draft = scratch / "draft"
        draft.mkdir()
        yield draft
        if overwrite and path.exists():
            shutil.move(path, scratch / "replaced")
        draft.replace(path)
