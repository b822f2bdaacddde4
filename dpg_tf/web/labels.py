"""The coder's label table. Each change is made to the file as it is then, and saved at once."""

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.data.header import BOX, KEYS, LABEL_COLUMNS, NUMBERING, standard_name
from dpg_tf.data.table import read_table, write_table
from dpg_tf.data.table_file import open_table
from dpg_tf.errors import InputError
from dpg_tf.files import locked, sha256
from dpg_tf.web.footage import label_keys
from dpg_tf.web.recording import Recording

_PLACE = ["video", "frame"]


class Labels:
    """A row holds its face's box, by which it is found again whatever becomes of the ids."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".csv":
            raise InputError(f"{path}: codes are saved as .csv.")
        self.path = path
        self.read()

    def read(self) -> pd.DataFrame:
        """The result must not be changed."""
        if self.path.exists():
            return _read(self.path, sha256(self.path))
        return pd.DataFrame({"subject": "", "video": "", "frame": 1, "face_id": 0.0}, range(0))

    def levels(self, recording: Recording) -> pd.DataFrame:
        """The AUs' levels, indexed by the recording's coded rows."""
        table = self.read()
        matches = _match(table, recording)
        return table.reindex(matches.values, columns=list(recording.values)).set_axis(matches.index)

    def code(self, recording: Recording, au: str, levels: pd.Series, subjects: np.ndarray) -> None:
        """`levels` is indexed by the recording's rows, and NaN clears one."""
        with locked(self.path):
            matches = _match(table := self.read(), recording)
            new = levels.dropna().index.difference(matches.index).to_numpy()
            added = _rows(recording, new).assign(subject=subjects[new])
            places = pd.concat([matches, pd.Series(len(table) + np.arange(len(new)), new)])
            table = pd.concat([table, added], ignore_index=True)
            table[au] = table.get(au, np.nan)
            known = levels[levels.index.isin(places.index)]
            table.loc[places[known.index].to_numpy(), au] = known.to_numpy(np.float32)
            self._write(table)

    def rename(self, recording: Recording, before: np.ndarray, after: np.ndarray) -> None:
        """Follows a change of the rows' subjects, but not where the user has written another."""
        if (before == after).all() or not self.path.exists():
            return
        with locked(self.path):
            matches = _match(table := self.read().copy(), recording)
            ours = matches[table["subject"].to_numpy()[matches] == before[matches.index]]
            table.loc[ours.to_numpy(), "subject"] = after[ours.index]
            self._write(table)

    def move(self, paths: Mapping[Path, Path]) -> None:
        """Follows videos and folders of photos to their new places."""

        def moved(name: str) -> str:
            path = Path(name)
            folder = paths.get(path.parent, path.parent)
            return str(paths.get(path, folder / path.name))

        if self.path.exists():
            with locked(self.path):
                table = self.read()
                names = {name: moved(name) for name in table["video"].unique()}
                self._write(table.assign(video=table["video"].map(names)))

    def _write(self, table: pd.DataFrame) -> None:
        table = table.dropna(axis=1, how="all")
        if not (aus := sorted(name for name in table if name.startswith("AU"))):
            self.path.unlink(missing_ok=True)  # a label table cannot be empty
            return
        table = table.dropna(how="all", subset=aus).copy()
        # Two faces of one frame cannot be one subject, whatever they were named.
        while (twice := table.duplicated(list(KEYS))).any():
            table.loc[twice, "subject"] += " (2)"
        first = [name for name in (*KEYS, *NUMBERING, *BOX) if name in table]
        table = table[[*first, *table.columns.drop([*first, *aus]), *aus]]
        whole = {name: "Int64" for name in NUMBERING if name in table}
        write_table(table.astype(whole).sort_values(["video", "subject", "frame"]), self.path)


@lru_cache(maxsize=1)
def _read(path: Path, checksum: str) -> pd.DataFrame:
    header = open_table(path, LABEL_COLUMNS).header
    if other := next((name for name in header if name.strip() and not standard_name(name)), None):
        raise InputError(
            f"{path}: has a column {other!r}, which saving a code would lose. Move the file away, "
            "or name another with --labels."
        )
    table = read_table(path)
    absolute = {name: os.path.normpath(path.parent / name) for name in table["video"].unique()}
    return table.assign(video=table["video"].map(absolute), face_id=table.get("face_id", np.nan))


def _rows(recording: Recording, rows: np.ndarray) -> pd.DataFrame:
    """How a label table names these faces."""
    if recording.path is None:
        raise InputError("Say where the video is before you code it.")
    videos, frames = label_keys(recording.path, recording.frames[recording.indices[rows]])
    keys = {"video": videos, "frame": frames, "face_id": recording.predicted_ids[rows]}
    table = pd.DataFrame(keys | {"people": recording.people or np.nan}).astype({"video": "str"})
    return table.join(pd.DataFrame(recording.boxes[rows].round(), columns=list(BOX)))


def _match(table: pd.DataFrame, recording: Recording) -> pd.Series:
    """By the recording's row, the place of its label: by box, or id, or as the only face."""
    if recording.path is None or not table["video"].str.startswith(str(recording.path)).any():
        return pd.Series([], pd.Index([], int), int)
    faces = _rows(recording, np.arange(len(recording.ids)))
    faces["alone"] = np.bincount(recording.indices)[recording.indices] == 1
    labels = table.reindex(columns=[*_PLACE, "face_id", *BOX]).reset_index(names="label")
    pairs = faces.reset_index(names="row").merge(labels, on=_PLACE, suffixes=("", "_coded"))
    box, coded = (
        pairs[list(BOX)].to_numpy(float),
        pairs[[f"{n}_coded" for n in BOX]].to_numpy(float),
    )
    shift = box[:, :2] + box[:, 2:] / 2 - coded[:, :2] - coded[:, 2:] / 2
    pairs["distance"] = distance = np.abs(shift / coded[:, 2:]).max(axis=1)
    ids = pairs["face_id_coded"]
    by_id = np.where(ids.isna(), pairs["alone"], ids == pairs["face_id"])
    pairs = pairs[np.where(np.isnan(distance), by_id, distance <= 0.5)].sort_values("distance")
    return (
        pairs.drop_duplicates("label").drop_duplicates("row").set_index("row")["label"].sort_index()
    )
