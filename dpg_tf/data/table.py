"""The label table: a row per frame with subject, video, frame, AU levels and perhaps landmarks."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.data.cells import FORMULA_START, assemble
from dpg_tf.data.header import KEYS, LABEL_COLUMNS, TEXT_KEYS, coordinate_names, is_coordinate
from dpg_tf.data.table_file import WORKBOOK_SUFFIXES, open_table
from dpg_tf.errors import InputError
from dpg_tf.files import atomic_file
from dpg_tf.labels import PRESENCE, Problems, au_columns, presence_aus, sequence_ids

__all__ = [
    "as_cell_text",
    "au_columns",
    "check_suffix",
    "clean_table",
    "landmarks",
    "read_table",
    "sequence_ids",
    "with_landmarks",
    "write_table",
]


def read_table(
    path: str | Path, labelled: bool = True, *, anonymous: bool = False, videos: bool = False
) -> pd.DataFrame:
    """Read a label table (CSV, Excel or Parquet), or raise one InputError with all its problems.

    The result has `subject` and `video` as text (an absolute path where `video` names a file or
    folder), `frame`, any columns that name the face, the AUs and any landmarks, with NaN for
    unknown. Presence labels stay apart from intensities, as `AU12_c`. The rows of each subject in
    each video stand together, in frame order.

    Args:
        labelled: False passes over the AU columns, for prediction. It implies `anonymous`.
        anonymous: `subject` and `frame` may be absent. Rows then count as frames in order.
        videos: every `video` must be a readable video or frame folder that holds its frames.
    """
    path = Path(path)
    file, problems = open_table(path, LABEL_COLUMNS), Problems(path)
    table = assemble(file.header, file.chunks(), labelled, anonymous, problems)
    return _finish(table, path.parent, videos, problems)


def clean_table(
    table: pd.DataFrame, labelled: bool = True, *, anonymous: bool = False, videos: bool = False
) -> pd.DataFrame:
    """`read_table` for a DataFrame. Errors count rows from 0; paths start at the working folder."""
    header, problems = [str(name) for name in table.columns], Problems()
    cells = table.reset_index(drop=True).set_axis(range(len(header)), axis=1)
    table = assemble(header, [cells], labelled, anonymous, problems)
    return _finish(table, Path(), videos, problems)


def _finish(table: pd.DataFrame, folder: Path, videos: bool, problems: Problems) -> pd.DataFrame:
    """Fill in absent keys, find the videos, check the rows against each other, and sort them."""
    for key in TEXT_KEYS:
        if key not in table:
            table = pd.concat([table, pd.Series("", table.index, "str", key)], axis=1)
    codes, names = pd.factorize(table["video"])
    table["video"] = pd.array([_find_video(name, folder) for name in names], "str")[codes]
    recordings = table.groupby(list(TEXT_KEYS), sort=False)
    recording = recordings.ngroup().to_numpy()
    if "frame" not in table:
        table = pd.concat([table, (recordings.cumcount() + 1).rename("frame")], axis=1)

    order = np.lexsort((table["frame"], recording))
    table = table[[*KEYS, *table.columns.drop(list(KEYS))]].iloc[order]
    frames = table["frame"]
    repeats = (np.diff(frames) == 0) & (np.diff(recording[order]) == 0) & (frames.iloc[1:] > 0)
    advice = " (two people need two subjects)" * ("face_id" in table)
    problems.add_cells(
        frames.iloc[1:][repeats], f"an earlier row has this subject, video and frame{advice}"
    )
    if videos:
        from dpg_tf.data.footage import footage_faults  # PyAV is slow to import

        problems.add(*footage_faults(table[frames > 0]))
    problems.raise_any()
    return table.reset_index(drop=True)


def _find_video(name: str, folder: Path) -> str:
    """The absolute path of the file or folder that `name` names, or else `name` itself."""
    for spelling in (name, name.replace("\\", "/")):
        if spelling and os.path.exists(folder / spelling):  # noqa: PTH110 (Path raises on long names)
            path = folder / spelling
            return str(path.parent.resolve() / path.name)
    return name


def landmarks(table: pd.DataFrame) -> np.ndarray:
    """The (rows, points, 2) float32 landmarks of a clean table, with NaN for missing ones."""
    points = sum(map(is_coordinate, table.columns)) // 2
    if not points:
        raise InputError("the table has no landmarks: expected columns x_0, x_1, .. y_0, y_1, ..")
    flat = table[coordinate_names(points)].to_numpy(np.float32)
    return np.stack([flat[:, :points], flat[:, points:]], axis=-1)


def with_landmarks(table: pd.DataFrame, points: np.ndarray) -> pd.DataFrame:
    """The table with (rows, points, 2) landmarks in place of any that it had."""
    flat = np.concatenate([points[..., 0], points[..., 1]], axis=1).astype(np.float32)
    columns = pd.DataFrame(flat, table.index, coordinate_names(points.shape[1]))
    return pd.concat([table.drop(columns=list(filter(is_coordinate, table))), columns], axis=1)


def as_cell_text(text: pd.Series) -> pd.Series:
    """Text that a spreadsheet will not run as a formula. `read_table` undoes the change."""
    return text.astype("string").str.replace(f"^({FORMULA_START})", r"'\1", regex=True)


def check_suffix(path: str | Path) -> None:
    if Path(path).suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: a label table is written as .csv or .parquet.")


def write_table(table: pd.DataFrame, path: str | Path, folder: Path | None = None) -> None:
    """Write a clean table as CSV or Parquet, with its videos' paths relative to the file.

    For a draft, `folder` is where it will lie.
    """
    check_suffix(path)
    suffix, folder = Path(path).suffix.lower(), (folder or Path(path).parent).resolve()
    relative = {
        name: Path(os.path.relpath(name, folder)).as_posix() if Path(name).is_absolute() else name
        for name in table["video"].unique()
    }
    labels = [*au_columns(table), *(au + PRESENCE for au in presence_aus(table))]
    written = table.astype(dict.fromkeys(labels, "Int8")).copy()
    written["subject"] = as_cell_text(table["subject"])
    written["video"] = as_cell_text(table["video"].map(relative))
    with atomic_file(path) as draft:
        (written.to_parquet if suffix == ".parquet" else written.to_csv)(draft, index=False)
