"""Tells the kinds of coding files apart, and reads each."""

from pathlib import Path

from dpg_tf.coding.annotations import Document
from dpg_tf.coding.boris import read_boris
from dpg_tf.coding.elan import read_eaf
from dpg_tf.coding.elan_text import read_elan_text
from dpg_tf.coding.sheets import read_sheets
from dpg_tf.errors import InputError
from dpg_tf.files import natural_order, visible_files

MAX_BYTES = 200 * 10**6


def read_documents(paths: list[Path]) -> tuple[list[Document], list[str]]:
    """The documents in files and in folders' .eaf files, and the fault of each that has none."""
    if not paths:
        raise InputError("No coding file was given.")
    documents, faults = [], []
    files = {file.resolve(): file for path in paths for file in _files(path)}
    for file in files.values():
        try:
            documents += _read(file)
        except InputError as error:
            faults.append(str(error))
    return documents, faults


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := [file for file in visible_files(path) if file.suffix.lower() == ".eaf"]:
        return sorted(found, key=natural_order)
    raise InputError(f"{path}: holds no .eaf file; name exports one by one.")


def _read(path: Path) -> list[Document]:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_BYTES // 10**6} MB.")
    if path.suffix.lower() in (".eaf", ".xml"):
        return [read_eaf(path)]
    if path.suffix.lower() == ".boris":
        raise InputError(f"{path}: is a BORIS project; export its tabular or aggregated events.")
    found = [own for rows in read_sheets(path) for own in read_boris(path, rows)] or [
        own for rows in read_sheets(path, by_line=True) for own in read_elan_text(path, rows)
    ]
    if not found:
        raise InputError(
            f"{path}: holds no coding. Expected an .eaf file, ELAN's tab-delimited export with "
            "begin and end times, or BORIS's tabular or aggregated events."
        )
    return found
