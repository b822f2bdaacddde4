"""Follows the people of one recording: their faces, what can be seen of them, and their ids."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from dpg_tf.faces.identity import Identities
from dpg_tf.faces.participants import MINOR_SHARE, LiveParticipants, choose_participants
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.signature import Signature, signature_of
from dpg_tf.faces.still import SHORTEST_SECONDS, StillnessTest
from dpg_tf.faces.track import Face, FaceTracker
from dpg_tf.faces.visibility import VISIBLE, Quality, QualityFilter

LEFT_OUT = -1
"""The id of anyone who is not among the people that a recording is said to show."""

_FILTER_SECONDS = 1.0  # after a longer pause, visibility is judged afresh
_FORGET_SECONDS = 6.0  # the tracker has given a lost face up by then
# A signature is taken after this share of a track's age, so a long track costs nearly nothing.
_VIEW_SHARE, _VIEW_SECONDS = 0.25, (0.15, 2.0)


class Identity(NamedTuple):
    face_id: int
    person: int
    """Unlike an id in live use with a fixed number of people, this never passes to another."""
    is_still: bool


class FinalIdentities(NamedTuple):
    of_track: dict[int, Identity]
    overlooked: int
    """How many people were left out although they were hardly passers-by."""


class TrackedFace(NamedTuple):
    face: Face
    """Its `face_id` is the number of its track."""
    quality: Quality
    identity: Identity
    """As far as the recording has shown so far."""
    signature: Signature | None
    """In a track's first frame, and now and then."""


@dataclass(eq=False)
class _Watch:
    """What is kept of a track for as long as it may go on."""

    start: float
    last_seen: float
    next_view: float
    quality: QualityFilter = field(default_factory=QualityFilter)
    stillness: StillnessTest = field(default_factory=StillnessTest)


class PeopleTracker:
    """`people` is how many the recording is said to show. Signatures go when this object does."""

    def __init__(self, people: int | None = None) -> None:
        self.face_tracker = FaceTracker()
        self._people, self._identities = people, Identities()
        self._watches: dict[int, _Watch] = {}
        self._participants = LiveParticipants(people) if people else None
        self._ids = self._participants.ids if self._participants else {}

    def update(self, image: Picture, timestamp: float) -> list[TrackedFace]:
        """The faces in the next frame, by track."""
        return self.judge(image, self.face_tracker.update(image, timestamp), timestamp)

    def judge(self, image: Picture, faces: list[Face], timestamp: float) -> list[TrackedFace]:
        """The second half of `update`. On another thread, `face_tracker` may be frames ahead."""
        self._watches = {
            track: watch
            for track, watch in self._watches.items()
            if timestamp - watch.last_seen <= _FORGET_SECONDS
        }
        self._identities.see_together([face.face_id for face in faces])
        judged = [self._watch(image, face, timestamp) for face in faces]
        views = {face.face_id: view for face, (_, view) in zip(faces, judged, strict=True) if view}
        if views:
            self._identities.recognise(views, self._is_expected)
        return [
            TrackedFace(face, quality, identity, view)
            for face, (quality, view), identity in zip(
                faces, judged, self._identify(faces, timestamp), strict=True
            )
        ]

    def final_identities(self) -> FinalIdentities:
        """From the whole recording. Ids count up in order of appearance, then from the left."""
        chosen = clusters = self._identities.clusters()
        overlooked = 0
        if self._people:
            links = self._identities.links_between(clusters)
            chosen, others = choose_participants(clusters, links, self._people)
            least = min((cluster.presence for cluster in chosen), default=0)
            overlooked = sum(other.presence >= MINOR_SHARE * least for other in others)
        of_track = dict.fromkeys(self._identities.tracks, Identity(LEFT_OUT, LEFT_OUT, False))
        for face_id, cluster in enumerate(sorted(chosen, key=lambda cluster: min(cluster.tracks))):
            of_track |= dict.fromkeys(cluster.tracks, Identity(face_id, face_id, cluster.is_still))
        return FinalIdentities(of_track, overlooked)

    def _watch(self, image: Picture, face: Face, now: float) -> tuple[Quality, Signature | None]:
        if not (watch := self._watches.get(face.face_id)):
            watch = self._watches[face.face_id] = _Watch(now, now, now)
        if now - watch.last_seen > _FILTER_SECONDS:
            watch.quality = QualityFilter()
        watch.last_seen, quality = now, watch.quality.update(image, face.mesh, now)
        hidden = quality.visibility < VISIBLE
        if not hidden.any():  # a passer-by would make a portrait change
            watch.stillness.update(image, face.mesh, now)
        record = self._identities.tracks[face.face_id]
        record.is_still, record.has_moved = watch.stillness.is_still, watch.stillness.has_moved
        record.presence += _presence(face)
        if now < watch.next_view:
            return quality, None
        soonest, latest = _VIEW_SECONDS
        watch.next_view = now + min(max(_VIEW_SHARE * (now - watch.start), soonest), latest)
        return quality, signature_of(image, face.mesh, hidden)

    def _is_expected(self, person: int) -> bool:
        return len(self._ids) == self._people and person in self._ids

    def _identify(self, faces: list[Face], now: float) -> list[Identity]:
        records = [self._identities.tracks[face.face_id] for face in faces]
        if self._participants:
            new = {
                record.person
                for face, record in zip(faces, records, strict=True)
                if now - self._watches[face.face_id].start < SHORTEST_SECONDS
            }
            self._participants.update(records, list(map(_presence, faces)), new)
        else:
            for record in records:
                self._ids.setdefault(record.person, len(self._ids))
        return [Identity(self._ids.get(r.person, LEFT_OUT), r.person, r.is_still) for r in records]


def _presence(face: Face) -> float:
    """Size counts a little: someone far behind is no participant, nor is one who leans in once."""
    return math.sqrt(face.box[3])
