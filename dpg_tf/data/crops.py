"""Aligned face crops and tracker landmarks for the rows of a label table, cached on disk."""

import logging
import os
import shutil
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

from dpg_tf.data.cache import cache_folder, fingerprint, is_whole, make_once
from dpg_tf.data.crop_file import CropFile
from dpg_tf.data.footage import footage_faults
from dpg_tf.errors import DpgError, InputError
from dpg_tf.labels import Problems

log = logging.getLogger(__name__)

_MAX_THREADS = 8


class Crops:
    """A table's crops, read from disk by row number. Any thread may read.

    Attributes:
        found: (rows,) whether the coded person's face was found. If not, the crop is black.
        key: A hash of all that the crops were made from, for keying what is made from them.
    """

    def __init__(self, files: list[CropFile], rows: list[np.ndarray], side: int) -> None:
        self._files = files
        self._order = np.argsort(np.concatenate(rows))  # of the table's rows in the joined files
        self._starts = np.cumsum([0, *map(len, rows)])
        self.shape = (len(self._order), side, side, 3)
        self.found = self._column("found")
        self.key = fingerprint([file.path.stem for file in files], self._order.tolist())

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: ArrayLike | slice) -> np.ndarray:
        """Index as the first axis of a (rows, side, side, 3) uint8 array."""
        wanted = np.asarray(self._order[rows])  # type: ignore[index]
        flat = wanted.ravel()
        owners = np.searchsorted(self._starts, flat, "right") - 1
        crops = np.empty((len(flat), *self.shape[1:]), np.uint8)
        for owner in np.unique(owners):
            places = np.flatnonzero(owners == owner)
            self._files[owner].read_into(crops, places, flat[places] - self._starts[owner])
        return crops.reshape(*wanted.shape, *self.shape[1:])

    def landmarks(self) -> np.ndarray:
        """(rows, 68, 2) points in iBUG's order and the video's pixels; NaN without a face."""
        return self._column("landmarks")

    def _column(self, name: str) -> np.ndarray:
        return np.concatenate([file.records()[name].copy() for file in self._files])[self._order]


def load_crops(
    table: pd.DataFrame, size: int, border: int = 0, cache: str | Path | None = None
) -> Crops:
    """The crops of a clean table's rows, as `faces.align.crop_face` cuts them.

    Each subject's video is cached on its own, so an interrupted job resumes at the next video,
    tables that share videos share the work, and workers that ask at once divide it.
    """
    problems = Problems()
    problems.add(*footage_faults(table) if len(table) else ["has no rows"])
    problems.raise_any()

    folder, frames = cache_folder(cache_folder(cache) / "crops"), table["frame"].to_numpy()
    files, rows = [], []
    for (_, video), group in table.groupby(["subject", "video"], sort=False).indices.items():
        rows.append(group[np.argsort(frames[group])])
        files.append(CropFile(folder, Path(video), frames[rows[-1]], size, border))
    _make([file for file in files if not is_whole(file.path, file.bytes)], folder)
    _warn(files)
    return Crops(files, rows, size + 2 * border)


def track_landmarks(table: pd.DataFrame, cache: str | Path | None = None) -> np.ndarray:
    """Our tracker's (rows, 68, 2) landmarks for a clean table; NaN where no face was found."""
    return load_crops(table, size=0, cache=cache).landmarks()


def _make(files: list[CropFile], folder: Path) -> None:
    if not files:
        return
    needed, free = sum(file.bytes for file in files), shutil.disk_usage(folder).free
    if needed > free:
        raise DpgError(
            f"{folder}: the face crops need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are "
            "free. Set DPG_CACHE to a folder on a larger disk."
        )
    total, stopped = sum(len(file.frames) for file in files), Event()
    log.info(
        "Finding faces in %s frames of %d video(s); cached in %s", f"{total:,}", len(files), folder
    )
    bar = tqdm(desc="Finding faces", total=total, unit="frame", disable=None)

    def on_frame() -> None:
        if stopped.is_set():
            raise CancelledError
        bar.update()

    def make(file: CropFile, wait: bool) -> bool:
        return make_once(file.path, file.bytes, lambda out: file.write(out, on_frame), wait)

    problems = Problems()
    with bar, ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        try:
            for wait in (False, True):  # first pass over those that other workers are making
                jobs = {pool.submit(make, file, wait): file for file in files}
                files = []
                for job in as_completed(jobs):
                    try:
                        files += [] if job.result() else [jobs[job]]
                    except InputError as error:
                        problems.add(str(error))
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
    problems.raise_any()


def _warn(files: list[CropFile]) -> None:
    for file in files:
        records = file.records()
        if (lost := np.count_nonzero(~records["found"])) > len(records) / 2:
            log.warning("%s: no face in %d of %d coded frames.", file.video, lost, len(records))
        if records["contested"][0]:
            x, y = records["landmarks"][records["found"]].mean((0, 1))
            log.warning(
                "%s: shows several people of much the same size. The labels are taken to describe "
                "the largest, near x=%.0f, y=%.0f; if they don't, crop the video.",
                *(file.video, x, y),
            )
