"""One recording's entry in the crop cache: a crop for each coded frame, then a record for each."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import BinaryIO

import av
import cv2
import numpy as np

from dpg_tf import faces
from dpg_tf.data.cache import fingerprint
from dpg_tf.data.coded_person import Box, choose_faces
from dpg_tf.data.footage import coded_frames, stamp
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.track import Face, FaceTracker

RECORD = np.dtype([("found", "?"), ("contested", "?"), ("landmarks", "<f4", (68, 2))])

# Told of no longer pause than this, the tracker first looks for a face where it last saw it, so
# sparse coding costs little more per coded frame than dense coding.
_LONGEST_PAUSE = 0.5


class CropFile:
    """The coded person's faces in the ascending `frames` of a video. Size 0 keeps no crops."""

    def __init__(self, folder: Path, video: Path, frames: np.ndarray, size: int, border: int):
        self.video, self.frames = video, frames
        self._size, self._border = size, border
        self._crop_bytes = 3 * (size + 2 * border) ** 2
        self.bytes = len(frames) * (self._crop_bytes + RECORD.itemsize)
        key = fingerprint(_pipeline(), stamp(video, frames), frames.tolist(), size, border)
        self.path = folder / f"{key}.crops"

    def records(self) -> np.ndarray:
        return np.fromfile(self.path, RECORD, offset=len(self.frames) * self._crop_bytes)

    def read_into(self, crops: np.ndarray, places: np.ndarray, rows: np.ndarray) -> None:
        """Fill `crops[places]` with our `rows`. A memory map would keep all it read resident."""
        with self.path.open("rb", buffering=0) as file:
            for place, row in zip(places.tolist(), rows.tolist(), strict=True):
                file.seek(row * self._crop_bytes)
                if file.readinto(crops[place].data) != self._crop_bytes:
                    raise OSError(f"{self.path}: was cut short while in use; run the job again.")

    def write(self, file: BinaryIO, on_frame: Callable[[], object]) -> None:
        """Fill a file of zeros. Who is coded is known only at the end, so all faces are kept."""
        records = np.zeros(len(self.frames), RECORD)
        boxes: list[dict[int, Box]] = [{} for _ in self.frames]
        others: dict[tuple[int, int], tuple[int, np.ndarray]] = {}
        with tempfile.TemporaryFile(dir=self.path.parent) as aside:
            for row, image, seen in self._sightings():
                boxes[row] = {face.face_id: face.box for face in seen}
                for position, face in enumerate(seen):
                    if position == 0:
                        records["landmarks"][row] = ibug68(face.mesh)
                        self._put(file, row, self._crop(image, face))
                    else:
                        others[row, position] = aside.tell(), ibug68(face.mesh)
                        aside.write(self._crop(image, face))
                on_frame()
            chosen, records["contested"] = choose_faces(boxes)
            for row in np.flatnonzero(chosen > 0).tolist():
                offset, records["landmarks"][row] = others[row, chosen[row]]
                aside.seek(offset)
                self._put(file, row, aside.read(self._crop_bytes))
        for row in np.flatnonzero(chosen < 0).tolist():
            records["landmarks"][row] = np.nan
            self._put(file, row, bytes(self._crop_bytes))
        records["found"] = chosen >= 0
        self._put(file, len(self.frames), records.tobytes())

    def _sightings(self) -> Iterator[tuple[int, np.ndarray, list[Face]]]:
        tracker, clock, previous = FaceTracker(), 0.0, 0.0
        for frame in coded_frames(self.video, self.frames):
            clock += min(frame.timestamp - previous, _LONGEST_PAUSE)
            previous = frame.timestamp
            row = int(np.searchsorted(self.frames, frame.number))
            yield row, frame.image, tracker.update(frame.image, clock)

    def _crop(self, image: np.ndarray, face: Face) -> bytes:
        if not self._size:
            return b""
        return crop_face(image, face.mesh, self._size, self._border).tobytes()

    def _put(self, file: BinaryIO, row: int, content: bytes) -> None:
        file.seek(row * self._crop_bytes)
        file.write(content)


@cache
def _pipeline() -> str:
    """A hash of the code and networks that make an entry, so that no upgrade meets a stale one."""
    here, pipeline = Path(__file__), Path(faces.__file__).parent
    paths = [here, here.with_name("coded_person.py"), here.with_name("footage.py")]
    paths += sorted([*pipeline.glob("*.py"), *pipeline.glob("weights/*.tflite")])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    return fingerprint(digest, av.__version__, cv2.__version__)
