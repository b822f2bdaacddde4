"""A model's readings of photos, and how two sets of them are compared."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from scipy.stats import mannwhitneyu

import dpg_tf


def read_photos(photos: Iterable[Path], root: Path, model: Path | None) -> pd.DataFrame:
    """A row for the largest face of each photo, by its path below `root`. AUs lose their "_r"."""
    table = dpg_tf.predict(sorted(photos), model=model, box=True)
    table = table.sort_values("face_width", na_position="first").groupby("source").tail(1)
    table.index = [Path(source).relative_to(root).as_posix() for source in table["source"]]
    return without_suffix(table.sort_index())


def without_suffix(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: name.removesuffix("_r"))


def intensities(table: pd.DataFrame) -> pd.DataFrame:
    return table.filter(regex=r"^AU\d\d$")


def matching(table: pd.DataFrame, pattern: str) -> pd.DataFrame:
    return table[table.index.str.contains(pattern)]


def auc(present: pd.Series, absent: pd.Series) -> float:
    """An empty cell counts as 0, so that leaving cells empty cannot raise the figure."""
    return mannwhitneyu(present.fillna(0), absent.fillna(0)).statistic / len(present) / len(absent)
