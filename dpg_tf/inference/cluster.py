"""Workers on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from dpg_tf.errors import DpgError, InputError, WorkerLostError

try:
    import distributed
except ImportError as error:
    raise DpgError("A cluster needs Dask: install dpg_tf with its extra, [dask].") from error


class Cluster:
    """A connection to a scheduler. Each thread that calls it keeps one of its workers busy."""

    def __init__(self, address: str) -> None:
        self.address = address
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{address}: no Dask scheduler answers there ({error}).") from error

    def threads(self) -> int:
        """Of the workers that it has now."""
        with self._connected():
            return sum(self._client.nthreads().values())

    def call(self, function: Callable[..., Any], *args: object) -> Any:
        with self._connected():
            future = self._client.submit(function, *args, _check_wanted, pure=False)
            if (error := future.exception()) is None:
                return future.result()
        if isinstance(error, distributed.KilledWorker):  # Dask has tried several workers by then
            raise WorkerLostError from error
        raise error

    def stop(self) -> None:
        self._client.close()

    def join(self) -> None:
        """The workers are the cluster's own."""

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask reports this in many ways
            raise DpgError(
                f"{self.address}: the connection to the cluster failed. The same command resumes."
            ) from error


def _check_wanted() -> None:
    """Dask cannot interrupt a task whose client has gone; it only marks it."""
    worker = distributed.get_worker()
    if worker.state.tasks[worker.get_current_task()].state == "cancelled":
        raise CancelledError
