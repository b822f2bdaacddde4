"""Frames in, rows out: the one path of live use and of prediction on files."""

import math
import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.decode import read_image
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.track import Face, FaceTracker, find_faces
from dpg_tf.inference.columns import Columns, Row
from dpg_tf.inference.model import Model
from dpg_tf.inference.neutral import Calibration, NeutralFace
from dpg_tf.inference.sources import Source
from dpg_tf.prefetch import prefetch

STATE_SECONDS = 1.0
"""A face that was out of sight for longer starts again from an empty recurrent state."""

CHUNK = 32
_FRAMES_AHEAD = 2
_NO_IMAGE = np.empty((0, 0, 3), np.uint8)


class Measurement(NamedTuple):
    frame: Frame
    faces: list[Face]
    intensities: list[np.ndarray]
    """(M,) for each face."""
    rows: list[Row]


class _Located(NamedTuple):
    frame: Frame
    faces: list[Face]
    inputs: list[np.ndarray]


@dataclass(eq=False)
class _Spell:
    """An unbroken run of one face's frames, which share a recurrent state."""

    state: np.ndarray
    offset: np.ndarray | None
    last_seen: float


class Stream:
    """Measures AU intensities a frame at a time, with a recurrent state for each face.

        stream = dpg_tf.Stream()
        rows = stream.push(image, timestamp)

    The arguments are those of `dpg_tf.predict`. Use a stream from one thread.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        server: str | None = None,
        neutral: str | Path | np.ndarray | int | None = None,
        intervals: bool = False,
        box: bool = False,
        pose: bool = False,
        landmarks: bool = False,
        openface: bool = False,
    ) -> None:
        self.model = Model(model, server, intervals)
        self.model.check_reads_images()
        self.neutral_frame = int(neutral) if isinstance(neutral, int | np.integer) else None
        if self.neutral_frame is not None and self.neutral_frame < 1:
            raise InputError(f"`neutral` frames count from 1. Received {neutral}.")
        aus = self.model.info.aus
        self.columns = Columns(aus, intervals, neutral is not None, box, pose, landmarks, openface)
        self._photo: list[NeutralFace] = []
        if isinstance(neutral, str | Path | np.ndarray):
            self._photo = [self._neutral_photo(neutral)]
        self.reset()

    def reset(self) -> None:
        """Forget all faces, for a new recording."""
        self._tracker = FaceTracker()
        self._calibration = Calibration(self._photo) if self._photo else None
        self._spells: dict[int, _Spell] = {}
        self._pushed: Frame | None = None

    def push(self, image: np.ndarray, timestamp: float | None = None) -> list[dict[str, float]]:
        """The table's rows for the next frame, with NaN for empty cells.

        `image` is upright RGB uint8. `timestamp` is in seconds; by default it is the time since
        the first push.
        """
        _check_image(image)
        now = time.monotonic()
        if self._pushed is None:
            self._start = now
        timestamp = now - self._start if timestamp is None else float(timestamp)
        number, earliest, _ = self._pushed or (0, -math.inf, None)
        if not math.isfinite(timestamp) or timestamp < earliest:
            raise InputError(
                f"`timestamp` must be a number that never decreases. Received {timestamp} after "
                f"{earliest}; call reset() before a new recording."
            )
        self._pushed = Frame(number + 1, timestamp, _NO_IMAGE)
        located = self._locate(self._pushed._replace(image=image))
        if self._pushed.number == self.neutral_frame:
            self._calibrate_on(located)
        [measured] = self._measure([located])
        return [
            {
                name: math.nan if cell is None else cell
                for name, cell in zip(self.columns.names, row, strict=True)
            }
            for row in measured.rows
        ]

    def run(
        self, source: Source, keep_images: bool = False, chunk: int = CHUNK
    ) -> Generator[Measurement, None, None]:
        """A reset and a push of each frame, but decoding, tracking and the model work at once.

        The model gets about `chunk` faces at a time.
        """
        self.reset()
        if self.neutral_frame:
            self._calibrate_on(self._seek(source, self.neutral_frame))
        with (
            closing(source.frames()) as frames,
            closing(prefetch(frames, _FRAMES_AHEAD)) as decoded,
            closing(prefetch(self._chunks(decoded, chunk, keep_images), 1)) as chunks,
        ):
            for located in chunks:
                yield from self._measure(located)

    def _seek(self, source: Source, number: int) -> _Located:
        """Tracks up to a frame, so that its faces have the ids that they will have in the run."""
        if source.is_still or source.is_live:
            raise InputError(f"{source.name}: is no recorded video; give a neutral photo.")
        for frame in source.frames():
            if frame.number < number:
                self._tracker.update(frame.image, frame.timestamp)
                continue
            located, self._tracker = self._locate(frame), FaceTracker()
            if not located.faces:
                raise InputError(f"{source.name}: the neutral frame {number} shows no face.")
            return located
        raise InputError(f"{source.name}: ends before the neutral frame {number}.")

    def _calibrate_on(self, located: _Located) -> None:
        neutrals = [
            NeutralFace(self.model.runner.calibrate(face_input[None]), face.look, face.face_id)
            for face, face_input in zip(located.faces, located.inputs, strict=True)
        ]
        self._calibration = Calibration(neutrals) if neutrals else None

    def _neutral_photo(self, photo: str | Path | np.ndarray) -> NeutralFace:
        name = "`neutral`" if isinstance(photo, np.ndarray) else photo
        image = photo if isinstance(photo, np.ndarray) else read_image(photo)
        _check_image(image)
        if len(faces := find_faces(image)) != 1:
            raise InputError(f"{name}: a neutral photo must show one face; found {len(faces)}.")
        offset = self.model.runner.calibrate(self.model.input_for(image, faces[0])[None])
        return NeutralFace(offset, faces[0].look, None)

    def _locate(self, frame: Frame) -> _Located:
        faces = self._tracker.update(frame.image, frame.timestamp)
        return _Located(frame, faces, [self.model.input_for(frame.image, face) for face in faces])

    def _chunks(
        self, frames: Iterable[Frame], size: int, keep_images: bool
    ) -> Iterator[list[_Located]]:
        chunk: list[_Located] = []
        load = 0
        try:
            for frame in frames:
                located = self._locate(frame)
                kept = frame if keep_images else frame._replace(image=_NO_IMAGE)
                chunk.append(located._replace(frame=kept))
                load += len(located.faces) or 1
                if load >= size:
                    yield chunk
                    chunk, load = [], 0
        except InputError:
            yield chunk  # the frames before the damage are good
            raise
        yield chunk

    def _measure(self, chunk: list[_Located]) -> list[Measurement]:
        spells = [self._spells_of(located) for located in chunk]
        inputs = defaultdict(list)
        for located, owners in zip(chunk, spells, strict=True):
            for spell, face_input in zip(owners, located.inputs, strict=True):
                inputs[spell].append(face_input)
        outputs = {}
        for spell, sequence in inputs.items():
            levels, spell.state = self.model.runner.run(
                np.stack(sequence), spell.state, spell.offset
            )
            outputs[spell] = iter(self.model.with_bounds(levels))
        measurements = []
        for (frame, faces, _), owners in zip(chunk, spells, strict=True):
            values = [next(outputs[spell]) for spell in owners]
            rows = [
                self.columns.row(frame, face, value, spell.offset is not None)
                for face, value, spell in zip(faces, values, owners, strict=True)
            ]
            intensities = [value[: len(self.columns.aus)] for value in values]
            rows = rows or [self.columns.faceless_row(frame)]
            measurements.append(Measurement(frame, faces, intensities, rows))
        return measurements

    def _spells_of(self, located: _Located) -> list[_Spell]:
        now, faces = located.frame.timestamp, located.faces
        self._spells = {
            face_id: spell
            for face_id, spell in self._spells.items()
            if now - spell.last_seen <= STATE_SECONDS
        }
        offsets = self._calibration.offsets(faces) if self._calibration else [None] * len(faces)
        for face, offset in zip(faces, offsets, strict=True):
            spell = self._spells.get(face.face_id)
            if spell is None or spell.offset is not offset:
                spell = self._spells[face.face_id] = _Spell(
                    self.model.runner.initial_state(), offset, now
                )
            spell.last_seen = now
        return [self._spells[face.face_id] for face in faces]


def _check_image(image: np.ndarray) -> None:
    shape, dtype = np.shape(image), getattr(image, "dtype", type(image).__name__)
    if dtype != np.uint8 or len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise InputError(
            f"An image must be a uint8 RGB array, (height, width, 3). Received {dtype}, {shape}."
        )
