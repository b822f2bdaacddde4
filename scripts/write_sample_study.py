"""Lay the package's rendered sample out as a study: videos, a trial log and ELAN exports.

The log's conditions and the coding are both taken from the renderer's labels. AU12 is coded at
half its level, as on a stricter scale than the model's.
"""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf import read_table
from dpg_tf.cli.guard import guarded
from dpg_tf.data import SAMPLE
from dpg_tf.files import atomic_folder

FPS = 20
SCALES = {"AU04": 1, "AU06": 1, "AU12": 0.5}  # of the coded AUs
TEST_PEOPLE = ("SN003", "SN005", "SN009", "SN013")
SHORTEST_TRIAL = 0.4  # seconds


def runs(values: np.ndarray) -> Iterator[tuple[float, float, Any]]:
    """The start and end in seconds, and the value, of each stretch of frames with one value."""
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    for start, end in zip(starts, [*starts[1:], len(values)], strict=True):
        yield start / FPS, end / FPS, values[start]


def trials(labels: pd.DataFrame) -> Iterator[tuple[float, float, Any]]:
    calm = labels.filter(regex="^AU(0|1)").max(axis=1) == 0
    cases = [calm, labels["AU12"] > 0, labels["AU04"] > 0]
    for start, end, condition in runs(np.select(cases, ["rest", "smile", "frown"], "")):
        if condition and end - start >= SHORTEST_TRIAL:
            yield start, end, condition


def elan_export(subject: str, labels: pd.DataFrame) -> str:
    return "".join(
        f"{au}\t{subject}\t{start:.3f}\t{end:.3f}\t{'0ABCDE'[level]}\n"
        for au, scale in SCALES.items()
        for start, end, level in runs(np.ceil(scale * labels[au].to_numpy()).astype(int))
    )


def write_study(folder: Path) -> None:
    log = []
    with atomic_folder(folder) as draft:
        for part in ("videos", "coding/train", "coding/test"):
            (draft / part).mkdir(parents=True)
        for subject, labels in read_table(SAMPLE / "labels.csv").groupby("subject"):
            shutil.copy(labels["video"].iloc[0], draft / "videos" / f"{subject}.avi")
            coding = draft / "coding" / ("test" if subject in TEST_PEOPLE else "train")
            (coding / f"{subject}.txt").write_text(elan_export(subject, labels))
            log += [(f"{subject}.avi", subject, *trial) for trial in trials(labels)]
        columns = ["video", "subject", "start", "end", "condition"]
        pd.DataFrame(log, columns=columns).to_csv(draft / "log.csv", index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    raise SystemExit(guarded(lambda: write_study(parser.parse_args().folder)))
