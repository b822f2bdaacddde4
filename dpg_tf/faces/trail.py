"""What is known of one tracked face, and whether a new sighting is of the same person."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from dpg_tf.faces.look import SAME_LOOK, Look, difference, look_of
from dpg_tf.faces.mesh import Fit, same_face
from dpg_tf.faces.region import Region

_ID_SECONDS = 2.0  # how long a lost face may take to come back under its id
_HIDDEN_ID_SECONDS = 5.0  # the same, if it was lost beside another face and may be behind it
_ALBUM_LOOKS = 16
_ALBUM_SECONDS = 0.25
_SMOOTHING = 0.2


@dataclass(frozen=True, eq=False)
class Sighting:
    fit: Fit
    look: Look
    timestamp: float

    @property
    def region(self) -> Region:
        return self.fit.region

    @property
    def place(self) -> complex:
        return complex(self.region.x, self.region.y)


class Trail:
    def __init__(self, face_id: int, first: Sighting) -> None:
        self.face_id = face_id
        self.since = first.timestamp
        self.last = first
        self.crowded = False
        self.awaited: list[float] = []
        """The times at which a face that may be this one has shown, half covered."""
        self._album = deque([first], maxlen=_ALBUM_LOOKS)  # other poses, for when it comes back
        self._velocity = 0j
        self._steps = 0
        self._unrest = SAME_LOOK  # the usual change of look per frame, from noise and movement

    def expired(self, timestamp: float) -> bool:
        limit = _HIDDEN_ID_SECONDS if self.crowded else _ID_SECONDS
        return timestamp - self.last.timestamp > limit

    def reaches(self, seen: Sighting) -> bool:
        """Whether a head could have got there in the time."""
        elapsed = seen.timestamp - self.last.timestamp
        return abs(seen.place - self.last.place) <= (2 + 3 * elapsed) * self.last.region.side

    def mismatch(self, seen: Sighting, image: np.ndarray) -> float:
        """How badly a sighting fits this face's look and course; infinite for someone else."""
        if not self.reaches(seen):
            return math.inf
        limit = SAME_LOOK + self._unrest
        change = difference(seen.look, self.last.look)
        if change > SAME_LOOK:
            change = min(change, *(difference(seen.look, past.look) for past in self._album))
        if change > limit and same_face(seen.region, self.last.region):
            # Perhaps only the mesh has jumped, as it does on beards, and the picture has not.
            change = difference(look_of(image, self.last.fit), self.last.look)
        if change > limit:
            return math.inf
        expected = self.last.place + self._velocity * (seen.timestamp - self.last.timestamp)
        return change / SAME_LOOK + abs(seen.place - expected) / self.last.region.side

    def extend(self, seen: Sighting) -> None:
        self._steps += 1
        rate = max(1 / self._steps, _SMOOTHING)
        self._unrest += rate * (difference(seen.look, self.last.look) - self._unrest)
        if elapsed := seen.timestamp - self.last.timestamp:
            self._velocity += rate * ((seen.place - self.last.place) / elapsed - self._velocity)
        if seen.timestamp - self._album[-1].timestamp >= _ALBUM_SECONDS:
            self._album.append(seen)
        self.last, self.awaited = seen, []
