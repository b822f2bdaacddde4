"""LiteRT and TensorFlow announce themselves from C, with no switch to stop them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

_lock = threading.Lock()


@contextmanager
def silenced() -> Iterator[None]:
    """Discard whatever the process writes to its standard error."""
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
