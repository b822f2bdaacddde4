"""`dpg summarize` on a hundred hours of results, against only reading them with pandas."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from benchmarks.measure import Result, run_python, seconds
from dpg_tf.aus import DEFAULT_AUS, FACE_PARTS

_RATE, _TRIAL_SECONDS = 30, 30
# Videos, minutes of each, and people in each.
_STUDIES = ((10, 1, 1), (100, 60, 1), (2000, 3, 1), (100, 60, 2))


def run(work: Path) -> Iterator[Result]:
    for number, (videos, minutes, people) in enumerate(_STUDIES):
        folder = work / str(number)
        table = write_study(folder, videos, minutes, people)
        options = "--trials", folder / "log.csv", "--baseline", "rest", "--out", folder / "summary"
        elapsed, peak = run_python("-m", "dpg_tf", "summarize", folder / "results", *options)
        plain = videos * seconds(lambda: pd.read_csv(table))  # noqa: B023
        case = f"dpg summarize, {videos:,} videos of {minutes} min, {people} in view"
        yield Result(case, elapsed, "s", elapsed / plain, "pandas.read_csv's time", peak)


def write_study(folder: Path, videos: int, minutes: int, people: int) -> Path:
    """Results and a log. The tables are links to the first, to spare the disk."""
    (folder / "results").mkdir(parents=True)
    first = folder / "results" / "p0.csv"
    _table(minutes * 60 * _RATE, people).to_csv(first, index=False)
    for video in range(1, videos):
        os.link(first, first.with_stem(f"p{video}"))
    trials = [
        (f"p{video}", start, start + _TRIAL_SECONDS, ("rest", "funny", "sad")[n % 3])
        for video in range(videos)
        for n, start in enumerate(range(0, minutes * 60, _TRIAL_SECONDS))
    ]
    log = pd.DataFrame(trials, columns=["video", "start", "end", "condition"])
    log.to_csv(folder / "log.csv", index=False)
    return first


def _table(frames: int, people: int) -> pd.DataFrame:
    """Each AU comes and goes, and the mouth is hidden now and then."""
    rng, rows = np.random.default_rng(0), frames * people
    noise = gaussian_filter1d(rng.normal(size=(frames, people, len(DEFAULT_AUS) + 1)), 8, axis=0)
    levels = (np.exp(6 * noise) / 5).clip(0, 5).reshape(rows, -1).round(4)
    numbers, ids = np.divmod(np.arange(rows), people)
    table = pd.DataFrame({"frame": numbers + 1, "face_id": ids, "timestamp": numbers / _RATE})
    table = table.round(6).assign(confidence=0.987, success=1)
    table[[f"{au}_r" for au in DEFAULT_AUS]] = levels[:, 1:]
    table[[f"visible_{part}" for part in FACE_PARTS]] = 0.987
    hidden = levels[:, 0] > 3
    table.loc[hidden, "visible_mouth"], table.loc[hidden, "AU10_r":"AU28_r"] = 0.123, np.nan
    return table
