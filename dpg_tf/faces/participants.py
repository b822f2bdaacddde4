"""Which of the people in a recording are the N that it is said to show.

They are those who are most present. A still face is none of them once any other face has moved.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from dpg_tf.faces.identity import Cluster, Link, TrackRecord
from dpg_tf.faces.signature import LIKELY_SAME_PERSON

MINOR_SHARE = 0.25
"""Someone with less than this share of a participant's presence is taken for a passer-by."""

_TAKEOVER = 2  # times the presence of an id's absent holder


def choose_participants(
    clusters: Sequence[Cluster], links: Sequence[Link], count: int
) -> tuple[list[Cluster], list[Cluster]]:
    """At the end of a recording: the participants, and others who might have been.

    Knowing their number allows looser matches, so `links` may join others to a participant.
    """
    living = [cluster for cluster in clusters if not cluster.is_still]
    candidates = living if any(cluster.has_moved for cluster in living) else clusters
    ranked = sorted(candidates, key=lambda cluster: -cluster.presence)
    chosen, others = ranked[:count], dict.fromkeys(ranked[count:])
    for distance, *pair in links:
        kept, joined = sorted(pair, key=lambda cluster: (cluster not in chosen, -cluster.presence))
        if not (others and kept in chosen and kept.may_join(joined)):
            continue
        is_likely, substitute = distance < LIKELY_SAME_PERSON, next(iter(others))
        if joined in others and (is_likely or joined.presence >= MINOR_SHARE * kept.presence):
            del others[joined]
            kept.join(joined)
        # Two look-alikes are not made one so that a passer-by can have the other's id.
        elif (
            joined in chosen and is_likely and substitute.presence >= MINOR_SHARE * joined.presence
        ):
            chosen[chosen.index(joined)] = substitute
            del others[substitute]
            kept.join(joined)
    if len(ranked) < count:  # what seems a portrait may be a participant who holds very still
        return chosen, [cluster for cluster in clusters if cluster not in chosen]
    return chosen, list(others)


class LiveParticipants:
    """Hands out the ids 0 to N-1 frame by frame, from what has been seen so far."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.ids: dict[int, int] = {}
        """By person."""
        self._presence: dict[int, float] = defaultdict(float)
        self._living: set[int] = set()

    def update(self, tracks: Sequence[TrackRecord], gains: Sequence[float], new: set[int]) -> None:
        """`gains` are the frame's presence for each track; `new` people may yet prove still."""
        self._living.update(track.person for track in tracks if track.has_moved)
        waiting = []
        for track, gain in zip(tracks, gains, strict=True):
            self._presence[track.person] += gain
            if track.is_still and self._living and track.person not in self._living:
                self.ids.pop(track.person, None)
            elif track.person not in self.ids:
                waiting.append(track)
        if len(waiting) > self._count - len(self.ids):  # then a portrait must not get in first
            waiting = [track for track in waiting if track.has_moved or track.person not in new]
        for track in sorted(waiting, key=lambda track: -self._presence[track.person]):
            if len(self.ids) == self._count:
                self._make_room(track.person, {track.person for track in tracks})
            if len(self.ids) < self._count:
                self.ids[track.person] = min({*range(self._count)} - {*self.ids.values()})

    def _make_room(self, person: int, present: set[int]) -> None:
        """Whoever has stayed much longer than an absent holder shows that to be a passer-by."""
        absent = ((self._presence[holder], holder) for holder in self.ids if holder not in present)
        presence, holder = min(absent, default=(math.inf, 0))
        if self._presence[person] > _TAKEOVER * presence:
            del self.ids[holder]
