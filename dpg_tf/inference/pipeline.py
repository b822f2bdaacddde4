"""Frames in, rows out: the one path of live use, of prediction on files, and of evaluation."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.track import Face
from dpg_tf.inference.neutral import Calibration
from dpg_tf.inference.observer import ObservedFace, ObservedFrame, Observer, hidden_aus
from dpg_tf.inference.sequences import SequenceRunner, Step
from dpg_tf.inference.spool import spooled
from dpg_tf.models.base_runner import Runner
from dpg_tf.prefetch import prefetch
from dpg_tf.results.schema import Estimates, Schema

CHUNK = 32
FRAMES_AHEAD = 2
_PIXELS_AHEAD = 16_000_000  # longer queues keep the cores busy while a stage has a burst of work

Chunk = list[ObservedFrame]


class MeasuredChunk(NamedTuple):
    frames: Chunk
    intensities: np.ndarray
    """(faces, M) for the frames' faces in order, with NaN for hidden AUs."""
    rows: pa.RecordBatch


class Pipeline:
    """Measures one recording, which shows so many `people` if that is given."""

    def __init__(
        self,
        runner: Runner,
        schema: Schema,
        keep_hidden: bool = False,
        window: int | None = None,
        people: int | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self._runner, self._schema, self._keep_hidden = runner, schema, keep_hidden
        self._people, self._calibration = people, calibration
        self._sequences = SequenceRunner(runner, window)
        self.observer = Observer(runner.info.encoder.face_input, schema, people)

    def measure(self, chunk: Chunk) -> MeasuredChunk:
        """For live use: the rows at once, with the ids that seem right so far."""
        self._note(chunk)
        chunk, _ = _reported(chunk)
        return self._tabulate(chunk, *self._estimate(chunk, self._encode(chunk)))

    def run(
        self,
        frames: Iterable[Frame],
        size: int = CHUNK,
        on_frames: Callable[[int], object] = lambda count: None,
    ) -> Generator[MeasuredChunk]:
        """For a finished recording: the rows after its last frame, with ids from all of it.

        The chunks have no pictures or meshes. `on_frames` hears of the frames as they are read.
        """
        with closing(spooled(self._first_pass(frames, size, on_frames))) as held:
            first = next(held, None)
            if self._calibration:
                self._calibration.settle(self.observer.final.of_track)
            for chunk, values in chain([first] if first else [], held):
                chunk, order = _reported(list(map(self.observer.settled, chunk)))
                if isinstance(values, Estimates):
                    estimates = Estimates(*(v if v is None else v[order] for v in values))  # type: ignore[arg-type]
                    yield self._tabulate(chunk, estimates, [False] * len(order))
                else:
                    yield self._tabulate(chunk, *self._estimate(chunk, values[order]))

    def _first_pass(
        self, frames: Iterable[Frame], size: int, on_frames: Callable[[int], object]
    ) -> Iterator[tuple[Chunk, Estimates | np.ndarray]]:
        """Calibration has to wait for the ids, so it gets the features, which take more room."""
        with closing(self.observed(frames, size)) as chunks:
            for chunk in chunks:
                self._note(chunk)
                features = self._encode(chunk)
                values = features if self._calibration else self._estimate(chunk, features)[0]
                yield [observed.without_likenesses() for observed in chunk], values
                on_frames(len(chunk))

    def observed(
        self, frames: Iterable[Frame], size: int, keep_images: bool = False
    ) -> Generator[Chunk]:
        """Chunks of about `size` rows. Decoding, tracking and cropping each have a thread."""
        if (first := next(frames := iter(frames), None)) is None:
            return
        fitting = _PIXELS_AHEAD // math.prod(first.picture.shape[:2])
        ahead = max(min(fitting, size // 2), FRAMES_AHEAD)
        with (
            closing(prefetch(chain([first], frames), ahead)) as decoded,
            closing(prefetch(map(self.observer.track, decoded), ahead)) as tracked,
            closing(prefetch(self._chunks(tracked, size, keep_images), 1)) as chunks,
        ):
            yield from filter(None, chunks)

    def _chunks(
        self, tracked: Iterable[tuple[Frame, list[Face]]], size: int, keep_images: bool
    ) -> Iterator[Chunk]:
        chunk: Chunk = []
        rows, neutral = 0, self._calibration and self._calibration.frame_number
        try:
            for frame, faces in tracked:
                observed = self.observer.describe(frame, faces)
                keep = keep_images or frame.number == neutral
                chunk.append(observed if keep else observed.without_picture())
                rows += len(observed.faces) or 1
                if rows >= size:
                    yield chunk
                    chunk, rows = [], 0
        except InputError:
            yield chunk  # the frames before the damage are good
            raise
        yield chunk

    def _note(self, chunk: Chunk) -> None:
        if self._calibration:
            for observed in chunk:
                self._calibration.note(observed)

    def _encode(self, chunk: Chunk) -> np.ndarray:
        return self._runner.encode(np.array([seen.encoder_input for seen in _faces(chunk)]))

    def _estimate(self, chunk: Chunk, features: np.ndarray) -> tuple[Estimates, list[bool]]:
        """And whether each face is calibrated."""
        steps = []
        for frame, faces in chunk:
            offsets = self._calibration.offsets(faces) if self._calibration else [None] * len(faces)
            for seen, offset in zip(faces, offsets, strict=True):
                steps.append(Step(seen.track, frame.timestamp, offset))
        return self._sequences.run(steps, features), [step.offset is not None for step in steps]

    def _tabulate(
        self, chunk: Chunk, estimates: Estimates, calibrated: list[bool]
    ) -> MeasuredChunk:
        intensities, asymmetries, _ = estimates
        if not self._keep_hidden:
            intensities[hidden_aus(_faces(chunk), self._runner.info.aus)] = np.nan
        rows = [(frame, *row) for frame, faces in chunk for row in self._rows_of(faces).items()]
        found = np.array([face is not None for _, _, face in rows])
        keys = {
            "frame": [frame.number for frame, _, _ in rows],
            "face_id": [face_id for _, face_id, _ in rows],
            "timestamp": [frame.timestamp for frame, _, _ in rows],
            "confidence": [face.quality.confidence if face else 0 for _, _, face in rows],
            "success": found,
            "calibrated": in_rows(calibrated, found, 0),
        }
        estimates = Estimates(
            in_rows(intensities, found),
            None if asymmetries is None else in_rows(asymmetries, found),
        )
        cells = [face.cells if face else None for _, _, face in rows]
        return MeasuredChunk(chunk, intensities, self._schema.batch(keys, estimates, cells))

    def _rows_of(self, faces: list[ObservedFace]) -> dict[int, ObservedFace | None]:
        """By id. No frame goes without a row, and with `people` none of them does."""
        expected = range(self._people or (0 if faces else 1))
        return dict.fromkeys(expected) | {seen.face.face_id: seen for seen in faces}


def _faces(chunk: Chunk) -> list[ObservedFace]:
    return [seen for observed in chunk for seen in observed.faces]


def _reported(chunk: Chunk) -> tuple[Chunk, list[int]]:
    """With the faces that get a row, by id; and where those were among all of its faces."""
    starts = accumulate((len(observed.faces) for observed in chunk), initial=0)
    kept, order = [], list[int]()
    for observed, start in zip(chunk, starts, strict=False):
        positions = observed.reported()
        kept.append(observed._replace(faces=[observed.faces[i] for i in positions]))
        order += [start + i for i in positions]
    return kept, order


def in_rows(values: np.ndarray | list, found: np.ndarray, fill: float = np.nan) -> np.ndarray:
    """The values of the rows that `found` marks, with `fill` for the rows between them."""
    whole = np.full((len(found), *np.shape(values)[1:]), fill)
    whole[found] = values
    return whole
