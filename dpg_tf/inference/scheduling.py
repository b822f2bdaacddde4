"""One queue of tasks, from which this process, local workers and a cluster's workers take."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol

from dpg_tf.errors import InputError, WorkerLostError
from dpg_tf.inference import progress
from dpg_tf.inference.stream import Stream
from dpg_tf.inference.tasks import Task
from dpg_tf.inference.worker import Result, Setup, attempt, work

log = logging.getLogger(__name__)

_PHOTOS_AT_ONCE = 16  # to spread the cost of a message


class Worker(Protocol):
    def call(self, function: Callable[..., Any], *args: object) -> Any:
        """Run it there. Raises `WorkerLostError` if that kills the worker."""

    def stop(self) -> None:
        """From another thread: end the present call and all later ones."""

    def join(self) -> None:
        """Wait for its end."""


class TaskQueue:
    """Hands out tasks to whoever is free, and passes each result to `finish`, one at a time.

    Leaving its `with` block stops all workers, and raises any error that has ended the run.
    """

    def __init__(self, tasks: Sequence[Task], finish: Callable[[Task, Result], None]) -> None:
        self._waiting, self._finish = deque(tasks), finish
        self._total = self._unfinished = len(tasks)
        self._began = self._last_taken = monotonic()
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._feeders: list[tuple[threading.Thread, Worker]] = []
        self._is_sorted = False
        self._error: BaseException | None = None

    def __enter__(self) -> TaskQueue:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        with self._lock:
            self._ended.set()
        for worker in {worker for _, worker in self._feeders}:
            worker.stop()
        for thread, _ in self._feeders:
            thread.join()
        if self._error and (error is None or isinstance(error, CancelledError)):
            raise self._error

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def workers(self) -> int:
        return len(self._feeders)

    def seconds_waiting(self) -> float:
        """How long the waiting tasks would take, if they are like those so far."""
        now, taken = monotonic(), max(self._total - self.waiting, 1)
        return self.waiting * max((now - self._began) / taken, now - self._last_taken)

    def ends_within(self, seconds: float) -> bool:
        return not self._unfinished or self._ended.wait(seconds)

    def work_here(self, stream: Stream, threads: bool) -> None:
        """Run tasks in this thread until none is waiting."""
        with progress.watched(self._check, bars=True):
            while tasks := self._take(1):
                self._deliver(tasks, [attempt(tasks[0], stream, threads)])

    def add_worker(
        self, worker: Worker, setup: Setup, cannot_start: Callable[[Exception], None]
    ) -> None:
        """A thread feeds it, once it has its model ready."""
        thread = threading.Thread(target=self._feed, args=(worker, setup, cannot_start))
        with self._lock:
            if not self._ended.is_set():
                thread.start()
                self._feeders.append((thread, worker))

    def _feed(
        self, worker: Worker, setup: Setup, cannot_start: Callable[[Exception], None]
    ) -> None:
        try:
            try:
                worker.call(work, setup, [])
            except Exception as error:
                # Ctrl-C also ends a worker that is just starting, a moment before it ends the run.
                return None if self._ended.wait(0.5) else cannot_start(error)
            self._sort()
            while tasks := self._take(_PHOTOS_AT_ONCE):
                self._send(worker, setup, tasks)
        except BaseException as error:
            with self._lock:
                if not self._ended.is_set():
                    self._error = error
                    self._ended.set()
        finally:
            worker.join()

    def _send(self, worker: Worker, setup: Setup, tasks: list[Task], again: bool = False) -> None:
        self._check()
        try:
            results, records = worker.call(work, setup, tasks)
        except WorkerLostError:
            self._check()
            if again:
                cause = "it ended a worker twice, by a crash or for lack of memory."
                return self._deliver(tasks, [InputError(cause)])
            log.warning("warning: a worker has died; %s is begun again.", tasks[0].name)
            for task in tasks:  # singly, to find the one that is to blame
                self._send(worker, setup, [task], again=True)
        else:
            for record in records:
                if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
                    logger.handle(record)
            self._deliver(tasks, results)

    def _sort(self) -> None:
        """Largest first, so that no long video is begun last and keeps all the others waiting."""
        with self._lock:
            if not self._is_sorted:
                self._waiting = deque(sorted(self._waiting, key=_size, reverse=True))
            self._is_sorted = True

    def _take(self, photos: int) -> list[Task]:
        """The next video, or up to so many photos; fewer near the end, so that all end together."""
        with self._lock:
            if self._ended.is_set() or not (waiting := self._waiting):
                return []
            tasks, most = [waiting.popleft()], min(photos, len(waiting) // (2 * self.workers + 2))
            while len(tasks) < most and tasks[0].source.is_photo and waiting[0].source.is_photo:
                tasks.append(waiting.popleft())
            self._last_taken = monotonic()
            return tasks

    def _deliver(self, tasks: Sequence[Task], results: Sequence[Result]) -> None:
        with self._lock:
            for task, result in zip(tasks, results, strict=True):
                self._finish(task, result)
            self._unfinished -= len(tasks)
            if not self._unfinished:
                self._ended.set()

    def _check(self) -> None:
        if self._ended.is_set():
            raise CancelledError


def _size(task: Task) -> int:
    """Photos count as 0, which keeps them together and in their order."""
    with suppress(OSError):
        return 0 if task.source.is_photo else sum(file.stat().st_size for file in task.source.files)
    return 0
