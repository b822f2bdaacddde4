"""What is kept of a video once its table has been read: quality, moments and level counts."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dpg_tf.aus import LEVELS
from dpg_tf.errors import DpgError, describe_error
from dpg_tf.results.read import corrected
from dpg_tf.results.side_file import InputRecord
from dpg_tf.study.quality import VERDICTS, judge, recording_quality
from dpg_tf.web.recording import Recording
from dpg_tf.web.videos import Video

MOMENTS_PER_FACE = 24

_WEAKEST_MOMENT = 0.5
_MOMENTS_APART = 2.0  # seconds


class Moment(NamedTuple):
    value: float
    video: int
    face_id: int
    face_name: str
    frame: int
    timestamp: float
    row: int


class Tally(NamedTuple):
    """A face's measured rows: in all, and by AU at each level."""

    subject: str
    rows: int
    levels: dict[str, np.ndarray]


@dataclass
class Digest:
    """Still faces have no moments and no tally.

    Attributes:
        moments: By AU, a list for each face, with the strongest first.
    """

    figures: dict[str, Any]
    source: str | None = None
    version: str = ""
    moments: dict[str, list[list[Moment]]] = field(default_factory=dict)
    tallies: dict[int, Tally] = field(default_factory=dict)


def read_digest(video: Video) -> Digest:
    try:
        recording = video.open()
        digest = Digest(_figures(recording), recording.source, recording.version)
    except (DpgError, OSError) as error:
        cause = describe_error(error).removeprefix(f"{video.name}: ")
        return Digest({"verdict": "poor", "notes": [cause], "measured": 0})
    digest.moments, subjects = {au: [] for au in recording.values}, video.subjects(recording)
    for face_id, seen in recording.faces.items():
        if recording.is_still(face_id):
            continue
        rows, who = recording.measured(face_id), (video.id, face_id, recording.name_of(face_id))
        frames, times = (
            own[recording.indices[rows]] for own in (recording.frames, recording.times)
        )
        tally = digest.tallies[face_id] = Tally(subjects[seen[0]], len(rows), {})
        for au, values in recording.values.items():
            own = values[rows]
            tally.levels[au] = np.bincount(levels_of(own), minlength=LEVELS)[:LEVELS]
            peaks = _peaks(own, times)
            digest.moments[au].append(
                [Moment(own[n], *who, frames[n], times[n], rows[n]) for n in peaks]
            )
    return digest


def levels_of(values: np.ndarray) -> np.ndarray:
    """The nearest whole level; far above the scale where there is no value."""
    return np.where(np.isnan(values), 2 * LEVELS, np.rint(values)).astype(int)


def _peaks(values: np.ndarray, times: np.ndarray) -> list[int]:
    """The highest first. A long expression gives a few, not one for each of its frames."""
    left, peaks = np.fmax(values, 0), list[int]()
    while len(left) and len(peaks) < MOMENTS_PER_FACE:
        if left[top := int(left.argmax())] <= _WEAKEST_MOMENT:
            break
        peaks.append(top)
        first, stop = times.searchsorted([times[top] - _MOMENTS_APART, times[top] + _MOMENTS_APART])
        left[first:stop] = left[top] = 0
    return peaks


def _figures(recording: Recording) -> dict[str, Any]:
    """Those of `dpg summarize`. The worst face decides, unless it is a picture or passes by."""
    rows = corrected(recording.predicted, recording.edits, recording.table)
    faces = recording_quality(rows, recording.record)
    living = [face for face in faces if not face["still"]] or faces
    longest = max(face["seen"] for face in living)
    main = [face for face in living if face["seen"] >= longest / 2]
    worst = min(main, key=lambda face: (VERDICTS.index(face["verdict"]), face["measured"]))
    noted = sorted(filter(lambda face: face["reasons"], faces), key=lambda face: face is not worst)
    notes = [f"face {face['face_id']}: " * (len(faces) > 1) + face["reasons"] for face in noted]
    seen = rows["frame"][rows["success"] == 1].nunique()
    return {
        **{name: worst[name] for name in ("frames", "seconds", "measured", "verdict")},
        "faces": len(recording.faces),
        "found": seen / worst["frames"],
        "hidden": np.fmax.reduce([worst[name] for name in worst if name.startswith("hidden_")]),
        "notes": notes[:2] + [f"{len(notes) - 2} more"] * (len(notes) > 2),
    }


def side_figures(record: InputRecord | None) -> dict[str, Any]:
    """What can be said before the table is read."""
    if not (record and record.frames):
        return {"notes": []}
    found = (record.frames_with_face or 0) / record.frames
    hidden = max(record.hidden.values(), default=math.nan)
    measured = found * (1 - np.nan_to_num(hidden))
    parts = {f"hidden_{part}": share for part, share in record.hidden.items()}
    verdict, reasons = judge({"seen": found, "measured": measured, "damage": record.fault, **parts})
    figures = {"frames": record.frames, "found": found, "hidden": hidden, "measured": measured}
    return figures | {"verdict": verdict, "notes": [reasons] * bool(reasons)}
