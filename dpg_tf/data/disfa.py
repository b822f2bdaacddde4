"""DISFA as users have it on disk, and its three standard folds."""

import logging
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from dpg_tf.aus import DISFA_AUS
from dpg_tf.data.collection import DatasetFolder, single_path, split_rows, with_keys
from dpg_tf.data.table import with_landmarks
from dpg_tf.errors import InputError
from dpg_tf.faces.decode import VIDEO_SUFFIXES, is_photo

log = logging.getLogger(__name__)

FOLDS = {
    fold: tuple(f"SN{number:03d}" for number in numbers)
    for fold, numbers in {
        1: (1, 2, 9, 10, 16, 26, 27, 30, 32),
        2: (6, 11, 12, 13, 18, 21, 24, 28, 31),
        3: (3, 4, 5, 7, 8, 17, 23, 25, 29),
    }.items()
}
"""The subjects that each fold tests on."""

_POINTS = 66
_RECORDING = r"(?:left|right)?_?(?:video)?_?(SN\d{3})(?:_comp)?"


def read_disfa(root: str | Path, landmarks: bool = False) -> pd.DataFrame:
    """The label table of the DISFA under `root`; with `landmarks`, its own 66 points too.

    `video` is the left camera's video, or else its extracted frames, or else the right camera's.
    Footage may be absent as long as no one asks for crops.
    """
    disfa = DatasetFolder(root)
    example = "ActionUnit_Labels/SN001/SN001_au1.txt"
    labels = disfa.labels(r"(SN\d{3})_au(\d\d?)\.txt", DISFA_AUS, example)
    footage, tables = _footage(disfa), []
    for subject, rows in labels.items():
        if rows["frame"].iloc[0] == 0:
            raise InputError(
                f"{disfa.root}: {subject}'s labels start at frame 0; DISFA's start at 1."
            )
        usual = disfa.root / "Videos_LeftCamera" / f"LeftVideo{subject}_comp.avi"
        tables.append(with_keys(rows, subject, footage.get(subject, usual)))
    table = pd.concat(tables, ignore_index=True)
    return with_landmarks(table, _landmarks(disfa, table)) if landmarks else table


def split(table: pd.DataFrame, fold: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows and the test rows of fold 1, 2 or 3."""
    if fold not in FOLDS:
        raise InputError(f"`fold` must be 1, 2 or 3; received {fold!r}.")
    return split_rows(table, table["subject"].isin(FOLDS[fold]), f"DISFA's fold {fold}")


def _footage(disfa: DatasetFolder) -> dict[str, Path]:
    found = [
        (match[1], path)
        for match, path in disfa.files(_RECORDING + r"\.\w+")
        if path.suffix.lower() in VIDEO_SUFFIXES
    ]
    for folder, names in disfa.folders.items():
        match = re.fullmatch(_RECORDING, folder.name, re.IGNORECASE)
        if match and any(map(is_photo, names)):
            found.append((match[1], folder))

    ranked: dict[str, dict[tuple[bool, ...], list[Path]]] = defaultdict(lambda: defaultdict(list))
    for subject, path in found:
        side = re.findall("left|right", str(path.relative_to(disfa.root)).lower())[-1:]
        rank = side == ["right"], path.is_dir(), path.suffix.lower() != ".avi"
        ranked[subject.upper()][rank].append(path)
    if right := [subject for subject, ranks in ranked.items() if min(ranks)[0]]:
        log.warning("Only the right camera was found for %s; the left is usual.", ", ".join(right))
    return {
        name: single_path(ranks[min(ranks)], f"{name}'s video") for name, ranks in ranked.items()
    }


def _landmarks(disfa: DatasetFolder, table: pd.DataFrame) -> np.ndarray:
    files = _landmark_files(disfa)
    if absent := [subject for subject in table["subject"].unique() if subject not in files]:
        raise InputError(
            f"{disfa.root}: holds no landmarks for {', '.join(absent)}; expected files such as "
            f"Landmark_Points/{absent[0]}/tmp_frame_lm/{absent[0]}_0000_lm.mat."
        )
    points = np.full((len(table), _POINTS, 2), np.nan, np.float32)
    keys = zip(table["subject"], table["frame"], strict=True)
    for row, (subject, frame) in enumerate(tqdm(keys, "Landmarks", len(table), disable=None)):
        if path := files[subject].get(frame):
            points[row] = _read_points(path)
    return points


def _landmark_files(disfa: DatasetFolder) -> dict[str, dict[int, Path]]:
    """Each subject's files by frame, from whichever of their folders has the most."""
    folders: dict[Path, dict[int, Path]] = defaultdict(dict)
    for match, path in disfa.files(r"(?:SN\d{3}_|l)(\d+)_lm\.mat"):
        folders[path.parent][int(match[1])] = path
    files = {}
    for folder, paths in sorted(folders.items(), key=lambda item: len(item[1])):
        from_zero = 0 in paths or paths[min(paths)].name.upper().startswith("SN")
        for subject in re.findall(r"SN\d{3}", str(folder.relative_to(disfa.root)).upper())[-1:]:
            files[subject] = {number + from_zero: path for number, path in paths.items()}
    return files


def _read_points(path: Path) -> np.ndarray | float:
    from scipy.io import loadmat  # slow to import, and seldom needed

    try:
        points = np.asarray(loadmat(path)["pts"], np.float32)
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise InputError(f"{path}: is not a MATLAB file with `pts` ({error}).") from None
    if not points.any():  # the tracker failed
        return np.nan
    if points.shape != (_POINTS, 2):
        raise InputError(f"{path}: `pts` must have shape ({_POINTS}, 2), not {points.shape}.")
    return points
