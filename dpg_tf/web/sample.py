"""A sample of frames for blind validation, drawn evenly over people and the model's levels."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dpg_tf.aus import LEVELS, UNKNOWN_CODE
from dpg_tf.data.cache import fingerprint
from dpg_tf.errors import InputError
from dpg_tf.web.coding import check_level
from dpg_tf.web.digest import Tally, levels_of
from dpg_tf.web.footage import label_keys
from dpg_tf.web.overview import Overview
from dpg_tf.web.recording import Recording
from dpg_tf.web.study import Study
from dpg_tf.web.videos import Video

MAX_SAMPLE = 5000

Face = tuple[Video, int]


class Item(NamedTuple):
    """`face_id` is the table's own, which no correction changes."""

    video: Video
    frame: int
    face_id: int

    def open(self) -> tuple[Recording, int]:
        """With the item's row."""
        recording = self.video.open()
        for row in recording.rows_at(recording.index_of(self.frame)):
            if recording.predicted_ids[row] == self.face_id:
                return recording, row
        raise InputError("The table has changed, and no longer has this face.")


def draw_sample(
    study: Study, overview: Overview, aus: list[str], size: int, random: np.random.Generator
) -> None:
    aus = sorted(set(aus))
    if not aus or not set(aus) <= set(overview.aus):
        raise InputError("Choose at least one AU.")
    if not (type(size) is int and 1 <= size <= MAX_SAMPLE):
        raise InputError(f"A sample has 1 to {MAX_SAMPLE:,} frames. Received {size}.")
    faces = {
        (video, face_id): tally
        for video in study.videos
        if video in overview.digests and video.is_found
        for face_id, tally in overview.digests[video].tallies.items()
    }
    wanted: dict[Video, list[tuple[int, str, int]]] = defaultdict(list)
    for (video, face_id), au, level in islice(_allot(faces, aus, random), size):
        wanted[video].append((face_id, au, level))
    sample = []
    for video, strata in wanted.items():
        recording = video.open()
        # What is coded already was perhaps coded in sight of the model's values.
        coded = study.labels.levels(recording).filter(aus).dropna(how="all").index.tolist()
        for row in _pick(recording, strata, coded, random):
            frame, face_id = recording.frames[recording.indices[row]], recording.predicted_ids[row]
            sample.append([study.key_of(video), int(frame), int(face_id)])
    if not sample:
        raise InputError("No video that was found has an uncoded face with these AUs visible.")
    with study.changing_state() as state:
        state.update(aus=aus, sample=[sample[n] for n in random.permutation(len(sample))])


def _allot(
    faces: dict[Face, Tally], aus: list[str], random: np.random.Generator
) -> Iterator[tuple[Face, str, int]]:
    """Each AU and level in turn takes the least used person who still has such a frame."""
    keys, tallies = list(faces), faces.values()
    person = np.unique([tally.subject for tally in tallies], return_inverse=True)[1]
    rows, used = np.array([tally.rows for tally in tallies], int), np.zeros(len(keys))
    left = {
        (au, level): np.array([t.levels[au][level] if au in t.levels else 0 for t in tallies], int)
        for level in range(LEVELS)
        for au in aus
    }
    while left:
        for (au, level), own in list(left.items()):
            if not len(able := np.flatnonzero((own > 0) & (rows > 0))):
                del left[au, level]
                continue
            place = able[np.argmin(used[person[able]] + random.random(len(able)))]
            own[place] -= 1
            rows[place] -= 1
            used[person[place]] += 1
            yield keys[place], au, level


def _pick(
    recording: Recording,
    strata: list[tuple[int, str, int]],
    coded: list[int],
    random: np.random.Generator,
) -> list[int]:
    """Rows that are not `coded`. Where a level's are all taken, others of the face stand in."""
    picked: list[int] = []
    for (face_id, au, level), count in Counter(strata).items():
        rows = random.permutation(np.setdiff1d(recording.measured(face_id), coded + picked))
        distance = np.abs(levels_of(recording.values[au][rows]) - level)
        picked += rows[np.argsort(distance, kind="stable")[:count]].tolist()
    return picked


def sample_items(study: Study) -> dict[str, Item]:
    """By a key that tells the page nothing of them."""
    drawn = study.state()["sample"]
    return {
        fingerprint(*entry)[:16]: Item(study.by_key[entry[0]], *entry[1:])
        for entry in drawn
        if entry[0] in study.by_key
    }


def sample_codes(study: Study) -> list[dict[str, Any]]:
    """Each item's key and codes. A label table cannot tell "unsure" from not yet coded."""
    state, labels = study.state(), study.labels.read()
    unsure, aus = state["unsure"].get(study.labels.path.name, {}), state["aus"]
    labels = labels.drop_duplicates(keys := ["video", "frame", "face_id"]).set_index(keys)
    items, by_video = sample_items(study), defaultdict(list)
    for item in items.values():
        by_video[item.video].append(item)
    places = {}
    for video, own in by_video.items():
        names, frames = label_keys(video.path, np.array([item.frame for item in own]))
        for item, name, frame in zip(own, names, frames, strict=True):
            places[item] = name, frame, float(item.face_id)
    wanted = [places[item] for item in items.values()]
    levels = labels.reindex(wanted, columns=aus).to_numpy(float) if wanted else []
    return [
        {
            "key": key,
            "codes": dict.fromkeys(unsure.get(key, ()), UNKNOWN_CODE)
            | {au: int(level) for au, level in zip(aus, own, strict=True) if not np.isnan(level)},
        }
        for key, own in zip(items, levels, strict=True)
    ]


def code_item(study: Study, key: str, au: str, level: int | None) -> None:
    item, is_unsure = sample_item(study, key), level == UNKNOWN_CODE
    with study.changing_state() as state:
        if au not in state["aus"]:
            raise InputError("Another sample has been drawn. Reload the page.")
        unsure = state["unsure"].setdefault(study.labels.path.name, {})
        if own := sorted(set(unsure.pop(key, ())) - {au} | ({au} if is_unsure else set())):
            unsure[key] = own
        try:
            recording, row = item.open()
            levels = pd.Series([check_level(None if is_unsure else level)], [row])
            study.labels.code(recording, au, levels, item.video.subjects(recording))
        except InputError:
            if not is_unsure:  # a frame that cannot be shown can still be passed over
                raise


def sample_item(study: Study, key: str) -> Item:
    if not (item := sample_items(study).get(key)):
        raise InputError("Another sample has been drawn. Reload the page.")
    return item
