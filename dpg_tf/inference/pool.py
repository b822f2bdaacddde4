"""Where a run's inputs are measured: here, on all of this machine's cores, or on a cluster."""

import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dpg_tf.errors import DpgError, InputError
from dpg_tf.files import scratch_beside
from dpg_tf.inference import progress
from dpg_tf.inference.account import Account
from dpg_tf.inference.model import Model
from dpg_tf.inference.scheduling import TaskQueue
from dpg_tf.inference.stream import Stream
from dpg_tf.inference.tasks import Task
from dpg_tf.inference.worker import Result, Setup
from dpg_tf.models.runner import DEVICES, usable_cores

log = logging.getLogger(__name__)

WORTH_SECONDS = 2.0
"""Workers take about a second to start, so they do only for a batch with this much work left."""

_CORES_PER_VIDEO = 3  # decoding, tracking and the model


class Pool:
    """Runs tasks. `options` are further keywords of `Stream`.

    Attributes:
        stream: This process's own. It also describes the model and the table's columns.
    """

    def __init__(
        self,
        jobs: int | None,
        scheduler: str | None,
        model: str | Path | None,
        server: str | None,
        device: str,
        **options: Any,
    ) -> None:
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
            raise InputError(f"`scheduler` must be like tcp://HOST:8786. Received {scheduler!r}.")
        self._jobs, self._scheduler, self._options = checked_jobs(jobs), scheduler, options
        self._model = None if model is None else Path(model).absolute(), server, device
        here = "cpu" if scheduler and not server and device in DEVICES else device
        self.stream = Stream(Model(model, server, here, self._jobs), **options)

    def run(
        self, tasks: Sequence[Task], beside: Path | None = None, alone: bool = False
    ) -> tuple[Account, dict[str, Sequence[pa.RecordBatch]]]:
        """What became of each input, and any rows that came back, both in the order of `tasks`.

        Args:
            beside: A file that is to be written, whose folder a cluster's workers must see.
            alone: Raise the input's error, since there is no other input to go on with.
        """
        account, rows = Account(), {}

        def finish(task: Task, result: Result) -> None:
            if not isinstance(result, InputError):
                account.inputs[task.name], rows[task.name] = result.record, result.rows
                account.skipped += result.skipped
            elif alone:
                raise result
            else:
                account.add_failure(task.name, task.source, result)
            advance()

        with progress.counting_inputs(len(tasks)) as advance, ExitStack() as stack:
            if self._scheduler and tasks:
                if tasks[0].source.is_live:
                    raise InputError("A camera is read by this machine; leave out `scheduler`.")
                marker = stack.enter_context(scratch_beside(beside) if beside else nullcontext())
                with TaskQueue([task.absolute() for task in tasks], finish) as queue:
                    self._run_on_cluster(queue, self._scheduler, marker and marker.absolute())
            else:
                with TaskQueue(tasks, finish) as queue:
                    self._run_here(queue)
        names = [task.name for task in tasks]
        account.inputs = {name: account.inputs[name] for name in names}
        return account, {name: rows[name] for name in names if name in rows}

    def _run_here(self, queue: TaskQueue) -> None:
        limit = min(usable_cores(), _CORES_PER_VIDEO * queue.waiting) if self._jobs else 0
        setup = self._setup(threads=(self._jobs or 0) >= limit)
        if queue.waiting > 1 and self._jobs != 1 and not self.stream.model.is_parallel:
            threading.Thread(target=self._start_processes, args=(queue, setup)).start()
        queue.work_here(self.stream, setup.threads)
        while not queue.ends_within(0.5):  # on Windows, Ctrl-C ends no endless wait
            pass

    def _start_processes(self, queue: TaskQueue, setup: Setup) -> None:
        while queue.seconds_waiting() < WORTH_SECONDS:
            if queue.ends_within(0.02) or not queue.waiting:
                return
        from dpg_tf.inference.processes import WorkerProcess, usable_processes

        warn_once = cache(log.warning)

        def go_on_without(error: Exception) -> None:
            warn_once("warning: going on without a worker that could not start: %s", repr(error))

        for _ in range(min((self._jobs or usable_processes()) - 1, queue.waiting)):
            queue.add_worker(WorkerProcess(), setup, go_on_without)

    def _run_on_cluster(self, queue: TaskQueue, address: str, marker: Path | None) -> None:
        """Dask gets a task for each of its threads and no more, so that the order stays ours."""
        from dpg_tf.inference.cluster import Cluster

        def refuse(error: Exception) -> None:
            if isinstance(error, DpgError):
                raise error
            raise DpgError(
                f"{address}: the cluster cannot run dpg_tf ({error!r}). Its scheduler and workers "
                "need the same installation as this machine."
            ) from error

        cluster, setup, before = Cluster(address), self._setup(False, marker), None
        try:
            while not queue.ends_within(0 if before is None else 1):
                if (threads := cluster.threads()) != before and not threads:
                    log.warning("%s: has no workers; waiting for some.", address)
                more = min(threads, self._jobs or threads) - queue.workers
                for _ in range(min(more, queue.waiting)):
                    queue.add_worker(cluster, setup, refuse)
                before = threads
        finally:
            if not queue.workers:
                cluster.stop()

    def _setup(self, threads: bool, marker: Path | None = None) -> Setup:
        options = dict(self._options)
        if isinstance(neutral := options["neutral"], str | Path):
            options["neutral"] = Path(neutral).absolute()
        return Setup(self._model, options, self.stream.model.describe(), threads, marker)


def checked_jobs(jobs: int | None) -> int | None:
    whole = isinstance(jobs, int | np.integer) and not isinstance(jobs, bool)
    if jobs is not None and not (whole and jobs > 0):
        raise InputError(f"`jobs` must be a whole number from 1. Received {jobs!r}.")
    return jobs and int(jobs)
