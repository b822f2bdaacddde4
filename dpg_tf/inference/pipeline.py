"""Frames in, rows out: the one path of live use, of prediction on files, and of evaluation."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import Frame
from dpg_tf.inference.neutral import Calibration
from dpg_tf.inference.observer import ObservedFrame, Observer, hidden_aus
from dpg_tf.inference.sequences import SequenceRunner, Step
from dpg_tf.models.base_runner import Runner
from dpg_tf.prefetch import prefetch
from dpg_tf.results.schema import Estimates, Schema

CHUNK = 32

_FRAMES_AHEAD = 2
_NO_IMAGE = np.empty((0, 0, 3), np.uint8)


class MeasuredChunk(NamedTuple):
    frames: list[ObservedFrame]
    intensities: np.ndarray
    """(faces, M) for the frames' faces in order, with NaN for hidden AUs."""
    rows: pa.RecordBatch


class Pipeline:
    """Measures one recording."""

    def __init__(
        self, runner: Runner, schema: Schema, keep_hidden: bool = False, window: int | None = None
    ) -> None:
        self._aus, self._schema, self._keep_hidden = runner.info.aus, schema, keep_hidden
        self._sequences = SequenceRunner(runner, window)
        self.observer = Observer(runner.info.encoder.face_input, schema)
        self.calibration: Calibration | None = None

    def run(
        self, frames: Iterable[Frame], size: int = CHUNK, keep_images: bool = False
    ) -> Generator[MeasuredChunk, None, None]:
        """Chunks of about `size` rows. Decoding, tracking and the model each have a thread."""
        with (
            closing(prefetch(frames, _FRAMES_AHEAD)) as decoded,
            closing(prefetch(self._chunks(decoded, size, keep_images), 1)) as chunks,
        ):
            yield from map(self.measure, filter(None, chunks))

    def _chunks(
        self, frames: Iterable[Frame], size: int, keep_images: bool
    ) -> Iterator[list[ObservedFrame]]:
        chunk: list[ObservedFrame] = []
        rows = 0
        try:
            for frame in frames:
                faces = self.observer.observe(frame).faces
                kept = frame if keep_images else frame._replace(picture=_NO_IMAGE)
                chunk.append(ObservedFrame(kept, faces))
                rows += len(faces) or 1
                if rows >= size:
                    yield chunk
                    chunk, rows = [], 0
        except InputError:
            yield chunk  # the frames before the damage are good
            raise
        yield chunk

    def measure(self, chunk: list[ObservedFrame]) -> MeasuredChunk:
        steps = [step for observed in chunk for step in self._steps(observed)]
        intensities, asymmetries, _ = self._sequences.run(steps)
        if not self._keep_hidden:
            faces = [face for observed in chunk for face in observed.faces]
            intensities[hidden_aus(faces, self._aus)] = np.nan

        rows = [(frame, face) for frame, faces in chunk for face in faces or [None]]  # type: ignore[list-item]
        found = np.array([face is not None for _, face in rows])
        keys = {
            "frame": [frame.number for frame, _ in rows],
            "face_id": in_rows([step.face_id for step in steps], found, 0),
            "timestamp": [frame.timestamp for frame, _ in rows],
            "confidence": [face.quality.confidence if face else 0 for _, face in rows],
            "success": found,
            "calibrated": in_rows([step.offset is not None for step in steps], found, 0),
        }
        estimates = Estimates(
            in_rows(intensities, found),
            None if asymmetries is None else in_rows(asymmetries, found),
        )
        cells = [face.cells if face else None for _, face in rows]
        return MeasuredChunk(chunk, intensities, self._schema.batch(keys, estimates, cells))

    def _steps(self, observed: ObservedFrame) -> list[Step]:
        faces = [seen.face for seen in observed.faces]
        offsets = self.calibration.offsets(faces) if self.calibration else [None] * len(faces)
        return [
            Step(seen.face.face_id, observed.frame.timestamp, seen.encoder_input, offset)
            for seen, offset in zip(observed.faces, offsets, strict=True)
        ]


def in_rows(values: np.ndarray | list, found: np.ndarray, fill: float = np.nan) -> np.ndarray:
    """The values of the rows that `found` marks, with `fill` for the rows between them."""
    whole = np.full((len(found), *np.shape(values)[1:]), fill)
    whole[found] = values
    return whole
