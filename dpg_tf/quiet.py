"""LiteRT and TensorFlow print banners from C as they start, with no switch to stop them.

Hiding one redirects the whole process's stderr for a moment. Only a program that owns its
process may allow that, so nothing is redirected outside `hiding_banners`.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path

_allowed = threading.Event()
_lock = threading.Lock()


@contextmanager
def hiding_banners() -> Iterator[None]:
    """For the command line and scripts, around their whole job."""
    _allowed.set()
    try:
        yield
    finally:
        _allowed.clear()


@contextmanager
def silenced() -> Iterator[None]:
    """Wraps a call that prints a banner."""
    with _without_stderr() if _allowed.is_set() else nullcontext():
        yield


@contextmanager
def _without_stderr() -> Iterator[None]:
    with _lock, Path(os.devnull).open("w") as nowhere:
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def load_tensorflow() -> None:
    """Call it before the first import that needs TensorFlow, which takes seconds to load."""
    with silenced():
        import_module("tensorflow")
