"""Where face crops are kept, and for how long.

A cache has an entry for each video and crop size. In a cache that the user names, entries stay.
Otherwise they go when their last lease ends.
"""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from dpg_tf.errors import DpgError

RESUME_DAYS = 7
"""How long an interrupted job's crops wait for it."""
IN_USE = "in use by a running job"

_KEPT, _TEMPORARY = "crops", "temporary-crops"
_ENTRY = re.compile(r"[0-9a-f]{32}-[0-9a-f]{32}")
_RELEASE_0_1_FILE = re.compile(r"[0-9a-f]{32}\.(crops|lock|partial)")

_job_leases: ContextVar[list[Lease] | None] = ContextVar("job_leases", default=None)


class Lease:
    """Keeps entries from being removed, by any process, while this one reads them.

    An entry's name is `SOURCE-VERSION`, and a new version of a source replaces the older ones.
    """

    def __init__(self, cache: str | Path | None, entries: Iterable[str]) -> None:
        named = _named_cache(cache)
        self.folder = named / _KEPT if named else _default_cache() / _TEMPORARY
        self._entries, self._temporary = set(entries), named is None
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._record = self.folder / f"{uuid.uuid4().hex}.lease"
        self._lock = _lock_of(self._record)
        sources = {name.partition("-")[0] for name in self._entries}
        expiry = time.time() - RESUME_DAYS * 86400 if self._temporary else 0
        with _guard(self.folder):
            self._lock.acquire()
            self._record.write_text("\n".join(self._entries))
            for entry in _unleased(self.folder):
                if entry.name.partition("-")[0] in sources or entry.stat().st_mtime < expiry:
                    shutil.rmtree(entry)
            for name in self._entries:
                (self.folder / name).mkdir(exist_ok=True)
                os.utime(self.folder / name)
        if (leases := _job_leases.get()) is not None:
            leases.append(self)

    def release(self, finished: bool = True) -> None:
        """End the lease. An unfinished job's entries stay, so that it can resume."""
        if not self._lock.is_locked:
            return
        self._lock.release()
        if self.folder.is_dir():
            with _guard(self.folder):
                for entry in _unleased(self.folder):
                    if finished and self._temporary and entry.name in self._entries:
                        shutil.rmtree(entry)


@contextmanager
def crop_job() -> Iterator[None]:
    """Keeps the crops that are loaded within it until its end, or beyond if it is interrupted.

    Jobs may be nested; the outermost counts. It also serves as a decorator.
    """
    if _job_leases.get() is not None:
        yield
        return
    leases: list[Lease] = []
    _job_leases.set(leases)
    finished = False
    try:
        yield
        finished = True
    except DpgError:  # a refusal, which the same job would only meet again
        finished = True
        raise
    finally:
        _job_leases.set(None)
        for lease in leases:
            lease.release(finished)


def in_crop_job() -> bool:
    return _job_leases.get() is not None


class CacheContents(NamedTuple):
    folder: Path
    kind: str
    videos: int
    bytes: int


def cache_contents(cache: str | Path | None = None) -> list[CacheContents]:
    """What the default cache holds, and the one named here or by $DPG_CACHE."""
    contents = []
    for folder in _crop_folders(cache):
        with _guard(folder):
            idle = _unleased(folder)
            kinds = {
                IN_USE: set(_matching(folder, _ENTRY)) - set(idle),
                "kept" if folder.name == _KEPT else "left by an interrupted job": idle,
                "left by version 0.1.0": _matching(folder, _RELEASE_0_1_FILE),
            }
            for kind, paths in kinds.items():
                if sizes := [size for size in map(_size, paths) if size]:
                    contents.append(CacheContents(folder, kind, len(sizes), sum(sizes)))
    return contents


def clear_cache(cache: str | Path | None = None) -> None:
    """Remove all that `cache_contents` lists, but for what running jobs use."""
    for folder in _crop_folders(cache):
        with _guard(folder):
            for entry in _unleased(folder):
                shutil.rmtree(entry)
            for file in _matching(folder, _RELEASE_0_1_FILE):
                file.unlink()


def _named_cache(cache: str | Path | None) -> Path | None:
    name = cache or os.environ.get("DPG_CACHE")
    return Path(name).expanduser().absolute() if name else None


def _default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "dpg_tf"


def _crop_folders(cache: str | Path | None) -> list[Path]:
    """Only the named one, if it is given here."""
    roots = {_named_cache(cache), None if cache else _default_cache()}
    folders = {(root / name).resolve() for root in roots if root for name in (_KEPT, _TEMPORARY)}
    return sorted(filter(Path.is_dir, folders))


def _guard(folder: Path) -> FileLock:
    """Held to take leases and remove entries. Garbage collection may re-enter it."""
    return FileLock(folder / "cache.lock", is_singleton=True)


def _lock_of(record: Path) -> FileLock:
    return FileLock(f"{record}.lock", timeout=0, thread_local=False)


def _unleased(folder: Path) -> list[Path]:
    """The entries that no running job uses. The system drops a killed job's lock."""
    leased: set[str] = set()
    for record in folder.glob("*.lease"):
        try:
            with _lock_of(record) as lock:
                record.unlink()
            Path(lock.lock_file).unlink(missing_ok=True)
        except Timeout:
            leased.update(record.read_text().split())
    return [entry for entry in _matching(folder, _ENTRY) if entry.name not in leased]


def _matching(folder: Path, name: re.Pattern[str]) -> list[Path]:
    return [path for path in folder.iterdir() if name.fullmatch(path.name)]


def _size(path: Path) -> int:
    total = 0
    for file in path.rglob("*.crops") if path.is_dir() else [path]:
        with suppress(FileNotFoundError):  # a running job has just renamed its draft
            total += file.stat().st_size
    return total
