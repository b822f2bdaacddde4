"""What became of each input of a run, and the closing account of it."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from dpg_tf.aus import FACE_PARTS
from dpg_tf.errors import InputError
from dpg_tf.faces.frame import IncompleteVideoError
from dpg_tf.inference import progress
from dpg_tf.inference.pipeline import MeasuredChunk
from dpg_tf.inference.sources import Source
from dpg_tf.inference.stream import Stream
from dpg_tf.results.boxes import BoxKeyframes
from dpg_tf.results.side_file import InputRecord

log = logging.getLogger(__name__)

MUCH_HIDDEN = 0.2
FEW_FACES = 0.5

_NAMED_PER_KIND = 20
_ROWS_PER_TURN = 5


@dataclass
class Account:
    """What became of each input of a run.

    Attributes:
        inputs: By name, what the side file records: frames, faces, hidden parts and still faces.
        skipped: How many of them an earlier run had finished.
    """

    inputs: dict[str, InputRecord] = field(default_factory=dict)
    skipped: int = 0

    @property
    def failed(self) -> dict[str, str]:
        """The message for each input that gave no rows."""
        return {n: f"{n}: {r.fault}" for n, r in self.inputs.items() if r.fault and not r.frames}

    @property
    def incomplete(self) -> dict[str, str]:
        """The message for each input that was read in part."""
        return {n: f"{n}: {r.fault}" for n, r in self.inputs.items() if r.fault and r.frames}

    @property
    def still_faces(self) -> dict[str, list[int]]:
        return {name: r.still_faces for name, r in self.inputs.items() if r.still_faces}

    def add_failure(self, name: str, source: Source, error: InputError) -> None:
        record = self.inputs[name] = source.record()
        record.fault = _cause(source, error)
        log.error("error: %s: %s", name, record.fault)

    def report(self) -> None:
        """Log the totals, and warn of each input that needs a look."""
        total, failed = len(self.inputs), len(self.failed)
        frames = sum(record.frames or 0 for record in self.inputs.values())
        notes = [f"{frames:,} frame{'s' * (frames != 1)}"] * (frames > 0)
        notes += [f"{self.skipped:,} finished earlier (--overwrite redoes them)"] * (
            self.skipped > 0
        )
        counts = f"Done: {total - failed:,} of {total:,} input{'s' * (total != 1)}"
        log.info("%s.", "; ".join([counts, *notes]))
        by_kind = defaultdict(list)
        for name, record in self.inputs.items():
            for kind, remark in _remarks(record):
                by_kind[kind].append(f"{name}: {remark}")
        for kind, lines in by_kind.items():
            for line in lines[:_NAMED_PER_KIND]:
                log.warning("warning: %s", line)
            if (more := len(lines) - _NAMED_PER_KIND) > 0:
                log.warning("warning: and %s more %s.", f"{more:,}", kind)


def _remarks(record: InputRecord) -> Iterator[tuple[str, str]]:
    if record.fault and not record.frames:
        yield "that failed", "failed, for the reason given above."
    elif record.fault:
        yield "that are incomplete", f"{record.fault} Its rows are marked as incomplete."
    if record.frames and not record.frames_with_face:
        yield "with no face", "no face was found."
    elif record.frames and (share := (record.frames_with_face or 0) / record.frames) < FEW_FACES:
        yield "with few faces", f"no face in {1 - share:.0%} of the frames."
    if hidden := [f"{part} {s:.0%}" for part, s in record.hidden.items() if s >= MUCH_HIDDEN]:
        yield "with much hidden", f"much is hidden (share of rows: {', '.join(hidden)})."
    if still := ", ".join(map(str, record.still_faces)):
        yield "with still faces", f"still face, which may be a picture: face_id {still}."


def measure_source(
    stream: Stream, source: Source, record: InputRecord, keep_images: bool = False
) -> Generator[MeasuredChunk]:
    """A source's chunks. After the last, `record` says how much of it could be measured."""
    frames = with_face = 0
    counts: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(1 + len(FACE_PARTS)))
    still: dict[int, bool] = {}
    turns: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(2))
    boxes = BoxKeyframes()
    try:
        with closing(progress.over_frames(stream, source, keep_images)) as chunks:
            for chunk in chunks:
                for frame, faces in chunk.frames:
                    frames, with_face = frames + 1, with_face + bool(faces)
                    for seen in faces:
                        face_id = seen.face.face_id
                        if not counts[face_id][0] % _ROWS_PER_TURN:
                            turns[face_id] += [1, abs(seen.face.yaw)]
                        counts[face_id] += [1, *seen.hidden]
                        still[face_id] = seen.is_still
                        boxes.add(frame.number, face_id, seen.face.box)
                yield chunk
    except IncompleteVideoError as error:
        if not frames:
            raise
        record.fault = _cause(source, error)
    record.frames, record.frames_with_face = frames, with_face
    record.boxes = boxes.as_text()
    record.head_turn = {
        str(face_id): round(math.degrees(total / count), 1)
        for face_id, (count, total) in sorted(turns.items())
    }
    record.still_faces = sorted(face_id for face_id in still if still[face_id])
    record.hidden = _hidden_shares(
        [counts[face_id] for face_id in still if not still[face_id]] or list(counts.values())
    )


def _hidden_shares(counts: Sequence[np.ndarray]) -> dict[str, float]:
    if not counts:
        return {}
    rows, *hidden = np.sum(counts, axis=0).tolist()
    return {part: round(count / rows, 3) for part, count in zip(FACE_PARTS, hidden, strict=True)}


def _cause(source: Source, error: InputError) -> str:
    """The message without the input's path, which a side file must not hold in full."""
    for name in (source.name, str(source.path)):
        for start in (f"{name}: ", f"{name}{os.sep}"):
            if str(error).startswith(start):
                return str(error).removeprefix(start)
    return str(error)
