"""Follows faces from frame to frame. `faces.people` joins the tracks of one person."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from dpg_tf.faces.association import Observation, Track
from dpg_tf.faces.confirm import CLEAR_LOGIT, confirm, right_way_up
from dpg_tf.faces.mesh import Fit, fit_mesh, head_pose, same_face
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region
from dpg_tf.faces.search import FaceSearch

_REFIT_DISTANCE = 0.08  # a mesh is fitted again if its face moved this far within the region
_EMERGING_SECONDS = 0.45  # for so long, a face that comes out of occlusion may not match its track

Matches = dict[Track, Observation]


@dataclass(frozen=True, eq=False)
class Face:
    face_id: int
    """From 0, in order of appearance and then from left to right; never given to a second face."""
    confidence: float
    mesh: np.ndarray
    box: tuple[float, float, float, float]
    """Left, top, width and height of the mesh, in pixels."""
    yaw: float

    @classmethod
    def of(cls, face_id: int, fit: Fit) -> Face:
        x, y = fit.mesh[:, 0], fit.mesh[:, 1]
        left, top = x.min(), y.min()
        box = float(left), float(top), float(x.max() - left), float(y.max() - top)
        return cls(face_id, fit.confidence, fit.mesh, box, head_pose(fit.mesh)[1])


class FaceTracker:
    """Finds the faces in the frames of one video, which are given in order.

    On every frame, each face's mesh is fitted where it was a frame ago. The detector only runs
    now and then, to find new faces, and on each frame while a face is lost.
    """

    def __init__(self) -> None:
        self._search = FaceSearch()
        self._ids = count()
        self._tracks: list[Track] = []
        self._visible: list[Track] = []

    def update(self, image: Picture, timestamp: float) -> list[Face]:
        """The faces in an RGB uint8 frame, by id. They may lie sideways or upside down."""
        self._tracks = [track for track in self._tracks if not track.expired(timestamp)]
        matches = self._follow(image, timestamp)
        detected = self._detect(image, timestamp, matches)
        self._reidentify(image, matches, detected)
        for track, seen in matches.items():
            track.update(seen)
        unmatched = [
            seen
            for seen in detected
            if seen not in matches.values() and not self._is_tentative(seen, matches)
        ]
        for seen in sorted(unmatched, key=lambda seen: seen.region):
            self._tracks.append(Track(next(self._ids), seen))
            matches[self._tracks[-1]] = seen
        self._visible = [track for track in self._tracks if track in matches]
        faces = []
        for track in self._visible:
            track.near_another = _near_another(seen := track.last, matches.values())
            faces.append(Face.of(track.face_id, seen.fit))
        return faces

    def _lost(self, matches: Matches) -> list[Track]:
        return [track for track in self._tracks if track not in matches]

    def _follow(self, image: Picture, timestamp: float) -> Matches:
        """The faces that are still near their last place. Of two tracks on one face, the best."""
        followed = []
        for track in self._visible:
            if track in self._tracks and (seen := _observe_again(track.last, image, timestamp)):
                followed.append((track.cost(seen, image), track, seen))
        matches: Matches = {}
        for cost, track, seen in sorted(followed, key=lambda match: match[0]):
            if cost < math.inf and not _among(seen.region, (s.region for s in matches.values())):
                matches[track] = seen
        return matches

    def _detect(self, image: Picture, timestamp: float, matches: Matches) -> list[Observation]:
        known = [seen.region for seen in matches.values()]
        lost = [track.last.region for track in self._lost(matches)]
        detected = []
        for detection in self._search.candidates(image, timestamp, known, lost):
            fit = None if _among(detection.region, known) else confirm(image, detection)
            if fit and not _among(fit.region, known):
                known.append(fit.region)
                detected.append(Observation.of(fit, image, timestamp))
        return detected

    def _reidentify(self, image: Picture, matches: Matches, detected: list[Observation]) -> None:
        """Adds lost faces that are back to `matches`, the lowest cost first.

        A face that came back half occluded may have been given a new track, which is dropped here.
        """
        young = {s: t for t, s in matches.items() if s.timestamp - t.start <= _EMERGING_SECONDS}
        free = [*detected, *young]
        pairs = [
            (track.cost(seen, image), track, seen)
            for track in self._lost(matches)
            for seen in free
            if seen not in young or track.last.timestamp < young[seen].start
        ]
        for cost, track, seen in sorted(pairs, key=lambda pair: pair[0]):
            if cost < math.inf and track not in matches and seen in free:
                free.remove(seen)
                matches[track] = seen
                if seen in young:
                    del matches[young[seen]]
                    self._tracks.remove(young[seen])

    def _is_tentative(self, seen: Observation, matches: Matches) -> bool:
        """Whether to wait with a new id, as this may be a lost face that is half occluded."""
        unclear, near = seen.fit.logit < CLEAR_LOGIT, _near_another(seen, matches.values())
        for track in self._lost(matches):
            if track.tentative and seen.timestamp - track.tentative[-1] > _EMERGING_SECONDS / 2:
                track.tentative = []  # those were of the face as it was being covered
            doubtful = unclear or track.tentative or (near and track.near_another)
            if doubtful and track.within_gate(seen):
                track.tentative.append(seen.timestamp)
                if seen.timestamp - track.tentative[0] < _EMERGING_SECONDS:
                    return True
        return False


def find_faces(image: Picture) -> list[Face]:
    """The faces in a photo, from left to right."""
    return FaceTracker().update(image, 0.0)


def _observe_again(last: Observation, image: Picture, timestamp: float) -> Observation | None:
    fit = fit_mesh(image, last.region, _REFIT_DISTANCE)
    # The picture may have been turned: check at a sudden loss of confidence, then once a second.
    due = fit and (fit.logit < last.fit.logit / 2 or int(timestamp) > int(last.timestamp))
    if fit and fit.logit < CLEAR_LOGIT and due:
        fit = right_way_up(image, fit)
    return fit and Observation.of(fit, image, timestamp)


def _among(face: Region, others: Iterable[Region]) -> bool:
    return any(same_face(face, other) for other in others)


def _near_another(seen: Observation, everyone: Iterable[Observation]) -> bool:
    """Whether another head is near enough to cover some of this face."""
    return any(
        abs(seen.position - other.position) < (seen.region.side + other.region.side) / 2
        for other in everyone
        if other is not seen
    )
