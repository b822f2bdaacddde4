"""Follows faces from frame to frame, and keeps each one's id."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from dpg_tf.faces.look import SAME_LOOK, difference, look_of
from dpg_tf.faces.mesh import Fit, fit_mesh, overlap
from dpg_tf.faces.region import Region
from dpg_tf.faces.search import Search

_ID_SECONDS = 2.0  # how long a lost face may take to come back under its id
_HIDDEN_ID_SECONDS = 5.0  # the same, if it was lost behind another face
_SAME_FACE_OVERLAP = 0.55
_REFIT_DISTANCE = 0.06  # a mesh is fitted again if its face moved this far within the region
_ALBUM_LOOKS = 16
_ALBUM_SECONDS = 0.25
_SMOOTHING = 0.2


@dataclass(frozen=True, eq=False)
class Face:
    face_id: int
    """From 0, in order of appearance and then from left to right; never given to a second face."""
    confidence: float
    mesh: np.ndarray
    look: np.ndarray

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, width and height of the mesh, in pixels."""
        x, y = self.mesh[:, 0], self.mesh[:, 1]
        return float(x.min()), float(y.min()), float(np.ptp(x)), float(np.ptp(y))


class _Sighting(NamedTuple):
    fit: Fit
    look: np.ndarray
    timestamp: float

    @property
    def place(self) -> complex:
        return complex(self.fit.region.x, self.fit.region.y)


class _Track:
    def __init__(self, face_id: int, first: _Sighting) -> None:
        self.face_id = face_id
        self.last = first
        self.crowded = False
        self._album = deque([first], maxlen=_ALBUM_LOOKS)  # other poses, for when it comes back
        self._velocity = 0j
        self._steps = 0
        self._unrest = SAME_LOOK  # the usual change of look per frame, from noise and movement

    @property
    def region(self) -> Region:
        return self.last.fit.region

    def expired(self, timestamp: float) -> bool:
        limit = _HIDDEN_ID_SECONDS if self.crowded else _ID_SECONDS
        return timestamp - self.last.timestamp > limit

    def mismatch(self, seen: _Sighting) -> float:
        """How badly a sighting fits this face's look and course; infinite for someone else."""
        elapsed = seen.timestamp - self.last.timestamp
        moved = (seen.place - self.last.place) / self.region.side
        if abs(moved) > 2 + 3 * elapsed:
            return math.inf
        limit = (SAME_LOOK + self._unrest) * (2 if self.crowded else 1)
        change = difference(seen.look, self.last.look)
        if change > SAME_LOOK:
            change = min(change, *(difference(seen.look, past.look) for past in self._album))
        if change > limit:
            return math.inf
        return change / SAME_LOOK + abs(moved - self._velocity * elapsed / self.region.side)

    def extend(self, seen: _Sighting) -> None:
        self._steps += 1
        rate = max(1 / self._steps, _SMOOTHING)
        self._unrest += rate * (difference(seen.look, self.last.look) - self._unrest)
        if elapsed := seen.timestamp - self.last.timestamp:
            self._velocity += rate * ((seen.place - self.last.place) / elapsed - self._velocity)
        if seen.timestamp - self._album[-1].timestamp >= _ALBUM_SECONDS:
            self._album.append(seen)
        self.last = seen


class FaceTracker:
    """Finds the faces in the frames of one video, which are given in order.

    Each face's mesh is fitted where it was a frame ago. The detector only runs now and then, to
    find newcomers, and on each frame while a face is lost.
    """

    def __init__(self) -> None:
        self._search = Search()
        self._ids = count()
        self._tracks: list[_Track] = []
        self._visible: list[_Track] = []

    def update(self, image: np.ndarray, timestamp: float) -> list[Face]:
        """The faces in an upright RGB uint8 frame, by id."""
        self._tracks = [track for track in self._tracks if not track.expired(timestamp)]
        found = self._follow(image, timestamp)
        lost = [track for track in self._tracks if track not in found]
        newcomers = self._detect(
            image, timestamp, [seen.fit.region for seen in found.values()], lost
        )
        found |= _reunite(lost, newcomers)
        for track, seen in found.items():
            track.extend(seen)
        for seen in sorted(newcomers, key=lambda seen: seen.fit.region):
            self._tracks.append(_Track(next(self._ids), seen))
            found[self._tracks[-1]] = seen
        self._visible = [track for track in self._tracks if track in found]
        for track in self._visible:
            others = [other.region for other in self._visible if other is not track]
            track.crowded = _covered(track.region, others, 0)
        return [
            Face(track.face_id, track.last.fit.confidence, track.last.fit.mesh, track.last.look)
            for track in self._visible
        ]

    def _follow(self, image: np.ndarray, timestamp: float) -> dict[_Track, _Sighting]:
        """The faces that are still near their last place. Of two on one face, the likelier."""
        followed = []
        for track in self._visible:
            if track in self._tracks and (fit := fit_mesh(image, track.region, _REFIT_DISTANCE)):
                seen = _Sighting(fit, look_of(image, fit), timestamp)
                followed.append((track.mismatch(seen), track.face_id, track, seen))
        found: dict[_Track, _Sighting] = {}
        for mismatch, _, track, seen in sorted(followed):
            taken = [other.fit.region for other in found.values()]
            if mismatch < math.inf and not _covered(seen.fit.region, taken):
                found[track] = seen
        return found

    def _detect(
        self, image: np.ndarray, timestamp: float, known: list[Region], lost: Sequence[_Track]
    ) -> list[_Sighting]:
        newcomers = []
        for rough, logit in self._search.candidates(
            image, timestamp, known, [t.region for t in lost]
        ):
            fit = None if _covered(rough, known) else fit_mesh(image, rough)
            if fit and _convincing(logit, fit) and not _covered(fit.region, known):
                known.append(fit.region)
                newcomers.append(_Sighting(fit, look_of(image, fit), timestamp))
        return newcomers


def find_faces(image: np.ndarray) -> list[Face]:
    """The faces in a photo, from left to right."""
    return FaceTracker().update(image, 0.0)


def _convincing(detector_logit: float, fit: Fit) -> bool:
    """Whether the two networks' evidence adds up to a face. Each alone is fooled by lettering.

    A plain face gets a logit of about 2 from the detector and 20 from the mesh, or 4 on this
    scale, and an exact toss-up gets 0.
    """
    return detector_logit + fit.logit / 10 > 1


def _covered(face: Region, others: Sequence[Region], share: float = _SAME_FACE_OVERLAP) -> bool:
    return any(overlap(face, other) > share for other in others)


def _reunite(lost: Sequence[_Track], newcomers: list[_Sighting]) -> dict[_Track, _Sighting]:
    """Pairs lost faces with newcomers, best match first, and takes those out of `newcomers`."""
    pairs = sorted(
        (track.mismatch(seen), row, column)
        for row, track in enumerate(lost)
        for column, seen in enumerate(newcomers)
    )
    waiting, found = dict(enumerate(newcomers)), {}
    for mismatch, row, column in pairs:
        if mismatch < math.inf and lost[row] not in found and column in waiting:
            found[lost[row]] = waiting.pop(column)
    newcomers[:] = waiting.values()
    return found
