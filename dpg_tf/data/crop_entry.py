"""One video's entry in the crop cache: the faces of every frame that was ever asked for.

Each request adds a segment with the frames that are new. A segment file holds a mesh and a crop
for each face, then a record for each, and then their number.
"""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from dpg_tf.data.cache import code_key, fingerprint
from dpg_tf.data.footage import all_frames, coded_frames, stamp
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.people import LEFT_OUT, PeopleTracker
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.track import Face, FaceTracker
from dpg_tf.files import atomic_file

MESH_SHAPE = (468, 3)
MESH_BYTES = 4 * 468 * 3
NO_FACE = LEFT_OUT

_RECORD = np.dtype([("frame", "<i8"), ("face_id", "<i8"), ("box", "<f4", 4)])
_COUNT_BYTES = 8

# The tracker is told of no longer pause than this. It then looks for a face where it last saw
# it, so sparse coding costs little more per coded frame than dense coding.
_LONGEST_PAUSE = 0.5


class Tracking(NamedTuple):
    """How a video's faces are followed."""

    every_frame: bool = False
    """The whole video, which gives the ids of `dpg predict`; or else on the coded frames only."""
    people: int | None = None


def entry_name(video: Path, size: int, border: int, tracking: Tracking) -> str:
    source = fingerprint(str(video), size, border, tracking)
    return f"{source}-{fingerprint(code_key(__name__), stamp(video))}"


class CropEntry:
    """Size 0 keeps meshes and no crops."""

    def __init__(
        self, folder: Path, video: Path, size: int, border: int, tracking: Tracking
    ) -> None:
        self.folder, self.video, self.tracking = folder, video, tracking
        self._size, self._border = size, border
        self.face_bytes = MESH_BYTES + 3 * (size + 2 * border) ** 2

    def segments(self) -> dict[Path, np.ndarray]:
        """The records of each whole segment. A frame with no face has one, with NO_FACE."""
        segments = {}
        for path in sorted(self.folder.glob("*.crops")):
            size = path.stat().st_size - _COUNT_BYTES
            count, rest = divmod(size, self.face_bytes + _RECORD.itemsize)
            if not rest and np.fromfile(path, "<i8", offset=size)[0] == count:
                segments[path] = np.fromfile(path, _RECORD, count, offset=count * self.face_bytes)
        return segments

    def missing(self, frames: np.ndarray) -> np.ndarray:
        for records in self.segments().values():
            frames = frames[~np.isin(frames, records["frame"])]
        return frames

    def add(self, frames: np.ndarray, on_frame: Callable[[], object], wait: bool) -> bool:
        """See that it has the ascending `frames`; False if another job is adding some just now."""
        try:
            with FileLock(self.folder / "lock", timeout=-1 if wait else 0):
                for draft in self.folder.glob(".partial-*"):  # a killed job's
                    shutil.rmtree(draft)
                if len(frames := self.missing(frames)):
                    segment = self.folder / f"{fingerprint(frames.tolist())}.crops"
                    with atomic_file(segment) as draft, draft.open("wb") as file:
                        self._write(file, frames, on_frame)
        except Timeout:
            return False
        return True

    def _write(self, file: BinaryIO, frames: np.ndarray, on_frame: Callable[[], object]) -> None:
        records = []
        wanted = set(frames.tolist())
        people = PeopleTracker(self.tracking.people) if self.tracking.every_frame else None
        tracked = self._all_tracked(frames, people) if people else self._tracked(frames)
        for number, image, faces in tracked:
            for face in faces if number in wanted else ():
                records.append((number, face.face_id, face.box))
                file.write(face.mesh.astype("<f4").tobytes())
                if self._size:
                    file.write(crop_face(image, face.mesh, self._size, self._border).tobytes())
            on_frame()
        if people:
            identities = people.final_identities().of_track
            records = [(number, identities[track].face_id, box) for number, track, box in records]
        faceless = np.setdiff1d(frames, [number for number, *_ in records]).tolist()
        records += [(number, NO_FACE, (0, 0, 0, 0)) for number in faceless]
        file.seek(len(records) * self.face_bytes)
        file.write(np.array(records, _RECORD).tobytes())
        file.write(len(records).to_bytes(_COUNT_BYTES, "little"))

    def frames_to_track(self, frames: np.ndarray) -> np.ndarray | range:
        return range(1, frames[-1] + 1) if self.tracking.every_frame else frames

    def _tracked(self, frames: np.ndarray) -> Iterator[tuple[int, Picture, list[Face]]]:
        tracker, clock, previous = FaceTracker(), 0.0, 0.0
        for frame in coded_frames(self.video, frames):
            clock += min(frame.timestamp - previous, _LONGEST_PAUSE)
            previous = frame.timestamp
            yield frame.number, frame.picture, tracker.update(frame.picture, clock)

    def _all_tracked(
        self, frames: np.ndarray, people: PeopleTracker
    ) -> Iterator[tuple[int, Picture, list[Face]]]:
        for number, timestamp, picture in all_frames(self.video, frames[-1]):
            yield number, picture, [seen.face for seen in people.update(picture, timestamp)]
