"""Users' features and labels as checked float arrays, from arrays, lists or data frames."""

from typing import Any

import numpy as np

from dpg_tf.aus import LEVELS, MAX_LEVEL, UNKNOWN_CODE
from dpg_tf.errors import InputError

_LARGEST = 1e100  # squares of larger values overflow


def column_names(data: Any) -> list[str] | None:
    """The names of a data frame's columns, if they are text."""
    names = list(getattr(data, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_features(data: Any, width: int | None = None, names: Any = None) -> np.ndarray:
    """(frames, features). A data frame's columns are taken by `names`, in whatever order."""
    array = _as_floats(data, "X", names)
    if array.ndim != 2 or width not in (None, array.shape[1]):
        raise InputError(
            f"X must have shape (frames, {width or 'features'}); received shape {array.shape}."
        )
    _refuse(np.abs(array) > _LARGEST, array, "X must hold finite numbers, or NaN for missing")
    return array


def as_labels(
    data: Any, n_frames: int | None, width: int | None = None, names: Any = None
) -> np.ndarray:
    """(frames, labels) with NaN for unknown, from that shape or (frames,)."""
    array = _as_floats(data, "y", names)
    labels = array[:, None] if array.ndim == 1 else array
    if (
        labels.ndim != 2
        or n_frames not in (None, len(labels))
        or width not in (None, labels.shape[1])
    ):
        raise InputError(
            f"y must have shape ({n_frames or 'frames'}, {width or 'AUs'}); "
            f"received shape {array.shape}."
        )
    labels = np.where(labels == UNKNOWN_CODE, np.nan, labels)
    _refuse(
        ~(np.isin(labels, range(LEVELS)) | np.isnan(labels)),
        labels,
        f"y must hold whole numbers 0-{MAX_LEVEL}, or NaN or {UNKNOWN_CODE} for unknown",
    )
    return labels


def _as_floats(data: Any, argument: str, names: Any) -> np.ndarray:
    given = column_names(data)
    if given and names is not None and given != list(names):
        if absent := [name for name in names if name not in given]:
            raise InputError(f"{argument} lacks columns that fit had: {', '.join(absent[:10])}.")
        data = data[list(names)]
    try:
        if hasattr(data, "iloc"):  # pandas has a missing value of its own
            return data.to_numpy(np.float64, na_value=np.nan)
        return np.asarray(data, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument} must hold only numbers: {error}") from error


def _refuse(faulty: np.ndarray, array: np.ndarray, rule: str) -> None:
    if faulty.any():
        row, column = np.unravel_index(faulty.argmax(), faulty.shape)
        raise InputError(f"{rule}; row {row}, column {column} is {array[row, column]:g}.")
