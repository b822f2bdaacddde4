"""The whole study at a glance: its list of videos, and each AU's strongest moments."""

import heapq
import time
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from dpg_tf.errors import DpgError
from dpg_tf.results.corrections import Corrections
from dpg_tf.results.side_file import stamp_of
from dpg_tf.web.digest import MOMENTS_PER_FACE, Digest, Moment, read_digest, side_figures
from dpg_tf.web.edits import edits_of, is_stale
from dpg_tf.web.videos import Video

_SECONDS_PER_TURN = 1.0  # of reading, before the page is told how far it has come
_FAIR_SHARE = 3  # the fewest moments that a face may have in the grid


class Overview:
    """Tables are read a few at a time, and only while a page asks, so that seeking stays quick."""

    def __init__(self, videos: list[Video]) -> None:
        self._videos, self._lock = videos, Lock()
        self._bases: dict[Video, object] = {}
        self.digests: dict[Video, Digest] = {}

    @property
    def aus(self) -> list[str]:
        return sorted({au for digest in list(self.digests.values()) for au in digest.moments})

    def read_more(self, seconds: float = _SECONDS_PER_TURN) -> int:
        """Reads videos that are new or have changed, and returns how many are left."""
        state_of = cache(lambda table: (stamp_of([table]), _corrections(table)))

        def basis(video: Video) -> object:
            (stamp, now), digest = state_of(video.table), self.digests[video]
            edits = edits_of(now, digest.source)
            return stamp, edits, (edits or not digest.version) and now.table_sha256

        with self._lock:
            unread = [v for v in self._videos if v not in self._bases or self._bases[v] != basis(v)]
            until = time.monotonic() + seconds
            for done, video in enumerate(unread):
                if time.monotonic() >= until:
                    return len(unread) - done
                state_of(video.table)  # taken first, so that a change meanwhile is noticed
                self.digests[video] = read_digest(video)
                self._bases[video] = basis(video)
        return 0

    def listing(self) -> list[dict[str, Any]]:
        corrections = cache(_corrections)
        return [self._entry(video, corrections(video.table)) for video in self._videos]

    def moments(self, au: str, limit: int, per_face: int) -> tuple[list[Moment], int]:
        """The strongest, and how many there are. With `per_face` 0, as few of each as will do."""
        faces = [
            own for digest in list(self.digests.values()) for own in digest.moments.get(au, [])
        ]
        most = per_face or MOMENTS_PER_FACE
        shares = range(per_face or _FAIR_SHARE, most)
        share = next((n for n in shares if sum(len(own[:n]) for own in faces) >= limit), most)
        strongest = heapq.nlargest(limit, (moment for own in faces for moment in own[:share]))
        return strongest, sum(len(own[:most]) for own in faces)

    def _entry(self, video: Video, corrections: Corrections) -> dict[str, Any]:
        digest = self.digests.get(video)
        entry = {"id": video.id, "name": video.name}
        if not digest:
            marks = {"edits": len(corrections.edits), "reviewed": bool(corrections.reviewed)}
            return entry | side_figures(video.record) | (marks if video.is_alone else {})
        entry |= digest.figures | {"edits": len(edits_of(corrections, digest.source))}
        if digest.version and is_stale(corrections, digest.version):
            entry["notes"] = [*digest.figures["notes"], "its corrections are of an earlier table"]
        is_current = corrections.table_sha256 == digest.version
        return entry | {"reviewed": is_current and (digest.source or "") in corrections.reviewed}


def _corrections(table: Path) -> Corrections:
    try:
        return Corrections.read(table)
    except DpgError, OSError:  # the video's digest gives the cause
        return Corrections("damaged")
