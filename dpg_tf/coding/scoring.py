"""From one person's intervals to a score for each frame, and from scores to label columns."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from dpg_tf.aus import face_part
from dpg_tf.coding.annotations import milliseconds
from dpg_tf.coding.facs import EVERY_AU, PRESENT, UNKNOWN
from dpg_tf.coding.tiers import Person
from dpg_tf.labels import PRESENCE

# Any annotation outweighs a gap.
_NOT_CODED, _GAP = UNKNOWN - 2, UNKNOWN - 1


def score_frames(
    person: Person, aus: Collection[str], frames: pd.DataFrame, whole: bool
) -> pd.DataFrame:
    """`video`, `frame` and each AU's level, `PRESENT` or NaN, for the frames that are coded.

    An interval holds the frames with start <= timestamp < end, and a point the one then shown.
    """
    times = milliseconds(frames["start"])

    def held(start: float, end: float) -> slice:
        first, last = milliseconds([start, end])
        if first < last:
            return slice(*np.searchsorted(times, [first, last]))
        after = np.searchsorted(times, first, "right")
        return slice(max(after - 1, 0), after)

    coded = np.full(len(frames), whole and not person.stretches)
    for start, end, _ in person.stretches:
        coded[held(start, end)] = True
    spans = [held(mark.start, mark.end) for mark in person.marks]
    if not person.stretches:
        coded[min(span.start for span in spans) : max(span.stop for span in spans)] = True

    pointed = only_points(person)
    scores = {au: np.where(coded & (au not in pointed), _GAP, _NOT_CODED) for au in sorted(aus)}
    for mark, span in zip(person.marks, spans, strict=True):
        for name, score in mark.scores.items():
            own = (
                [name]
                if name in scores
                else [au for au in aus if name in (EVERY_AU, face_part(au))]
            )
            for au in own:
                np.maximum(scores[au][span], score, out=scores[au][span])
    table = pd.DataFrame(scores, dtype=np.float32)
    table = table.mask(table == _GAP, 0).mask(lambda cells: cells < 0)
    return frames[["video", "frame"]].join(table)[table.notna().any(axis=1)]


def only_points(person: Person) -> set[str]:
    """The AUs that are marked at moments only. How long they lasted is unknown, and so are gaps."""
    marked = [(au, mark.start < mark.end) for mark in person.marks for au in mark.scores]
    return {au for au, _ in marked} - {au for au, lasts in marked if lasts}


def label_columns(scores: pd.DataFrame, recordings: np.ndarray) -> pd.DataFrame:
    """`AU12` for the intensities, and `AU12_c` if any occurrence of the AU has none.

    Zeros alone would teach a model that an AU never occurs. So a recording in which an AU occurs,
    always without an intensity, has no intensity labels for it.
    """
    columns, any_rated = {}, (scores >= 1).any(axis=None)
    for au, own in scores.items():
        unrated, rated = own == PRESENT, own >= 1
        if has_levels := rated.any() or (any_rated and not unrated.any()):
            kinds = pd.DataFrame({"unrated": unrated, "rated": rated}).groupby(recordings)
            seen = kinds.transform("any")
            columns[au] = own.mask(unrated | (seen["unrated"] & ~seen["rated"]))
        if unrated.any() or not has_levels:
            columns[f"{au}{PRESENCE}"] = (own > 0).astype(np.float32).mask(own.isna())
    return pd.DataFrame(columns)
