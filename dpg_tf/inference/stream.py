"""`dpg_tf.Stream`: a model and its options, applied to one recording after another."""

import math
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.decode import read_image
from dpg_tf.faces.frame import Frame
from dpg_tf.inference.model import Model
from dpg_tf.inference.neutral import Calibration, Neutral, frame_neutrals, photo_neutral
from dpg_tf.inference.observer import ObservedFrame, Observer
from dpg_tf.inference.pipeline import CHUNK, MeasuredChunk, Pipeline
from dpg_tf.inference.sources import Source
from dpg_tf.results.columns import video_schema
from dpg_tf.results.options import ColumnOptions

MAX_PEOPLE = 100


class Stream:
    """Measures AU intensities a frame at a time, with a recurrent state for each face.

        stream = dpg_tf.Stream()
        rows = stream.push(image, timestamp)

    The arguments are those of `dpg_tf.predict`. Use a stream from one thread.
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
        self._neutral_photo = []
        if isinstance(neutral, str | Path | np.ndarray):
            name = "`neutral`" if isinstance(neutral, np.ndarray) else str(neutral)
            image = neutral if isinstance(neutral, np.ndarray) else read_image(neutral)
            _check_image(image)
            self._neutral_photo = [photo_neutral(self.model.runner, image, name)]
        self.reset()

    def reset(self) -> None:
        """Forget all faces, for a new recording."""
        self._pipeline = self._new_pipeline("the stream")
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
        if self._frames == self._neutral_frame:
            neutrals = frame_neutrals(self.model.runner, observed, "the stream")
            self._pipeline.calibration = Calibration(neutrals, "the stream") if neutrals else None
        return [
            {name: math.nan if cell is None else cell for name, cell in row.items()}
            for row in self._pipeline.measure([observed]).rows.to_pylist()
        ]

    def run(
        self, source: Source, keep_images: bool = False, chunk: int = CHUNK
    ) -> Generator[MeasuredChunk, None, None]:
        """The rows that pushing each frame would give, in chunks of about `chunk`."""
        pipeline = self._new_pipeline(source.name)
        if number := self._neutral_frame:
            observed = self._seek(source, number)
            if not (neutrals := frame_neutrals(self.model.runner, observed, source.name)):
                lack = "no face that is wholly visible" if observed.faces else "no face"
                raise InputError(f"{source.name}: the neutral frame {number} shows {lack}.")
            pipeline.calibration = Calibration(neutrals, source.name)
        with closing(source.frames()) as frames:
            yield from pipeline.run(frames, chunk, keep_images)

    def _new_pipeline(self, name: str) -> Pipeline:
        pipeline = Pipeline(self.model.runner, self.schema, self.options.keep_hidden)
        if self._neutral_photo:
            pipeline.calibration = Calibration(self._neutral_photo, name)
        return pipeline

    def _seek(self, source: Source, number: int) -> ObservedFrame:
        """Tracks up to a frame, so that its faces have the ids that they will have in the run."""
        if source.is_live or source.is_single_photo():
            raise InputError(f"{source.name}: is no recorded video; give a neutral photo.")
        observer = Observer(self.model.info.encoder.face_input)
        with closing(source.frames()) as frames:
            for frame in frames:
                if frame.number > number:
                    raise InputError(f"{source.name}: the neutral frame {number} is damaged.")
                observed = observer.observe(frame)
                if frame.number == number:
                    return observed
        raise InputError(f"{source.name}: ends before the neutral frame {number}.")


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
