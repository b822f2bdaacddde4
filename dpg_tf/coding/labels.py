"""`dpg import-coding`: from ELAN's and BORIS's files to a label table."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.aus import parse_au
from dpg_tf.coding.annotations import Document
from dpg_tf.coding.documents import read_documents
from dpg_tf.coding.faces import FaceFinder
from dpg_tf.coding.media import Videos
from dpg_tf.coding.scoring import label_columns, only_points, score_frames
from dpg_tf.coding.tiers import Person, read_people
from dpg_tf.data.cells import MAX_ROWS
from dpg_tf.data.coded_person import check_faces
from dpg_tf.data.header import KEYS, NUMBERING
from dpg_tf.data.table import check_suffix, clean_table, write_table
from dpg_tf.errors import InputError
from dpg_tf.labels import Problems
from dpg_tf.manifest import open_manifest

log = logging.getLogger(__name__)

FORMAT_VERSION = 1

Coding = list[tuple[Document, Person]]


def import_coding(
    files: str | Path | Iterable[str | Path],
    out: str | Path | None = None,
    *,
    video: str | Path | None = None,
    offset: float | None = None,
    tiers: Sequence[str] = (),
    aus: Sequence[str | int] = (),
    whole: bool = False,
    presence: bool = False,
    faces: Mapping[str, int] | None = None,
    people: int | None = None,
    results: str | Path | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """The label table for ELAN files, ELAN's text exports and BORIS's exports of events.

    Args:
        files: One or more, or folders of .eaf files.
        out: Also write the table there, as .csv or .parquet.
        video: The video, or a folder of them, if the files' own links do not lead to it.
        offset: Seconds to add to the coded times to give the video's, whatever the files say.
        tiers: Read only the tiers or behaviours of these names, in which * matches any text.
        aus: AUs that the coders looked for everywhere, so that they are absent where not marked.
        whole: Each video was coded from start to end, not from first to last annotation.
        presence: Take annotations to say only that an AU is present, whatever their values.
        faces: Each participant's `face_id`, for videos that show several people.
        people: The N of `dpg predict --people N`, if the ids come from such a run.
        results: Prediction tables whose faces are meant, as merged and named in `dpg review`.
        overwrite: Replace an `out` that was edited, or that this did not write.

    Raises:
        InputError: With all the faults of the files, or else of their videos.
    """
    if offset is not None and not math.isfinite(offset):
        raise InputError(f"`offset` must be a number of seconds. Received {offset}.")
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    declared, finder = _checked_aus(aus), FaceFinder(faces or {}, people, _path(results))

    def table() -> pd.DataFrame:
        coding = _read(paths, [tiers] if isinstance(tiers, str) else tiers, presence)
        finder.check_names({person.name for _, person in coding})
        alone = len({id(document) for document, _ in coding}) == 1
        return _table(coding, Videos(_path(video), offset, alone), finder, declared, whole)

    if not (path := _path(out)):
        return table()
    check_suffix(path)
    if path.exists() and any(Path(file).exists() and path.samefile(file) for file in paths):
        raise InputError(f"{path}: is one of the files to import; name another output.")
    with (
        open_manifest(path.with_name(f"{path.name}.coding.json"), overwrite) as manifest,
        manifest.replacing(
            [path], {"files": [Path(file).name for file in paths]}, FORMAT_VERSION
        ) as drafts,
    ):
        write_table(labels := table(), drafts[path], path.parent)
    return labels


def _path(name: str | Path | None) -> Path | None:
    return Path(name).expanduser() if name else None


def _checked_aus(aus: Sequence[str | int]) -> set[str]:
    names = {own: parse_au(str(own)) or parse_au(f"AU{own}") for own in aus}
    if isinstance(aus, str) or None in names.values():
        raise InputError(f"`aus` must be a list of AUs, such as 6 or AU06. Received {aus!r}.")
    return set(filter(None, names.values()))


def _read(paths: Sequence[str | Path], patterns: Sequence[str], presence: bool) -> Coding:
    coding, passed_over = Coding(), dict[str, None]()
    documents, faults = read_documents([Path(path).expanduser() for path in paths])
    for document in documents:
        problems = Problems(document)
        people, others = read_people(document, patterns, presence, problems)
        coding += [(document, person) for person in people]
        passed_over |= dict.fromkeys(others)
        try:
            problems.raise_any()
        except InputError as error:
            faults.append(str(error))
    _raise_any(faults)
    names = _some(map(repr, passed_over))
    if not coding:
        raise InputError(
            f"{_some(map(str, paths))}: no AU is coded. Expected a tier or behaviour for each AU, "
            f"such as AU12, or FACS strings such as 6B+12C; found {names or 'no such tier'}."
        )
    if passed_over:
        log.info("Passed over, as they code no AU: %s.", names)
    used = {id(document) for document, _ in coding}
    if empty := [str(document) for document in documents if id(document) not in used]:
        log.warning("Left out, as no AU is coded in them: %s.", _some(empty))
    return coding


def _table(
    coding: Coding, videos: Videos, finder: FaceFinder, declared: set[str], whole: bool
) -> pd.DataFrame:
    parts, faults = [], []
    for (document, person), aus in zip(coding, _coded_aus(coding, declared, whole), strict=True):
        try:
            frames = videos.frames(document, person.name, *person.span, whole)
            if (scores := score_frames(person, aus, frames, whole)).empty:
                raise InputError(f"has no label for any frame of {frames['video'].iloc[0]}")
            scores = finder.with_ids(scores, document, person)
        except InputError as error:
            faults.append(f"{document}: {error}")
            continue
        others = [other for own, other in coding if own is document and not other.name]
        which = f" face {person.face_id}" * (len(others) > 1)
        parts.append(scores.assign(subject=person.name, which=which, document=str(document)))
        if sum(map(len, parts)) > MAX_ROWS:
            raise InputError(f"The coding covers more than the limit of {MAX_ROWS:,} frames.")
        if pointed := sorted(only_points(person) & aus):
            log.warning(
                "%s: only point events code %s, so the frames between them are unknown.",
                *(document, _some(pointed)),
            )
    _raise_any(faults)
    rows = pd.concat(parts, ignore_index=True)
    unnamed = rows["video"].map(_video_names(rows["video"].unique())) + rows["which"]
    rows = _joined(rows.assign(subject=rows["subject"].mask(rows["subject"] == "", unnamed)))
    recordings = rows.groupby(["subject", "video"]).ngroup().to_numpy()
    labels = label_columns(rows.filter(regex="^AU").sort_index(axis=1), recordings)
    table = clean_table(rows.filter([*KEYS, *NUMBERING]).join(labels))
    return _with_face_column(table)


def _coded_aus(coding: Coding, declared: set[str], whole: bool) -> list[set[str]]:
    """For each person, the AUs that someone looked for.

    An empty tier may be a template's, so it counts only if the AU is marked somewhere or the coded
    stretch is stated. FACS strings and BORIS's behaviours count throughout their file.
    """
    marked, in_file = set[str](), defaultdict[Path, set[str]](set)
    for document, person in coding:
        marked |= person.aus
        in_file[document.file] |= person.aus - (set() if document.ethogram else person.tier_aus)
    coded = [
        declared
        | person.aus
        | (person.tier_aus if whole or person.stretches else person.tier_aus & marked)
        | (in_file[document.file] if document.ethogram or person.has_strings else set())
        for document, person in coding
    ]
    if idle := {au for _, person in coding for au in person.tier_aus}.difference(*coded):
        log.warning(
            "Left unknown, as their tiers are empty: %s. If they were looked for, give --aus.",
            _some(sorted(idle)),
        )
    return coded


def _video_names(videos: Sequence[str]) -> dict[str, str]:
    """Each video's name, with as many of its folders as it takes to tell it from the others."""
    parts = {video: Path(video).with_suffix("").parts for video in videos}
    depth = 1
    while len({own[-depth:] for own in parts.values()}) < len(set(parts.values())):
        depth += 1
    return {video: "/".join(own[-depth:]) for video, own in parts.items()}


def _joined(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each subject and frame, where files share the AUs between them."""
    twice = rows[rows.duplicated(list(KEYS), keep=False)]
    if twice.empty:
        return rows
    groups = twice.filter(regex="^AU|^face_id").groupby([twice[key] for key in KEYS])
    differs = (groups.transform("max") > groups.transform("min")).fillna(False)
    if (clashing := twice[differs.any(axis=1)]).empty:
        return rows.groupby(list(KEYS), sort=False, as_index=False).first()
    first = clashing.iloc[0]
    sources = clashing.loc[(clashing[list(KEYS)] == first[list(KEYS)]).all(axis=1), "document"]
    raise InputError(
        f"{' and '.join(sources)} give different {differs.loc[first.name].idxmax()} for "
        f"{first['subject']} in frame {first['frame']} of {first['video']}. Import each coder's "
        "files on their own; if these are two people, name them as participants."
    )


def _with_face_column(table: pd.DataFrame) -> pd.DataFrame:
    """An empty `face_id` for the user to fill in, if people share frames and have none."""
    faults = []
    for video, rows in table.groupby("video", sort=False):
        try:
            check_faces(video, rows)
        except InputError as error:
            faults.append(str(error))
    if faults:
        log.warning(
            "Before this table can be used, say whose face is which, with --face or --results. %s",
            _some(faults, 3),
        )
        if "face_id" not in table:
            table.insert(len(KEYS), "face_id", pd.array(np.full(len(table), np.nan), "Int64"))
    return table


def _raise_any(faults: list[str]) -> None:
    if faults:
        raise InputError("\n".join(dict.fromkeys(faults)))


def _some(names: Iterable[str], most: int = 12) -> str:
    own = list(names)
    return ", ".join(own[:most]) + f" and {len(own) - most} more" * (len(own) > most)
