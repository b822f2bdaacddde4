"""Re-identification: which tracks of a recording show the same person.

A person goes by the number of their first track. While the recording runs, each track has a best
guess so far. At its end, all tracks are clustered afresh, with what was seen later too.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from dpg_tf.faces.gallery import Gallery
from dpg_tf.faces.signature import POSSIBLY_SAME_PERSON, SAME_PERSON, SAME_VIEW, Signature

_LINKS_PER_VIEW = 3
# Past a few people, a match has to be closer, so that a newcomer's chance of a wrong one grows no
# more. For rendered look-alikes, it falls tenfold with each such step.
_FEW_PEOPLE, _PER_TENFOLD = 10, 0.1


@dataclass(eq=False)
class TrackRecord:
    """What is kept of a track to the end of the recording."""

    person: int
    """The best guess so far."""
    presence: float = 0.0
    """Grows with each frame in which it is seen, and faster for a larger face."""
    is_still: bool = False
    has_moved: bool = False
    seen_with: set[int] = field(default_factory=set)
    links: dict[int, float] = field(default_factory=dict)
    """The distance to other tracks that may show this person."""


@dataclass(eq=False)
class Cluster:
    """The tracks of one person."""

    tracks: set[int]
    seen_with: set[int]
    presence: float
    still_presence: float
    has_moved: bool

    @property
    def is_still(self) -> bool:
        return self.still_presence > self.presence / 2

    def may_join(self, other: Cluster) -> bool:
        return self is not other and self.seen_with.isdisjoint(other.tracks)

    def join(self, other: Cluster) -> None:
        self.tracks |= other.tracks
        self.seen_with |= other.seen_with
        self.presence += other.presence
        self.still_presence += other.still_presence
        self.has_moved |= other.has_moved


Link = tuple[float, Cluster, Cluster]
"""A distance, and the two that lie so far apart."""


class Identities:
    def __init__(self) -> None:
        self.tracks: dict[int, TrackRecord] = {}
        self._gallery = Gallery()
        self._together: set[int] = set()

    def see_together(self, tracks: Sequence[int]) -> None:
        """Notes the tracks of a frame, which come oldest first. No two of them are one person."""
        if self._together == (now := set(tracks)):
            return
        self._together, people = now, set()
        for track in tracks:
            record = self.tracks.setdefault(track, TrackRecord(track))
            record.seen_with |= now - {track}
            if record.person in people:
                self._assign(track, track)
            people.add(record.person)

    def recognise(self, views: dict[int, Signature], is_expected: Callable[[int], bool]) -> None:
        """Takes new views of some of the frame's tracks. A looser match does for one expected."""
        allowance = _PER_TENFOLD * math.log10(max(self._gallery.people / _FEW_PEOPLE, 1))
        guesses = []
        for track, view in views.items():
            record = self.tracks[track]
            nearest = self._gallery.nearest(view, without={track, *record.seen_with})
            for other, distance in islice(nearest.items(), _LINKS_PER_VIEW):
                if (distance := distance + allowance) < record.links.get(
                    other, POSSIBLY_SAME_PERSON
                ):
                    record.links[other] = distance
                if distance < POSSIBLY_SAME_PERSON and record.person == track:
                    guesses.append((distance, track, self.tracks[other].person))
        for distance, track, person in sorted(guesses):
            record = self.tracks[track]
            alike = distance < SAME_PERSON or (is_expected(person) and not is_expected(track))
            others = (self.tracks[other].person for other in record.seen_with)
            if alike and person < track == record.person and person not in others:
                self._assign(track, person)
        for track, view in views.items():
            self._gallery.add(view, track, self.tracks[track].person)

    def _assign(self, track: int, person: int) -> None:
        self.tracks[track].person = person
        self._gallery.assign(track, person)

    def clusters(self) -> list[Cluster]:
        """Single linkage, closest link first, which never joins tracks that were seen together."""
        cluster_of = {
            track: Cluster(
                {track}, {*r.seen_with}, r.presence, r.presence * r.is_still, r.has_moved
            )
            for track, r in self.tracks.items()
        }
        for distance, *pair in sorted(self._links()):
            small, large = sorted(
                (cluster_of[track] for track in pair), key=lambda c: len(c.tracks)
            )
            if distance < SAME_PERSON and small.may_join(large):
                large.join(small)
                cluster_of |= dict.fromkeys(small.tracks, large)
                if distance > SAME_VIEW and all(self.tracks[track].is_still for track in pair):
                    large.still_presence = 0  # a portrait looks the same each time
        return list(dict.fromkeys(cluster_of.values()))

    def links_between(self, clusters: Sequence[Cluster]) -> list[Link]:
        """The pairs that may be one person after all, the likeliest first."""
        cluster_of = {track: cluster for cluster in clusters for track in cluster.tracks}
        links = ((d, cluster_of[one], cluster_of[other]) for d, one, other in sorted(self._links()))
        return [link for link in links if link[1] is not link[2]]

    def _links(self) -> Iterable[tuple[float, int, int]]:
        for track, record in self.tracks.items():
            yield from ((distance, track, other) for other, distance in record.links.items())
