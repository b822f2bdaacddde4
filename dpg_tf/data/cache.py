"""Files that are costly to make, named by a hash of all that they were made from."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout


def cache_folder(folder: str | Path | None = None) -> Path:
    """`folder`, or else $DPG_CACHE, or else dpg_tf in the user's cache. A new one is private."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "dpg_tf"
    path = Path(folder or os.environ.get("DPG_CACHE") or usual).expanduser().absolute()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def fingerprint(*parts: object) -> str:
    """A hash of plain data."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def is_whole(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size


def make_once(path: Path, size: int, write: Callable[[BinaryIO], None], wait: bool) -> bool:
    """See that the file of `size` bytes exists; False if another process is making it just now.

    The system drops a killed process's lock, and the next maker writes over its draft.
    """
    draft = path.with_suffix(".partial")
    try:
        with FileLock(path.with_suffix(".lock"), timeout=-1 if wait else 0):
            if not is_whole(path, size):
                try:
                    with draft.open("wb") as file:
                        file.truncate(size)
                        write(file)
                        file.flush()
                        os.fsync(file.fileno())
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
    except Timeout:
        return False
    return True
