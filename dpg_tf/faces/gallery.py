"""The views of faces that one recording has shown, within a bound on time and memory."""

from collections.abc import Collection

import numpy as np

from dpg_tf.faces.signature import SAME_VIEW, Signature, distances

MAX_VIEWS = 4096

_VIEWS_PER_PERSON = 24
_SHORTLIST = 48


class Gallery:
    """Each view belongs to a track, and to the person whom that track is taken to show."""

    def __init__(self) -> None:
        self._views: list[Signature] = []
        self._tracks, self._people = np.zeros((2, MAX_VIEWS), int)
        self._sketches = np.empty((0, 0), np.float32)

    @property
    def people(self) -> int:
        return len(np.unique(self._people[: len(self._views)]))

    def nearest(self, view: Signature, without: Collection[int]) -> dict[int, float]:
        """The distance to some people's nearest track, nearest first, of all but some tracks."""
        places = np.flatnonzero(~np.isin(self._tracks[: len(self._views)], list(without)))
        if len(places) > _SHORTLIST:
            rough = self._sketches[: len(self._views)] @ _sketch(view)
            places = places[np.argpartition(-rough[places], _SHORTLIST)[:_SHORTLIST]]
        best: dict[int, tuple[int, float]] = {}
        for distance, place in sorted(zip(self._distances(view, places), places, strict=True)):
            best.setdefault(self._people[place], (int(self._tracks[place]), float(distance)))
        return dict(best.values())

    def add(self, view: Signature, track: int, person: int) -> None:
        """It replaces the most similar of the person's views if that is alike, or they are many."""
        place, sketch = len(self._views), _sketch(view)
        own = np.flatnonzero(self._people[:place] == person)
        apart = self._distances(view, own)
        if len(own) >= _VIEWS_PER_PERSON or (apart < SAME_VIEW).any():
            place = own[apart.argmin()]
        elif place == MAX_VIEWS:
            place = self._most_dispensable(person)
        if not self._views:  # rows take no memory until they are written
            self._sketches = np.empty((MAX_VIEWS, len(sketch)), np.float32)
        self._views[place : place + 1] = [view]
        self._tracks[place], self._people[place], self._sketches[place] = track, person, sketch

    def assign(self, track: int, person: int) -> None:
        self._people[self._tracks == track] = person

    def _most_dispensable(self, gaining: int) -> int:
        """A view of the person who has most; of equals, the one whose track began first."""
        _, owners, counts = np.unique(self._people, return_inverse=True, return_counts=True)
        wealth = counts[owners] + (self._people == gaining)
        return int(np.lexsort([self._tracks, -wealth])[0])

    def _distances(self, view: Signature, places: np.ndarray) -> np.ndarray:
        return distances(view, [self._views[p] for p in places]) if len(places) else np.empty(0)


def _sketch(view: Signature) -> np.ndarray:
    """A unit vector of the texture, so that one product ranks all views roughly."""
    texture = np.nan_to_num(view.texture).ravel()
    return texture / (np.linalg.norm(texture) + 1e-6)
