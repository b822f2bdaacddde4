"""Runs one stage of a pipeline in a thread of its own."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

_single_threaded = ContextVar("single_threaded", default=False)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Within this, all stages take turns on the caller's thread, and so use one core."""
    token = _single_threaded.set(True)
    try:
        yield
    finally:
        _single_threaded.reset(token)


def is_single_threaded() -> bool:
    return _single_threaded.get()


def prefetch[T](items: Iterable[T], depth: int = 1) -> Generator[T]:
    """The items (none may be None) and any error, in order, made up to `depth` items early."""
    if is_single_threaded():
        yield from items
        return
    iterator, worker = iter(items), ThreadPoolExecutor(1)
    try:
        pending = deque(worker.submit(next, iterator, None) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(worker.submit(next, iterator, None))
            yield item
    finally:
        worker.shutdown(cancel_futures=True)
