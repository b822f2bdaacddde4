"""Worker processes on this machine. A worker imports this first, so it imports nothing slow."""

import _thread
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import loky  # unlike multiprocessing, it does not run the user's script again in each worker
import psutil

from dpg_tf.errors import WorkerLostError
from dpg_tf.quiet import hiding_banners, silenced

WORKER_BYTES = 600 * 10**6

_CGROUP_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
_SECONDS_TO_CLEAR_UP = 5
_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # a large frame is no leak
}

_busy = threading.Lock()


def usable_processes() -> int:
    """One for each core that affinity and cgroups allow, as far as the memory goes."""
    memory = psutil.virtual_memory().available + WORKER_BYTES  # this process has its share
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            memory = min(memory, int(Path(path).read_text()))
    return max(min(loky.cpu_count(), memory // WORKER_BYTES), 1)


class WorkerProcess:
    """One process with an executor of its own, so that its death costs no other its work.

    It starts with the first call, and again after it has died. It ends as soon as its pipe from
    the parent closes, which also happens when the parent is killed.
    """

    def __init__(self) -> None:
        self._far_end, self._near_end = Pipe(duplex=False)
        self._executor: loky.ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., Any], *args: object) -> Any:
        self._executor = self._executor or loky.ProcessPoolExecutor(
            1, initializer=_follow_parent, initargs=(self._far_end,), env=_ENVIRONMENT
        )
        try:
            return self._executor.submit(_call, function, *args).result()
        except loky.BrokenProcessPool as error:
            self.join()
            raise WorkerLostError from error

    def stop(self) -> None:
        """From any thread."""
        self._near_end.send(None)  # closing would not do if a fork has inherited the pipe

    def join(self) -> None:
        if self._executor:
            self._executor.shutdown()
        self._executor = None


def _follow_parent(pipe: Connection) -> None:
    def end_with_parent() -> None:
        with suppress(OSError):
            pipe.poll(None)
        _thread.interrupt_main(signal.SIGTERM)
        _busy.acquire(timeout=_SECONDS_TO_CLEAR_UP)
        os._exit(0)

    def terminate(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # a second must not disturb the clearing up
        if _busy.locked():
            raise KeyboardInterrupt
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    signal.signal(signal.SIGTERM, terminate)
    threading.Thread(target=end_with_parent, daemon=True).start()
    from dpg_tf.faces.lite import start_litert

    with hiding_banners(), silenced():
        start_litert()


def _call(function: Callable[..., Any], *args: object) -> Any:
    try:
        with _busy:
            return function(*args)
    except KeyboardInterrupt:  # which has removed the drafts on its way here
        os._exit(0)
