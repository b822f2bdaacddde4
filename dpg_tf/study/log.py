"""The trial log: which stretch of which video is which trial."""

import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.data.header import Vocabulary
from dpg_tf.data.table_file import read_cells
from dpg_tf.labels import MISSING_MARKS, Problems, to_numbers

type Log = str | Path | pd.DataFrame

MAX_TRIALS = 1_000_000
TEXT = ("video", "subject", "condition")

# A column's other names count only where no column has its own.
_OTHER_NAMES = {
    "video": ("video_file", "video_name", "filename", "file_name", "file", "source"),
    "subject": ("subject_id", "participant", "participant_id"),
    "condition": (),
    "face_id": ("faceid",),
    "start": ("start_time", "onset", "begin"),
    "end": ("end_time", "offset", "stop"),
    "duration": (),
}
_TIMES = ("start", "end", "duration")
_KNOWN = {*_OTHER_NAMES, *(name for names in _OTHER_NAMES.values() for name in names)}
_NAMED_PER_KIND = 20


def _known_name(cell: str) -> str | None:
    """Such as "start" for "Start (s)". Milliseconds keep their mark, as in "start_ms"."""
    name = "_".join(re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1_\2", cell).lower()))
    name = re.sub(r"_(s|sec|secs|seconds|(h_|hh_)?mm?_ss)$", "", name)
    return name if name.removesuffix("_ms") in _KNOWN else None


class _AllText(Vocabulary):
    """The user's own columns must not lose a level named "None", or the zeros of "007"."""

    def text_places(self, header: Sequence[str]) -> list[int]:
        return list(range(len(header)))


def read_log(log: Log) -> pd.DataFrame:
    """A row per trial, indexed by its row in the file.

    `start` and `end` are seconds, and both are NaN for a whole video. `video`, and any `subject`
    and `condition`, are text, empty where not given. Any `face_id` is a nullable integer.

    Raises:
        InputError: With all the faults of the log itself.
    """
    problems = log_problems(log)
    trials = parse_log(log, problems)
    problems.raise_any()
    return trials


def log_problems(log: Log | None) -> Problems:
    return Problems(log if isinstance(log, str | Path) else "trial log")


def parse_log(log: Log, problems: Problems) -> pd.DataFrame:
    """As `read_log`, but faulty cells are noted and left empty, so that more can be checked."""
    cells = _with_standard_names(_text_cells(log), problems)
    times = [name for name in _TIMES if name in cells][:2]
    trials = pd.DataFrame(
        {
            name: _to_seconds(column, problems) if name in times else _typed(name, column, problems)
            for name, column in cells.items()
        }
    )
    problems.add_cells(cells["video"][cells["video"] == ""], "every trial needs a video")
    if times:
        given = ~cells[times].isin(MISSING_MARKS)
        for name in times:
            problems.add_cells(cells[name][~given[name] & given.any(axis=1)], "a time is missing")
        if "end" not in times:
            trials["end"] = (trials["start"] + trials["duration"]).round(6)
    else:
        keys = [name for name in ("video", "subject", "face_id") if name in trials]
        again = trials["video"][trials.duplicated(keys)]
        problems.add_cells(again, "a video with several trials needs the columns `start` and `end`")
        trials = trials.assign(start=np.nan, end=np.nan)
    backwards = trials[trials["end"] <= trials["start"]]
    note_rows(
        problems,
        [
            f"row {row}: the trial in {video} does not end after its start: {start:g} to {end:g} s"
            for row, video, start, end in backwards[["video", "start", "end"]].itertuples()
        ],
    )
    return trials


def note_rows(problems: Problems, faults: Sequence[str]) -> None:
    """Faults of one kind, of which only the first are named."""
    problems.add(*faults[:_NAMED_PER_KIND])
    if len(faults) > _NAMED_PER_KIND:
        problems.add(f"and {len(faults) - _NAMED_PER_KIND:,} more like the last")


def spelling_key(label: str) -> str:
    """The same for "Rest" and "rest.", though not for short codes such as "Ab" and "AB"."""
    if len(label) <= 2 and label.isalpha():
        return label
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def parse_time(text: str) -> float:
    """Seconds from "90.5", "90,5 s", "1:30.5" or "0:01:30.5"; infinity for anything else."""
    text = re.sub(r"^0 days |\s*(s|sec|seconds)$", "", text.strip().lower()).replace(",", ".")
    if not re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|\d+(:[0-5]?\d){1,2}(\.\d*)?", text):
        return math.inf
    return round(sum(float(part) * 60**n for n, part in enumerate(text.split(":")[::-1])), 6)


def _text_cells(log: Log) -> pd.DataFrame:
    if isinstance(log, pd.DataFrame):
        whole = log.convert_dtypes()  # or subject 7 beside a gap is "7.0"
        cells = whole.rename(columns=lambda name: _known_name(str(name)) or str(name))
        cells = cells.dropna(how="all") if log.index.is_unique else cells.reset_index(drop=True)
    else:
        vocabulary = _AllText(_known_name, (), "video,start,end,condition")
        cells = read_cells(Path(log).expanduser(), vocabulary)
    return (
        cells.astype("string")
        .fillna("")
        .apply(lambda column: column.str.strip().str.normalize("NFC"))
    )


def _with_standard_names(cells: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    """Faults here leave nothing to check, so they are raised at once."""
    for name, others in _OTHER_NAMES.items():
        spelt = next((other for other in (name, *others) if other in cells), None)
        thousandths = [f"{other}_ms" for other in (name, *others) if f"{other}_ms" in cells]
        if spelt:
            cells = cells.rename(columns={spelt: name})
        elif thousandths and name in _TIMES:
            seconds = _to_seconds(cells[thousandths[0]], problems).div(1000).astype("string")
            cells = cells.assign(**{name: seconds.fillna("")})
    faults = [f"has several columns named {n}" for n in cells.columns[cells.columns.duplicated()]]
    if "video" not in cells:
        faults.append("has no 'video' column")
    if ("start" in cells) != ("end" in cells or "duration" in cells):
        faults.append(f"has no {'end' if 'start' in cells else 'start'!r} column")
    if not 0 < len(cells) <= MAX_TRIALS:
        faults.append(f"must have 1 to {MAX_TRIALS:,} trials, and has {len(cells):,}")
    if faults:
        problems.add(*faults)
        problems.raise_any()
    return cells


def _typed(name: str, cells: pd.Series, problems: Problems) -> pd.Series:
    if name == "face_id":
        ids = pd.Series(to_numbers(cells), cells.index)
        faulty = ids.notna() & ~(ids.between(0, 2**31) & (ids == ids.round()))
        problems.add_cells(cells[faulty], "must be a whole number from 0, or empty for every face")
        return ids.mask(faulty).astype("Int64")
    numbers = cells.str.fullmatch(r"(-?(0|[1-9]\d{0,14})([.,]\d+)?)?|NA")
    if name in TEXT or not numbers.all() or cells.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").any():
        return cells.astype("str")
    return pd.Series(to_numbers(cells), cells.index).convert_dtypes()


def _to_seconds(cells: pd.Series, problems: Problems) -> pd.Series:
    seconds = cells.map({text: parse_time(text) for text in cells.unique()}).astype(float)
    seconds = seconds.mask(cells.isin(MISSING_MARKS))
    problems.add_cells(cells[np.isinf(seconds)], "a time must be seconds from 0, m:ss or h:mm:ss")
    # Among whole numbers, or beside a decimal point, "1,200" may be twelve hundred.
    unclear = cells.str.fullmatch(r"[1-9]\d{0,2},\d{3}")
    has_comma = cells.str.contains(",")
    if unclear.equals(has_comma) and (seconds[~has_comma] > 0).any():
        problems.add_cells(cells[unclear], "the comma may mark decimals or thousands; use a point")
        seconds = seconds.mask(unclear)
    return seconds.mask(np.isinf(seconds))
