"""One face's track, and the cost of associating a new observation with it."""

import math
from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpg_tf.faces.appearance import (
    SAME_APPEARANCE,
    SNAPSHOT_SIZE,
    Appearance,
    appearance_distance,
    appearance_of,
)
from dpg_tf.faces.mesh import Fit, same_face
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region
from dpg_tf.faces.signature import (
    LIKELY_SAME_PERSON,
    SAME_PERSON,
    Signature,
    distances,
    signature_of,
)

_MAX_AGE = 2.0  # seconds that a lost face may take to come back under its id
_MAX_AGE_OCCLUDED = 5.0  # the same, if it was lost beside another face and may be behind it
_GALLERY_SIZE = 16
_GALLERY_SECONDS = 0.25
_SMOOTHING = 0.2
_MOST_NOISE = 0.06  # twice the change in log colour that heavy noise makes on a dim rendered face


@dataclass(frozen=True, eq=False)
class Observation:
    fit: Fit
    appearance: Appearance
    timestamp: float

    @classmethod
    def of(cls, fit: Fit, image: Picture, timestamp: float) -> Observation:
        return cls(fit, appearance_of(image, fit), timestamp)

    @property
    def region(self) -> Region:
        return self.fit.region

    @property
    def position(self) -> complex:
        return complex(self.region.x, self.region.y)

    @cached_property
    def signature(self) -> Signature:
        """From the snapshot, since it is seldom needed, and then the frame may be gone."""
        mesh = self.fit.mesh
        depths = mesh[:, 2] * SNAPSHOT_SIZE / self.region.side
        moved = np.c_[self.region.to_picture(mesh[:, :2], SNAPSHOT_SIZE), depths]
        return signature_of(self.appearance.snapshot, moved)

    def distance(self, other: Observation) -> float:
        return distances(self.signature, [other.signature])[0]


class Track:
    def __init__(self, face_id: int, first: Observation) -> None:
        self.face_id = face_id
        self.start = first.timestamp
        self.last = first
        self.near_another = False
        self.tentative: list[float] = []
        """While it is lost: the times at which a half-occluded face that may be this one showed."""
        self._gallery = deque([first], maxlen=_GALLERY_SIZE)  # other poses, for when it comes back
        self._before: Observation | None = None
        self._velocity = 0j
        self._steps = 0
        self._usual_distance = SAME_APPEARANCE  # between frames, from noise and movement

    def expired(self, timestamp: float) -> bool:
        limit = _MAX_AGE_OCCLUDED if self.near_another else _MAX_AGE
        return timestamp - self.last.timestamp > limit

    def within_gate(self, seen: Observation) -> bool:
        """Whether a head could have moved that far in the time."""
        elapsed = seen.timestamp - self.last.timestamp
        return abs(seen.position - self.last.position) <= (2 + 3 * elapsed) * self.last.region.side

    def cost(self, seen: Observation, image: Picture) -> float:
        """How badly an observation fits in appearance and motion; infinite for someone else."""
        if not self.within_gate(seen):
            return math.inf
        distance = appearance_distance(seen.appearance, self.last.appearance)
        if distance > SAME_APPEARANCE:
            past = (appearance_distance(seen.appearance, old.appearance) for old in self._gallery)
            distance = min(distance, *past)
        if distance > SAME_APPEARANCE and same_face(seen.region, self.last.region):
            # The mesh can jump, as on beards, so compare the same pixels under the old mesh too.
            unmoved = appearance_of(image, self.last.fit)
            distance = min(distance, appearance_distance(unmoved, self.last.appearance))
        if distance > SAME_APPEARANCE and not self._recognises(seen, distance):
            return math.inf
        expected = self.last.position + self._velocity * (seen.timestamp - self.last.timestamp)
        return distance / SAME_APPEARANCE + abs(seen.position - expected) / self.last.region.side

    def _recognises(self, seen: Observation, distance: float) -> bool:
        """Tells a change of expression or light from a cut to a look-alike, by signature."""
        is_usual = distance <= SAME_APPEARANCE + self._usual_distance
        limit = LIKELY_SAME_PERSON if is_usual else SAME_PERSON
        if any(seen.distance(old) < limit for old in (self.last, *reversed(self._gallery))):
            return True
        # In heavy noise, even the track's own signatures disagree, so they have no say.
        may_be_noise = is_usual and distance * seen.appearance.contrast <= _MOST_NOISE
        return may_be_noise and not (
            self._before and self._before.distance(self.last) < SAME_PERSON
        )

    def update(self, seen: Observation) -> None:
        self._steps += 1
        rate = max(1 / self._steps, _SMOOTHING)
        distance = appearance_distance(seen.appearance, self.last.appearance)
        self._usual_distance += rate * (distance - self._usual_distance)
        if elapsed := seen.timestamp - self.last.timestamp:
            velocity = (seen.position - self.last.position) / elapsed
            self._velocity += rate * (velocity - self._velocity)
        if seen.timestamp - self._gallery[-1].timestamp >= _GALLERY_SECONDS:
            self._gallery.append(seen)
        self._before, self.last, self.tentative = self.last, seen, []
