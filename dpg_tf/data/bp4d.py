"""BP4D's intensity codes as users have them on disk, and the FERA 2015 split."""

import logging
import re
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from tqdm import tqdm

from dpg_tf.aus import BP4D_AUS
from dpg_tf.data.collection import DatasetFolder, single_path, split_rows, with_keys
from dpg_tf.data.footage import numbered_images
from dpg_tf.data.table import with_landmarks
from dpg_tf.errors import InputError
from dpg_tf.faces.decode import VIDEO_SUFFIXES, is_photo

log = logging.getLogger(__name__)

_POINTS = 49
_RECORDING = r"([FM]\d{3}_T\d)"


def read_bp4d(root: str | Path, landmarks: bool = False, frame_offset: int = 0) -> pd.DataFrame:
    """The label table of the BP4D under `root`; with `landmarks`, its own 49 points too.

    Label n goes with the image numbered n + `frame_offset` (some loaders use -1), and with the
    n-th set of landmarks. Footage may be absent as long as no one asks for crops.
    """
    bp4d = DatasetFolder(root)
    labels = bp4d.labels(_RECORDING + r"_AU(\d\d?)\.csv", BP4D_AUS, "AU06/F001_T1_AU06.csv")
    footage, tables = _footage(bp4d), []
    shapes = _landmark_files(bp4d, list(labels)) if landmarks else {}
    for recording, rows in tqdm(labels.items(), "Reading BP4D", unit="video", disable=None):
        subject, task = recording.split("_")
        video = footage.get(recording, bp4d.root / subject / task)
        if landmarks:
            rows = with_landmarks(rows, _read_points(shapes[recording], rows["frame"].tolist()))
        tables.append(
            with_keys(_with_footage_frames(rows, video, frame_offset, landmarks), subject, video)
        )
    table = pd.concat(tables, ignore_index=True)
    if lost := sum(map(len, labels.values())) - len(table):
        log.warning("%s: %d coded frames have no image, and are left out.", bp4d.root, lost)
    return table


def split(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """FERA 2015's Training rows (odd subject numbers) and Development rows (even ones)."""
    even = table["subject"].str.contains(r"[02468]$")
    return split_rows(table, even, "The FERA 2015 split")


def _with_footage_frames(
    rows: pd.DataFrame, video: Path, offset: int, landmarks: bool
) -> pd.DataFrame:
    """The rows with `frame` counted from 1 in the footage, less those that it cannot show."""
    numbers = rows["frame"] + offset
    images = numbered_images(video) if video.is_dir() else {}
    frames = numbers + (0 in images)
    shown = numbers.isin(images) if images and not landmarks else frames >= 1
    if not shown.any():
        raise InputError(f"{video}: has none of the coded frames, {numbers.min()}-{numbers.max()}.")
    return rows.assign(frame=frames)[shown]


def _footage(bp4d: DatasetFolder) -> dict[str, Path]:
    """Each recording's image folder, or else its video."""
    videos, folders = defaultdict(list), defaultdict(list)
    for match, path in bp4d.files(_RECORDING + r"\.\w+"):
        if path.suffix.lower() in VIDEO_SUFFIXES:
            videos[match[1].upper()].append(path)
    for folder, names in bp4d.folders.items():
        named = re.search(_RECORDING + "$", f"{folder.parent.name}_{folder.name}".upper())
        # The 3-D release has folders of the same names, whose images are the meshes' textures.
        if named and any(map(is_photo, names)) and not any(n.endswith(".wrl") for n in names):
            folders[named[1]].append(folder)
    return {
        name: single_path(paths, f"{name}'s video") for name, paths in (videos | folders).items()
    }


def _landmark_files(bp4d: DatasetFolder, recordings: list[str]) -> dict[str, Path]:
    files = defaultdict(list)
    for match, path in bp4d.files(_RECORDING + r"\.mat"):
        if "3d" not in path.parent.name.lower():  # 3DFeatures has files of the same names
            files[match[1].upper()].append(path)
    if absent := [recording for recording in recordings if recording not in files]:
        raise InputError(
            f"{bp4d.root}: holds no landmarks for {len(absent)} videos ({', '.join(absent[:10])}); "
            f"expected files such as 2DFeatures/{absent[0]}.mat."
        )
    return {name: single_path(files[name], f"{name}'s landmarks") for name in recordings}


def _read_points(path: Path, frames: list[int]) -> np.ndarray:
    points = np.full((len(frames), _POINTS, 2), np.nan, np.float32)
    try:
        with h5py.File(path) as file:
            references = file["fit/pred"][()].ravel()
            for row, frame in enumerate(frames):
                if 1 <= frame <= len(references):
                    fitted = file[references[frame - 1]]
                    if fitted.ndim == 2:  # MATLAB stores a lost frame's empty array as its size
                        points[row] = fitted[()].T
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise InputError(
            f"{path}: is not an HDF5 file whose fit/pred has {_POINTS} points a frame ({error})."
        ) from None
    return points
