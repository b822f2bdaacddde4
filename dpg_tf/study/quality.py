"""How well each face of each recording was measured, with a plain verdict."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.aus import FACE_PARTS
from dpg_tf.faces.visibility import VISIBLE
from dpg_tf.results.boxes import interpolate_boxes
from dpg_tf.results.read import PREDICTED_ID
from dpg_tf.results.side_file import InputRecord
from dpg_tf.study.recording import Face, Recording
from dpg_tf.study.sources import as_source

VERDICTS = ("poor", "check", "good")

LITTLE_MEASURED, MOSTLY_MEASURED = 0.5, 0.8
MUCH_HIDDEN = 0.2
SMALL_FACE = 50  # pixels across; below it, the default model's crop is enlarged
TURNED = 25  # degrees
LOW_RATE = 10  # frames a second; below it, a blink can fall between two frames
LOW_CONFIDENCE = 0.8


def recording_quality(rows: pd.DataFrame, record: InputRecord | None) -> list[dict[str, Any]]:
    """The `face_quality` of each face in one input's corrected rows."""
    recording = Recording(*as_source(rows, record))
    return [face_quality(recording, face) for face in recording.faces]


def face_quality(recording: Recording, face: Face) -> dict[str, Any]:
    """A row of quality.csv, without its video and model. What the table cannot tell is NaN."""
    source, clock, columns = recording.source, recording.clock, face.columns
    hidden = {p: columns[f"visible_{p}"] < VISIBLE for p in FACE_PARTS if f"visible_{p}" in columns}
    known = ~np.isnan(face.values)
    whole = known[known.any(axis=1)].all(axis=0) & known.any(axis=0)  # a model may lack some AUs
    whole &= ~np.any([*hidden.values()], axis=0)
    figures = {
        "frames": clock.count,
        "seconds": float(clock.end),
        "frame_rate": float(clock.rate),
        "seen": len(face.times) / max(clock.count, 1),
        "measured": int(whole.sum()) / max(clock.count, 1),
        **{f"hidden_{part}": _mean(hidden.get(part)) for part in FACE_PARTS},
        "face_size": _mean(_widths(recording, face)),
        "head_turn": _mean(_turns(recording, face)),
        "confidence": _mean(columns.get("confidence")),
        "calibrated": _mean(columns.get("calibrated")),
        "still": int(face.is_still),
        "damage": source.record.fault or "",
    }
    verdict, reasons = judge(figures)
    who = {"face_id": face.face_id, "face_name": face.name}
    return {**who, "verdict": verdict, "reasons": reasons, **figures}


def _widths(recording: Recording, face: Face) -> np.ndarray:
    """In pixels: from the table's boxes or landmarks, or else from the side file."""
    columns, boxes = face.columns, recording.source.record.boxes
    if "face_width" in columns:
        return columns["face_width"]
    if {"x_0", "y_0", "x_16", "y_16"} <= columns.keys():
        return np.hypot(columns["x_16"] - columns["x_0"], columns["y_16"] - columns["y_0"])
    widths, frames = np.full(len(face.times), np.nan), recording.clock.frames[face.places]
    for key, rows in _rows_by_predicted_id(face):
        if key in boxes:
            widths[rows] = interpolate_boxes(boxes[key], frames[rows])[:, 2]
    return widths


def _turns(recording: Recording, face: Face) -> np.ndarray:
    """Degrees to either side: from the table's pose, or else from the side file."""
    if "pose_Ry" in face.columns:
        return np.degrees(abs(face.columns["pose_Ry"]))
    turns = np.full(len(face.times), np.nan)
    for key, rows in _rows_by_predicted_id(face):
        turns[rows] = recording.source.record.head_turn.get(key, np.nan)
    return turns


def _rows_by_predicted_id(face: Face) -> Iterator[tuple[str, np.ndarray]]:
    ids = face.columns.get(PREDICTED_ID, np.full(len(face.times), face.face_id))
    return ((str(face_id), ids == face_id) for face_id in np.unique(ids))


def _mean(values: np.ndarray | None) -> float:
    known = () if values is None else values[~np.isnan(values)]
    return float(np.mean(known)) if len(known) else math.nan


def judge(figures: Mapping[str, Any]) -> tuple[str, str]:
    """The verdict on a row of quality.csv, and its reasons. Absent figures are passed over."""
    known = {name: value for name, value in figures.items() if value is not None}
    reasons = list(_reasons(known))
    is_poor = known.get("measured", 1) < LITTLE_MEASURED or known.get("still")
    return "poor" if is_poor else "check" if reasons else "good", "; ".join(reasons)


def _reasons(figures: Mapping[str, Any]) -> Iterator[str]:
    def figure(name: str) -> float:
        return figures.get(name, math.nan)

    if figures.get("still"):
        yield "never moves, so it may be a picture"
    if figure("seen") == 0:
        yield "no face was found"
    elif figure("seen") < MOSTLY_MEASURED:
        yield f"seen in {figure('seen'):.0%} of the frames"
    hidden = [part for part in FACE_PARTS if figure(f"hidden_{part}") >= MUCH_HIDDEN]
    yield from (f"{part} hidden {figure(f'hidden_{part}'):.0%} of the time" for part in hidden)
    if figure("measured") < MOSTLY_MEASURED and not (hidden or figure("seen") < MOSTLY_MEASURED):
        yield f"wholly measured in {figure('measured'):.0%} of the frames"
    if figure("face_size") < SMALL_FACE:
        yield f"small face ({figure('face_size'):.0f} pixels wide)"
    if figure("head_turn") > TURNED:
        yield f"head turned by {figure('head_turn'):.0f} degrees on average"
    if figure("confidence") < LOW_CONFIDENCE and not hidden:
        yield f"low confidence ({figure('confidence'):.2f})"
    if round(figure("frame_rate"), 1) < LOW_RATE:
        yield f"only {figure('frame_rate'):.1f} frames a second"
    if figure("calibrated") < 1:
        yield f"only {figure('calibrated'):.0%} of its rows are calibrated"
    if figures.get("damage"):
        yield f"damaged: {figures['damage'].rstrip('.')}"
