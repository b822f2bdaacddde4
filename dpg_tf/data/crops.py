"""Aligned face crops and meshes for the rows of a label table, cached on disk."""

import hashlib
import logging
import os
import shutil
import weakref
from collections import defaultdict
from collections.abc import Hashable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

from dpg_tf.data.cache import fingerprint
from dpg_tf.data.coded_person import FACE_COLUMNS, Box, locate_faces, needs_ids, people_of
from dpg_tf.data.crop_cache import Lease, in_crop_job
from dpg_tf.data.crop_entry import MESH_BYTES, MESH_SHAPE, NO_FACE, CropEntry, Tracking, entry_name
from dpg_tf.data.footage import footage_faults
from dpg_tf.errors import DpgError, InputError
from dpg_tf.faces.mesh import ibug68
from dpg_tf.labels import Problems

log = logging.getLogger(__name__)

_MAX_THREADS = 8
_MAX_WARNINGS = 10
_MESH_BLOCK = 4096

Request = tuple[CropEntry, np.ndarray]
"""A video's entry, and the ascending frames that are wanted of it."""


class Crops:
    """A table's crops, read from disk by row number. Any thread may read.

    Attributes:
        found: (rows,) whether the coded person's face was found. If not, the crop is black.
        key: A hash of all that the crops were made from, for keying what is made from them.
    """

    def __init__(self, places: list[tuple[Path, int] | None], side: int, key: str) -> None:
        """`places` has the file and offset of each row's face."""
        self.shape = (len(places), side, side, 3)
        self.found = np.array([place is not None for place in places])
        self.key = fingerprint(key, np.flatnonzero(~self.found).tolist())
        self._files = list({place[0]: None for place in places if place})
        numbers = {path: number for number, path in enumerate(self._files)}
        self._places = np.array([(numbers[at[0]], at[1]) if at else (-1, 0) for at in places])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: ArrayLike | slice) -> np.ndarray:
        """Index as the first axis of a (rows, side, side, 3) uint8 array."""
        return self._read(rows, MESH_BYTES, np.zeros(self.shape[1:], np.uint8))

    def meshes(self, rows: ArrayLike | slice) -> np.ndarray:
        """The (n, 468, 3) float32 meshes of some rows in the video's pixels; NaN without a face."""
        return self._read(rows, 0, np.full(MESH_SHAPE, np.nan, "<f4"))

    def landmarks(self) -> np.ndarray:
        """(rows, 68, 2) points in iBUG's order and the video's pixels; NaN without a face."""
        blocks = (slice(start, start + _MESH_BLOCK) for start in range(0, len(self), _MESH_BLOCK))
        return np.concatenate([ibug68(self.meshes(block)) for block in blocks])

    def _read(self, rows: ArrayLike | slice, skip: int, blank: np.ndarray) -> np.ndarray:
        """A memory map would keep all that it read resident."""
        places = self._places[rows, :]  # type: ignore[index]
        files, offsets = places.reshape(-1, 2).T
        items = np.empty((len(files), *blank.shape), blank.dtype)
        items[files < 0] = blank
        for number in np.unique(files[files >= 0]):
            with self._files[number].open("rb", buffering=0) as file:
                for item in np.flatnonzero(files == number):
                    file.seek(offsets[item] + skip)
                    if file.readinto(items[item].data) != blank.nbytes:
                        raise OSError(f"{file.name}: was cut short in use; run the job again.")
        return items.reshape(*places.shape[:-1], *blank.shape)


def load_crops(
    table: pd.DataFrame, size: int, border: int = 0, cache: str | Path | None = None
) -> Crops:
    """The crops of a clean table's rows, as `faces.align.crop_face` cuts them. It needs no AUs.

    Each video is cached on its own, so an interrupted job resumes at the next video, tables that
    share frames share the work, and workers that ask at once divide it. Unless `cache` or
    $DPG_CACHE names a folder, the crops leave the disk at the end of the `crop_job` around this
    call, or else with the returned object.
    """
    problems = Problems()
    problems.add(*footage_faults(table) if len(table) else ["has no rows"])
    problems.raise_any()

    groups, frames = table.groupby("video", sort=False).indices, table["frame"].to_numpy()
    keys = table.filter(["subject", "frame", *FACE_COLUMNS])
    specs = {
        video: (Path(video), size, border, _tracking(keys.iloc[rows]))
        for video, rows in groups.items()
    }
    names = {video: entry_name(*spec) for video, spec in specs.items()}
    lease = Lease(cache, names.values())
    requests = [
        (CropEntry(lease.folder / names[video], *specs[video]), np.unique(frames[rows]))
        for video, rows in groups.items()
    ]
    places: list[tuple[Path, int] | None] = [None] * len(table)
    warnings: list[str] = []
    try:
        _crop_missing(requests, lease.folder)
        for (entry, _), rows in zip(requests, groups.values(), strict=True):
            for row, place in zip(rows, _locate(entry, keys.iloc[rows], warnings), strict=True):
                places[row] = place
    except BaseException as error:
        if not in_crop_job():
            lease.release(finished=isinstance(error, DpgError))
        raise

    for warning in warnings[:_MAX_WARNINGS]:
        log.warning(warning)
    if len(warnings) > _MAX_WARNINGS:
        log.warning("There are %d more such warnings.", len(warnings) - _MAX_WARNINGS)
    layout = [(names[video], rows.tolist()) for video, rows in groups.items()]
    whose = hashlib.sha256(pd.util.hash_pandas_object(keys, index=False).to_numpy().data)
    key = fingerprint(layout, whose.hexdigest())
    crops = Crops(places, size + 2 * border, key)
    if not in_crop_job():
        weakref.finalize(crops, lease.release)
    return crops


def track_landmarks(table: pd.DataFrame, cache: str | Path | None = None) -> np.ndarray:
    """Our tracker's (rows, 68, 2) landmarks for a clean table; NaN where no face was found."""
    return load_crops(table, size=0, cache=cache).landmarks()


def _tracking(rows: pd.DataFrame) -> Tracking:
    return Tracking(bool(needs_ids(rows).any()), people_of(rows))


def _crop_missing(requests: list[Request], folder: Path) -> None:
    requests = [(entry, new) for entry, frames in requests if len(new := entry.missing(frames))]
    if not requests:
        return
    needed = sum(entry.face_bytes * len(frames) for entry, frames in requests)
    if needed > (free := shutil.disk_usage(folder).free):
        raise DpgError(
            f"{folder}: the face crops need {tqdm.format_sizeof(needed, 'B')}, and only "
            f"{tqdm.format_sizeof(free, 'B')} is free. Make room, perhaps with `dpg cache --clear`,"
            " or set DPG_CACHE to a folder on a larger disk, where they will then be kept."
        )
    total, stopped = sum(len(entry.frames_to_track(new)) for entry, new in requests), Event()
    log.info("Finding faces in %s frames of %d video(s).", f"{total:,}", len(requests))
    bar = tqdm(desc="Finding faces", total=total, unit="frame", disable=None)

    def on_frame() -> None:
        if stopped.is_set():
            raise CancelledError
        bar.update()

    problems = Problems()
    with bar, ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        try:
            for wait in (False, True):  # first pass over those that other workers are cropping
                jobs = {
                    pool.submit(entry.add, frames, on_frame, wait): (entry, frames)
                    for entry, frames in requests
                }
                requests = []
                for job in as_completed(jobs):
                    try:
                        requests += [] if job.result() else [jobs[job]]
                    except InputError as error:
                        problems.add(str(error))
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
    problems.raise_any()


def _locate(
    entry: CropEntry, rows: pd.DataFrame, warnings: list[str]
) -> list[tuple[Path, int] | None]:
    """The file and offset of the face that each of one video's rows describes."""
    boxes: dict[int, dict[Hashable, Box]] = defaultdict(dict)
    places: dict[int, list[tuple[Path, int]]] = defaultdict(list)
    for segment, (path, records) in enumerate(entry.segments().items()):
        for row, (frame, face_id, box) in enumerate(records.tolist()):
            if face_id != NO_FACE:
                own_id = face_id if entry.tracking.every_frame else (segment, face_id)
                boxes[frame][own_id] = tuple(box.tolist())
                places[frame].append((path, row * entry.face_bytes))
    chosen = locate_faces(entry.video, rows, boxes, warnings).tolist()
    return [
        places[frame][face] if face >= 0 else None
        for frame, face in zip(rows["frame"].tolist(), chosen, strict=True)
    ]
