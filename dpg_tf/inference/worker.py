"""What runs in a worker, be it a process on this machine or a thread of a Dask cluster."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from uuid import uuid4

from dpg_tf import __version__
from dpg_tf.errors import DpgError, InputError
from dpg_tf.inference import progress
from dpg_tf.inference.model import Model
from dpg_tf.inference.stream import Stream
from dpg_tf.inference.tasks import Outcome, Task
from dpg_tf.prefetch import single_threaded

Result = Outcome | InputError

_opened = threading.local()


@dataclass(frozen=True)
class Setup:
    """What a worker needs to give the rows that the parent would give.

    Attributes:
        model: Its folder, server and device.
        options: Further keywords of `Stream`.
        description: The parent's `Model.describe()`.
        threads: Whether a video may keep more than one core busy.
        marker: A folder that the parent has made beside the output.
    """

    model: tuple[Path | None, str | None, str]
    options: dict[str, Any]
    description: dict[str, Any]
    threads: bool
    marker: Path | None = None
    release: str = __version__
    run_id: str = field(default_factory=lambda: uuid4().hex)


def attempt(task: Task, stream: Stream, threads: bool) -> Result:
    with nullcontext() if threads and not task.source.is_photo else single_threaded():
        try:
            return task.run(stream)
        except InputError as error:
            return error.with_traceback(None)  # which would hold on to frames


def work(
    setup: Setup, tasks: Sequence[Task], check: Callable[[], None] = lambda: None
) -> tuple[list[Result], list[logging.LogRecord]]:
    """The tasks' results, and what they logged. `check` raises if the run has been stopped."""
    records, thread = SimpleQueue[logging.LogRecord](), threading.get_ident()
    log, handler = logging.getLogger("dpg_tf"), QueueHandler(records)
    handler.addFilter(lambda record: record.thread == thread)
    log.addHandler(handler)
    try:
        stream = _stream(setup)
        while not records.empty():  # the parent has said the same of its own stream
            records.get()
        with progress.watched(check, bars=False):
            results = [attempt(task, stream, setup.threads) for task in tasks]
    finally:
        log.removeHandler(handler)
    return results, [records.get() for _ in range(records.qsize())]


def _stream(setup: Setup) -> Stream:
    if getattr(_opened, "run_id", None) != setup.run_id:
        if setup.release != __version__:
            raise DpgError(f"A worker has dpg_tf {__version__}, and this is {setup.release}.")
        if setup.marker and not setup.marker.exists():
            raise DpgError(
                f"{setup.marker.parent}: a worker does not see this folder. Inputs and outputs "
                "must lie on a file system that all machines share, under the same paths."
            )
        stream = Stream(Model(*setup.model, cores=1), **setup.options)
        if stream.model.describe() | {"name": ""} != setup.description | {"name": ""}:
            raise DpgError(f"{stream.model.name}: a worker finds another version of this model.")
        _opened.stream, _opened.run_id = stream, setup.run_id
    return _opened.stream
