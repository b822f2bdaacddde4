"""What DISFA and BP4D share: a tree of files, with a file of codes per recording and AU."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from dpg_tf.aus import au_name
from dpg_tf.data.cells import data_rows, note_stray_cells, to_frames
from dpg_tf.data.delimited import DelimitedText
from dpg_tf.data.header import LABEL_COLUMNS
from dpg_tf.errors import InputError
from dpg_tf.labels import Problems, to_levels

_DEPTH = 5
_MAX_FOLDERS = 50_000
_HEADER = ("frame", "intensity")


class DatasetFolder:
    """The files under a data set's folder. They are known by name, as folders' names vary."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().resolve()
        if not self.root.is_dir():
            raise InputError(f"{root}: no such folder.")
        self.folders: dict[Path, list[str]] = {}
        for name, inner, files in os.walk(self.root, followlinks=True):
            folder = Path(name)
            deeper = len(folder.relative_to(self.root).parts) < _DEPTH
            inner[:] = sorted(n for n in inner if deeper and not n.startswith((".", "__MACOSX")))
            self.folders[folder] = sorted(files)
            if len(self.folders) > _MAX_FOLDERS:
                raise InputError(
                    f"{root}: holds over {_MAX_FOLDERS:,} folders; name the data set's."
                )

    def files(self, pattern: str) -> Iterator[tuple[re.Match[str], Path]]:
        """The files whose whole name matches, in any letter case."""
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        for folder, names in self.folders.items():
            yield from ((match, folder / match[0]) for match in map(matches, names) if match)

    def labels(self, pattern: str, aus: Sequence[str], example: str) -> dict[str, pd.DataFrame]:
        """Each recording's `frame` and levels, from files whose names give recording and AU."""
        paths: dict[str, dict[str, Path]] = defaultdict(dict)
        problems = Problems(self.root)
        for match, path in self.files(pattern):
            if (au := au_name(int(match[2]))) in aus:
                first = paths[match[1].upper()].setdefault(au, path)
                if not filecmp.cmp(first, path):
                    problems.add(f"{first} and {path} differ; keep one")
        if not paths:
            raise InputError(
                f"{self.root}: holds no label files such as {example}; unpack them here."
            )
        coded = sorted({au for files in paths.values() for au in files})
        tables = {}
        for recording, files in sorted(paths.items()):
            if absent := [au for au in coded if au not in files]:
                problems.add(f"{recording} has no label file for {', '.join(absent)}")
            columns = {}
            for au in sorted(files):
                try:
                    columns[au] = read_codes(files[au])
                except InputError as error:
                    problems.add(str(error))
            tables[recording] = (
                pd.DataFrame(columns).sort_index().rename_axis("frame").reset_index()
            )
        problems.raise_any()
        return tables


def read_codes(path: Path) -> pd.Series:
    """The levels in a file of `frame,intensity` lines, by frame, with NaN for unknown."""
    cells = data_rows(pd.concat(DelimitedText(path, LABEL_COLUMNS, _HEADER).chunks()), _HEADER)
    problems = Problems(path)
    frames = to_frames(cells[0].rename("frame"), problems, first=0)
    repeated = (frames >= 0) & pd.Index(frames).duplicated()
    problems.add_cells(cells[0][repeated].rename("frame"), "an earlier row has this frame")
    note_stray_cells(cells, _HEADER, problems)
    levels = to_levels(cells[1].rename("intensity"), problems)
    problems.raise_any()
    return pd.Series(levels, frames)


def single_path(paths: Sequence[Path], what: str) -> Path:
    """The one file or folder in `paths`; links to it don't count as others."""
    distinct = list({path.resolve(): path for path in paths}.values())
    if len(distinct) > 1:
        raise InputError(
            f"{distinct[0]} and {distinct[1]} could both be {what}; "
            "move one out of the data set's folder."
        )
    return distinct[0]


def with_keys(labels: pd.DataFrame, subject: str, video: Path) -> pd.DataFrame:
    """A recording's rows of the label table."""
    keys = pd.DataFrame({"subject": subject, "video": str(video)}, labels.index, dtype="str")
    return pd.concat([keys, labels], axis=1)


def split_rows(
    table: pd.DataFrame, tested: pd.Series, name: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows and the test rows."""
    if tested.all() or not tested.any():
        raise InputError(
            f"{name} has no {'training' if tested.all() else 'test'} subject among those found: "
            f"{', '.join(table['subject'].unique())}."
        )
    return table[~tested].reset_index(drop=True), table[tested].reset_index(drop=True)
