"""The folder in which a run keeps its checkpoints, cached features and logs."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from dpg_tf.data.cache import code_key, fingerprint
from dpg_tf.errors import DpgError
from dpg_tf.training.devices import Devices
from dpg_tf.training.features import Chunks, write_features

_TRAINER = "dpg_tf.training.run"


@dataclass(frozen=True)
class Workspace:
    folder: Path
    devices: Devices

    def path(self, name: str, *inputs: object) -> Path:
        """Where to keep `name` when it is made from `inputs` by this code: never a stale file."""
        stem, suffix = name.rsplit(".", 1)
        return self.folder / f"{stem}-{fingerprint(code_key(_TRAINER), *inputs)[:16]}.{suffix}"

    def logs(self, checkpoint: Path) -> Path:
        return self.folder / "logs" / checkpoint.stem

    def has(self, path: Path) -> bool:
        return self.devices.from_chief(path.exists)

    def keep_features(
        self, path: Path, chunks: Chunks, shape: tuple[int, ...], dtype: str = "<f4"
    ) -> None:
        """Every worker helps to compute the chunks, and the chief writes them."""
        chunks = self._with_progress(chunks, path.stem.rpartition("-")[0], shape[0])
        if self.devices.is_chief:
            write_features(path, chunks, shape, dtype)
        else:
            _exhaust(chunks)
        self.has(path)  # waits for the chief

    def _with_progress(self, chunks: Chunks, name: str, total: int) -> Chunks:
        with self.devices.progress_bar(f"{name} features", total, "frame") as bar:
            for chunk in chunks:
                yield chunk
                bar.update(len(chunk))


def _exhaust(items: Iterable[object]) -> None:
    for _ in items:
        pass


@contextmanager
def open_workspace(folder: Path, devices: Devices) -> Iterator[Workspace]:
    """Take the chief's `folder` for this run alone, and clear what a killed run half wrote."""
    lock = FileLock(folder / "lock", timeout=0)

    def claim() -> str:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise DpgError(f"{folder}: another training run is using it.") from None
        for draft in folder.glob(".partial-*"):
            shutil.rmtree(draft)
        return str(folder.resolve())

    try:
        if not (shared := Path(devices.from_chief(claim))).is_dir():
            raise DpgError(f"{shared}: this worker cannot see the chief's folder; share it.")
        yield Workspace(shared, devices)
    finally:
        lock.release()
