"""`dpg_tf.Stream`: a model and its options, applied to one recording after another."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.decode import read_image
from dpg_tf.faces.frame import Frame
from dpg_tf.inference.model import Model
from dpg_tf.inference.neutral import (
    Calibration,
    FrameCalibration,
    Neutral,
    PhotoCalibration,
    photo_neutral,
)
from dpg_tf.inference.pipeline import CHUNK, FRAMES_AHEAD, MeasuredChunk, Pipeline
from dpg_tf.inference.sources import Source
from dpg_tf.prefetch import prefetch
from dpg_tf.results.columns import video_schema
from dpg_tf.results.options import ColumnOptions

log = logging.getLogger(__name__)

MAX_PEOPLE = 100


class Stream:
    """Measures AU intensities a frame at a time, with a recurrent state for each face.

        stream = dpg_tf.Stream()
        rows = stream.push(image, timestamp)

    The arguments are those of `dpg_tf.predict`. Use a stream from one thread. Pushed frames get the
    ids that seem right so far, while `predict` decides them from the whole file.
    """

    def __init__(
        self,
        model: str | Path | Model | None = None,
        *,
        server: str | None = None,
        neutral: Neutral | None = None,
        people: int | None = None,
        device: str = "auto",
        **columns: bool,
    ) -> None:
        self.options = ColumnOptions(**columns)
        self.people = None if people is None else _checked_people(people)
        self.model = model if isinstance(model, Model) else Model(model, server, device)
        self.model.check_reads_images()
        self.schema = video_schema(self.model.info, self.options, calibrated=neutral is not None)
        self._neutral_frame = int(neutral) if isinstance(neutral, int | np.integer) else None
        if self._neutral_frame is not None and self._neutral_frame < 1:
            raise InputError(f"`neutral` frames count from 1. Received {neutral}.")
        self._neutral_photo = None
        if isinstance(neutral, str | Path | np.ndarray):
            name = "`neutral`" if isinstance(neutral, np.ndarray) else str(neutral)
            image = neutral if isinstance(neutral, np.ndarray) else read_image(neutral)
            _check_image(image)
            self._neutral_photo = photo_neutral(self.model.runner, image, name)
        self.reset()

    def reset(self) -> None:
        """Forget all faces, for a new recording."""
        self._pipeline = self._new_pipeline("the stream", is_file=False)
        self._frames, self._latest, self._start = 0, -math.inf, 0.0

    def push(self, image: np.ndarray, timestamp: float | None = None) -> list[dict[str, float]]:
        """The table's rows for the next frame, with NaN for empty cells.

        `image` is upright RGB uint8. `timestamp` is in seconds; by default it is the time since
        the first push.
        """
        _check_image(image)
        now = time.monotonic()
        if not self._frames:
            self._start = now
        timestamp = now - self._start if timestamp is None else float(timestamp)
        if not math.isfinite(timestamp) or timestamp < self._latest:
            raise InputError(
                f"`timestamp` must be a number that never decreases. Received {timestamp} after "
                f"{self._latest}; call reset() before a new recording."
            )
        self._frames, self._latest = self._frames + 1, timestamp
        observed = self._pipeline.observer.observe(Frame(self._frames, timestamp, image))
        return [
            {name: math.nan if cell is None else cell for name, cell in row.items()}
            for row in self._pipeline.measure([observed]).rows.to_pylist()
        ]

    def run(
        self,
        source: Source,
        keep_images: bool = False,
        chunk: int = CHUNK,
        on_frames: Callable[[int], object] = lambda count: None,
    ) -> Generator[MeasuredChunk]:
        """A recording's rows, in chunks of about `chunk`.

        A camera gives the rows that pushing its frames would. A file's rows come after its last
        frame, since ids are decided from all of it; `on_frames` hears of the frames meanwhile.
        """
        if self._neutral_frame and (source.is_live or source.is_single_photo()):
            raise InputError(f"{source.name}: is no recorded video; give a neutral photo.")
        pipeline = self._new_pipeline(source.name, is_file=not source.is_live)
        with closing(source.frames()) as frames:
            if source.is_live:
                with closing(pipeline.observed(frames, chunk, keep_images)) as chunks:
                    for observed in chunks:
                        on_frames(len(observed))
                        yield pipeline.measure(observed)
            else:
                with closing(pipeline.run(frames, chunk, on_frames)) as measured:
                    yield from _with_pictures(measured, source) if keep_images else measured
                if count := pipeline.observer.final.overlooked:
                    log.warning(
                        "warning: %s: --people %d leaves out %s in view for long. Check with "
                        "--overlay that no participant went unrecognised.",
                        *(source.name, self.people),
                        "a face that is" if count == 1 else f"{count} faces that are",
                    )

    def _new_pipeline(self, name: str, is_file: bool) -> Pipeline:
        runner, keep_hidden = self.model.runner, self.options.keep_hidden
        calibration: Calibration | None = None
        if self._neutral_photo:
            calibration = PhotoCalibration(self._neutral_photo, name)
        elif self._neutral_frame:
            calibration = FrameCalibration(runner, self._neutral_frame, name, required=is_file)
        return Pipeline(runner, self.schema, keep_hidden, None, self.people, calibration)


def _with_pictures(chunks: Iterable[MeasuredChunk], source: Source) -> Generator[MeasuredChunk]:
    """Decodes the file a second time."""
    with closing(source.frames()) as again, closing(prefetch(again, FRAMES_AHEAD)) as frames:
        for chunk in chunks:
            pairs = zip(chunk.frames, frames, strict=False)
            yield chunk._replace(frames=[old._replace(frame=frame) for old, frame in pairs])


def _checked_people(people: int) -> int:
    whole = isinstance(people, int | np.integer) and not isinstance(people, bool)
    if not (whole and 1 <= people <= MAX_PEOPLE):
        raise InputError(
            f"`people` must be a whole number from 1 to {MAX_PEOPLE}. Received {people!r}."
        )
    return int(people)


def _check_image(image: np.ndarray) -> None:
    shape, dtype = np.shape(image), getattr(image, "dtype", type(image).__name__)
    if dtype != np.uint8 or len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise InputError(
            f"An image must be a uint8 RGB array, (height, width, 3). Received {dtype}, {shape}."
        )
