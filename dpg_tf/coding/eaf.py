"""Writes predicted episodes as an ELAN document (EAF 3.0), for a coder to correct."""

import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import pandas as pd

from dpg_tf import __version__
from dpg_tf.aus import MAX_LEVEL, parse_au
from dpg_tf.coding.annotations import Tier, milliseconds
from dpg_tf.coding.faces import Prediction, face_names, face_runs, read_predictions
from dpg_tf.errors import InputError
from dpg_tf.faces.frame import ASSUMED_FPS
from dpg_tf.files import atomic_file, to_json
from dpg_tf.results.events import DEFAULT_LEVEL, find_events, frame_lengths
from dpg_tf.results.read import PREDICTED_ID
from dpg_tf.results.schema import SOURCE

PROPERTY, FORMAT_VERSION = "dpg_tf", 1
"""The header's property that says where the face ids come from."""

_ROOT = {
    "AUTHOR": f"dpg_tf {__version__}",
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_TYPE = "default-lt"
_VALUES = ("", *"ABCDE", "?", "coded")
_HIDDEN, _CODED = _VALUES.index("?"), _VALUES.index("coded")

Intervals = list[tuple[int, int, str]]
"""Start and end in milliseconds, and value."""


def write_eaf(
    results: str | Path | pd.DataFrame,
    out: str | Path,
    video: str | Path | None = None,
    *,
    level: float = DEFAULT_LEVEL,
    min_duration: float | None = None,
    people: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Write one recording's episodes as an .eaf file, which `import_coding` reads back.

    Each face has a tier per AU, with each episode's peak as A-E and "?" where the AU is hidden,
    and a tier "coded" that says when the face is seen.

    Args:
        results: A prediction table, as a file or from `dpg_tf.predict`.
        video: The video to link. A file's side file names it.
        level, min_duration: What makes an episode, as in `dpg predict --events`.
        people: The `people` that a DataFrame was predicted with.
        overwrite: Replace an existing file, and so any corrections in it.
    """
    out = Path(out).expanduser()
    if out.exists() and not overwrite:
        raise InputError(f"{out}: already exists, and may hold corrections; pass overwrite=True.")
    rows, linked, stored_people = _one_recording(results)
    if not (path := video or linked):
        raise InputError("These results do not name their video; pass it as `video`.")
    if not Path(path).expanduser().is_file():
        raise InputError(f"{path}: no such file; pass the video as `video`.")
    text = eaf_text(
        rows, Path(path).expanduser(), out.parent, level, min_duration, people or stored_people
    )
    with atomic_file(out) as draft:
        draft.write_text(text, encoding="utf-8")
    return out


def _one_recording(results: str | Path | pd.DataFrame) -> Prediction:
    if not isinstance(results, pd.DataFrame):
        first, *others = read_predictions(Path(results))
        if others:
            raise InputError(f"{results}: holds several recordings; an .eaf file is for one.")
        return first
    if absent := {"frame", "face_id", "timestamp", "success"} - set(results):
        raise InputError(f"`results` must be a prediction table; it lacks {sorted(absent)}.")
    if results.attrs.get("corrections"):
        raise InputError("These results were corrected in review; pass the table's path instead.")
    sources = results[SOURCE].unique() if SOURCE in results else [None]
    if len(sources) != 1:
        raise InputError("`results` must hold one recording; select the rows of one `source`.")
    return Prediction(results, sources[0] and Path(sources[0]))


def eaf_text(
    rows: pd.DataFrame,
    video: Path,
    folder: Path,
    level: float = DEFAULT_LEVEL,
    min_duration: float | None = None,
    people: int | None = None,
) -> str:
    """The document for one recording's prediction table, to be saved as UTF-8 in `folder`."""
    tiers = dict(_tiers(rows, level, min_duration))
    changed = face_names(rows) if PREDICTED_ID in rows else {}
    faces = {"people": people, "faces": {face: face_runs(rows, face) for face in changed}}
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", _ROOT, DATE=date)
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    SubElement(header, "MEDIA_DESCRIPTOR", _media(video, folder))
    count = sum(map(len, tiers.values()))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    stored = json.dumps(json.loads(to_json(faces, FORMAT_VERSION)))
    SubElement(header, "PROPERTY", NAME=PROPERTY).text = stored
    _add_tiers(root, tiers)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=_TYPE, TIME_ALIGNABLE="true")
    indent(root, "    ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _media(video: Path, folder: Path) -> dict[str, str]:
    """ELAN takes what follows "file:" as the path, so nothing may be percent-encoded."""
    video = video.parent.resolve() / video.name
    if not str(video).isprintable():
        raise InputError(f"{video!a}: an .eaf file cannot hold this name; rename the video.")
    path = video.as_posix()
    fields = {
        "MEDIA_URL": f"file:{path}" if path.startswith("//") else f"file:///{path.lstrip('/')}",
        "MIME_TYPE": {".mp4": "video/mp4", ".mov": "video/quicktime"}.get(
            video.suffix.lower(), "video/*"
        ),
    }
    if video.drive == folder.resolve().drive:
        relative = Path(os.path.relpath(video, folder.resolve())).as_posix()
        fields["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    return fields


def _add_tiers(root: Element, tiers: dict[Tier, Intervals]) -> None:
    """Each annotation has time slots of its own, as ELAN moves all that share one."""
    times = np.array([time for own in tiers.values() for *ends, _ in own for time in ends])
    order, slots = np.argsort(times, kind="stable"), SubElement(root, "TIME_ORDER")
    for slot, time in enumerate(times[order], 1):
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=f"ts{slot}", TIME_VALUE=str(time))
    references = enumerate((np.argsort(order) + 1).reshape(-1, 2), 1)
    for tier, intervals in tiers.items():
        names = {"TIER_ID": tier.name, "PARTICIPANT": tier.participant}
        element = SubElement(root, "TIER", names, LINGUISTIC_TYPE_REF=_TYPE)
        for (*_, value), (number, (start, end)) in zip(intervals, references, strict=False):
            annotation = SubElement(
                SubElement(element, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{number}",
                TIME_SLOT_REF1=f"ts{start}",
                TIME_SLOT_REF2=f"ts{end}",
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = value


def _tiers(
    rows: pd.DataFrame, level: float, min_duration: float | None
) -> Iterator[tuple[Tier, Intervals]]:
    frames, places = np.unique(rows["frame"], return_index=True)
    times = rows["timestamp"].to_numpy()[places]
    last_length = np.nan_to_num(frame_lengths(frames, times)[-1], nan=1 / ASSUMED_FPS)
    edges = milliseconds(np.r_[times, times[-1] + last_length])
    events = find_events(rows, level, min_duration)
    aus = {au: name for name in rows if (au := parse_au(name)) and rows[name].notna().any()}
    for face_id, name in face_names(rows).items():
        face = rows[(rows["face_id"] == face_id) & (rows["success"] == 1)]
        seen, who = np.searchsorted(frames, face["frame"]), f"face {face_id}"
        coded = np.zeros(len(frames), int)
        coded[seen] = _CODED
        yield Tier(f"coded@{who}", name or who), _intervals(coded, edges)
        for au, column in aus.items():
            values = np.zeros(len(frames), int)
            for episode in events[
                (events["face_id"] == face_id) & (events["au"] == au)
            ].itertuples():
                first, last = np.searchsorted(frames, [episode.onset_frame, episode.offset_frame])
                values[first : last + 1] = np.clip(np.floor(episode.peak + 0.5), 1, MAX_LEVEL)
            values[seen[face[column].isna()]] = _HIDDEN
            yield Tier(f"{au}@{who}", name or who), _intervals(values * (coded > 0), edges)


def _intervals(values: np.ndarray, edges: np.ndarray) -> Intervals:
    """The runs of frames with one value, which is a place in `_VALUES`."""
    starts = np.flatnonzero(np.diff(values, prepend=-1))
    return [
        (int(edges[start]), int(edges[end]), _VALUES[values[start]])
        for start, end in zip(starts, [*starts[1:], len(values)], strict=True)
        if values[start] and edges[start] < edges[end]
    ]
