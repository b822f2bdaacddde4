"""Follows faces from frame to frame, and keeps each one's id."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from dpg_tf.faces.look import Look, look_of, unmoved
from dpg_tf.faces.mesh import Fit, fit_mesh, same_face
from dpg_tf.faces.region import Region
from dpg_tf.faces.search import Search
from dpg_tf.faces.trail import Sighting, Trail

_REFIT_DISTANCE = 0.06  # a mesh is fitted again if its face moved this far within the region
_CLEAR_LOGIT = 16  # the mesh gives rendered faces over 20 when nothing covers them
_EMERGING_SECONDS = 0.45  # for so long, a face that comes out of cover may look like a stranger


@dataclass(frozen=True, eq=False)
class Face:
    face_id: int
    """From 0, in order of appearance and then from left to right; never given to a second face."""
    confidence: float
    mesh: np.ndarray
    look: Look

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, width and height of the mesh, in pixels."""
        x, y = self.mesh[:, 0], self.mesh[:, 1]
        return float(x.min()), float(y.min()), float(np.ptp(x)), float(np.ptp(y))


class FaceTracker:
    """Finds the faces in the frames of one video, which are given in order.

    A face that has moved gets its mesh fitted where it was a frame ago. The detector only runs
    now and then, to find newcomers, and on each frame while a face is lost.
    """

    def __init__(self) -> None:
        self._search = Search()
        self._ids = count()
        self._trails: list[Trail] = []
        self._visible: list[Trail] = []

    def update(self, image: np.ndarray, timestamp: float) -> list[Face]:
        """The faces in an upright RGB uint8 frame, by id."""
        self._trails = [trail for trail in self._trails if not trail.expired(timestamp)]
        found = self._follow(image, timestamp)
        newcomers = self._detect(image, timestamp, found)
        self._reunite(image, found, newcomers)
        for trail, seen in found.items():
            trail.extend(seen)
        strangers = [
            s for s in newcomers if s not in found.values() and not self._awaited(s, found)
        ]
        for seen in sorted(strangers, key=lambda seen: seen.region):
            self._trails.append(Trail(next(self._ids), seen))
            found[self._trails[-1]] = seen
        self._visible = [trail for trail in self._trails if trail in found]
        for trail, seen in found.items():
            trail.crowded = _crowded(seen, found.values())
        return [
            Face(trail.face_id, trail.last.fit.confidence, trail.last.fit.mesh, trail.last.look)
            for trail in self._visible
        ]

    def _lost(self, found: dict[Trail, Sighting]) -> list[Trail]:
        return [trail for trail in self._trails if trail not in found]

    def _follow(self, image: np.ndarray, timestamp: float) -> dict[Trail, Sighting]:
        """The faces that are still near their last place. Of two on one face, the likelier."""
        followed = []
        for trail in self._visible:
            if trail in self._trails and (seen := _seen_again(trail.last, image, timestamp)):
                followed.append((trail.mismatch(seen, image), trail, seen))
        found: dict[Trail, Sighting] = {}
        for mismatch, trail, seen in sorted(followed, key=lambda match: match[0]):
            if mismatch < math.inf and not _among(seen.region, (s.region for s in found.values())):
                found[trail] = seen
        return found

    def _detect(
        self, image: np.ndarray, timestamp: float, found: dict[Trail, Sighting]
    ) -> list[Sighting]:
        known = [seen.region for seen in found.values()]
        lost = [trail.last.region for trail in self._lost(found)]
        newcomers = []
        for rough, logit in self._search.candidates(image, timestamp, known, lost):
            fit = None if _among(rough, known) else fit_mesh(image, rough)
            if fit and _convincing(logit, fit) and not _among(fit.region, known):
                known.append(fit.region)
                newcomers.append(Sighting(fit, look_of(image, fit), timestamp))
        return newcomers

    def _reunite(
        self, image: np.ndarray, found: dict[Trail, Sighting], newcomers: list[Sighting]
    ) -> None:
        """Adds lost faces that are back to `found`, best match first.

        A face that was half covered when it came back has a new id, which it gives up here.
        """
        young = {s: t for t, s in found.items() if s.timestamp - t.since <= _EMERGING_SECONDS}
        waiting = [*newcomers, *young]
        matches = [
            (trail.mismatch(seen, image), trail, seen)
            for trail in self._lost(found)
            for seen in waiting
            if seen not in young or trail.last.timestamp < young[seen].since
        ]
        for mismatch, trail, seen in sorted(matches, key=lambda match: match[0]):
            if mismatch < math.inf and trail not in found and seen in waiting:
                waiting.remove(seen)
                found[trail] = seen
                if seen in young:
                    del found[young[seen]]
                    self._trails.remove(young[seen])

    def _awaited(self, seen: Sighting, found: dict[Trail, Sighting]) -> bool:
        """Whether to wait with a new id, as this may be a lost face that is half covered."""
        unclear, crowded = seen.fit.logit < _CLEAR_LOGIT, _crowded(seen, found.values())
        for trail in self._lost(found):
            if trail.awaited and seen.timestamp - trail.awaited[-1] > _EMERGING_SECONDS / 2:
                trail.awaited = []  # that was on its way in
            if (unclear or trail.awaited or (crowded and trail.crowded)) and trail.reaches(seen):
                trail.awaited.append(seen.timestamp)
                if seen.timestamp - trail.awaited[0] < _EMERGING_SECONDS:
                    return True
        return False


def find_faces(image: np.ndarray) -> list[Face]:
    """The faces in a photo, from left to right."""
    return FaceTracker().update(image, 0.0)


def _seen_again(last: Sighting, image: np.ndarray, timestamp: float) -> Sighting | None:
    if unmoved(image, last.fit, last.look):
        return replace(last, timestamp=timestamp)
    fit = fit_mesh(image, last.region, _REFIT_DISTANCE)
    return fit and Sighting(fit, look_of(image, fit), timestamp)


def _convincing(detector_logit: float, fit: Fit) -> bool:
    """Whether the two networks' evidence adds up to a face. Each alone is fooled by lettering.

    A plain rendered face gets logits of about 2 and 25, which make 35; a third of that will do.
    """
    return 5 * detector_logit + fit.logit > 12


def _among(face: Region, others: Iterable[Region]) -> bool:
    return any(same_face(face, other) for other in others)


def _crowded(seen: Sighting, everyone: Iterable[Sighting]) -> bool:
    """Whether another head is near enough to cover some of this face."""
    return any(
        abs(seen.place - other.place) < (seen.region.side + other.region.side) / 2
        for other in everyone
        if other is not seen
    )
