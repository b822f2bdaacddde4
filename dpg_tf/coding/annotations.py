"""Human coding as its programs store it: labelled intervals on tiers, beside a video."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Tier(NamedTuple):
    """A tier of ELAN, or one subject's behaviour in BORIS."""

    name: str
    participant: str = ""
    parent: str = ""
    annotator: str = ""


class Annotation(NamedTuple):
    """Times are in seconds: equal for a point event, and NaN if it is not aligned."""

    start: float
    end: float
    value: str


class Media(NamedTuple):
    """A linked video. `offset` is added to an annotation's time to give the video's."""

    addresses: tuple[str, ...]
    offset: float = 0.0
    seconds: float = math.nan


Runs = list[tuple[int, int, int]]
"""One person's face: the first frame, the last frame and the predicted id of each stretch."""


@dataclass
class Document:
    """The coding of one recording: an .eaf file, or an observation of BORIS.

    Attributes:
        name: Of the document or observation, where a file holds several.
        ethogram: Its file's tiers hold for everyone, as BORIS's behaviours do.
        playlist: The media play one after another, not side by side.
        seconds: A playlist's length, if it may have videos that are not named.
        offset_in_doubt: The times may or may not include the media's offset.
        people: The N of `dpg predict --people N`, if the face ids come from such a run.
        faces: By face id, for ids that a reviewer has changed.
    """

    file: Path
    name: str = ""
    tiers: dict[Tier, list[Annotation]] = field(default_factory=dict)
    media: list[Media] = field(default_factory=list)
    ethogram: bool = False
    playlist: bool = False
    seconds: float = math.nan
    offset_in_doubt: bool = False
    people: int | None = None
    faces: dict[int, Runs] = field(default_factory=dict)

    def add(self, tier: Tier, start: float, end: float, value: str) -> None:
        self.tiers.setdefault(tier, []).append(Annotation(start, end, value.strip()))

    def __str__(self) -> str:
        return f"{self.file} ({self.name})" if self.name else str(self.file)


def milliseconds(seconds: ArrayLike) -> np.ndarray:
    """Coding programs keep whole milliseconds, so a frame at 66.67 ms is the one at 67."""
    return np.rint(np.asarray(seconds, float) * 1000).astype(np.int64)


def clock(seconds: float) -> str:
    """A time as ELAN shows it."""
    if math.isnan(seconds):
        return "an unaligned time"
    minutes, rest = divmod(abs(seconds), 60)
    sign = "-" if seconds < 0 else ""
    return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}"
