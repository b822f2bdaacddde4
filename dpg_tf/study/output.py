"""Writes a summary's folder, replacing only what an earlier summary left there."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from dpg_tf.data.table import as_cell_text
from dpg_tf.errors import InputError
from dpg_tf.manifest import Manifest, open_manifest
from dpg_tf.results.destination import refuse_replacing_inputs
from dpg_tf.study.result import TABLES, Summary

REPORT = "report.html"

_MANIFEST, _FORMAT_VERSION = "summary.json", 1
_ALWAYS_WRITTEN = (REPORT, "trials.csv", "quality.csv")


def check_folder(folder: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuse before the work what would be refused after it."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; name a folder for the summary.")
    refuse_replacing_inputs(inputs, [folder / f"{name}.csv" for name in TABLES])
    Manifest(folder / _MANIFEST, overwrite).check([folder / name for name in _ALWAYS_WRITTEN])


def write_summary(summary: Summary, folder: Path, overwrite: bool) -> None:
    from dpg_tf.study.report import report_files  # matplotlib is slow to import

    texts = {folder / name: text for name, text in report_files(summary).items()}
    tables = {folder / f"{name}.csv": table for name, table in summary.tables().items()}
    design = summary.design
    made = {"origins": design.origins, "baseline": design.baseline.method}
    made |= vars(design.options) | {"aus": design.aus}
    with (
        open_manifest(folder / _MANIFEST, overwrite) as manifest,
        manifest.replacing([*tables, *texts], made, _FORMAT_VERSION) as drafts,
    ):
        for path, table in tables.items():
            _write_csv(table, drafts[path])
        for path, text in texts.items():
            drafts[path].write_text(text, encoding="utf-8")


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    names = _as_text(pd.Series(table.columns)).to_pylist()
    columns = [_cells(column) for _, column in table.items()]
    with path.open("wb") as file:
        pyarrow.csv.write_csv(pa.table(columns, names), file)


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype == float and column.name not in ("p", "p_holm"):
        column = column.round(6) + 0  # adding 0 turns -0.0 into 0.0
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column)
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return pa.DictionaryArray.from_arrays(codes.astype("int32"), _as_text(pd.Series(distinct)))


def _as_text(cells: pd.Series) -> pa.Array:
    """No spreadsheet runs it as a formula. A number, such as the condition -1, stays as it is."""
    text = cells.astype("string").fillna("")
    text = text.where(text.str.fullmatch(r"[-+]?[\d.,]*"), as_cell_text(text))
    return pa.array([cell or None for cell in text], pa.string())
