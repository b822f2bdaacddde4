"""A run as its user sees it: progress bars on a terminal, and Ctrl-C to end a camera."""

import logging
import signal
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from time import monotonic
from typing import TypeVar

from tqdm import tqdm

from dpg_tf.inference.pipeline import CHUNK, MeasuredChunk
from dpg_tf.inference.sources import Source
from dpg_tf.inference.stream import Stream

log = logging.getLogger(__name__)

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 10


def over_inputs(items: Sequence[T]) -> Iterator[T]:
    """A bar on a terminal; in a log file, a line now and then."""
    bar, logged = tqdm(items, unit=" inputs", disable=None if len(items) > 1 else True), monotonic()
    for done, item in enumerate(bar):
        if bar.disable and monotonic() - logged > _SECONDS_BETWEEN_LINES:
            log.info("%d of %d inputs are done.", done, len(items))
            logged = monotonic()
        yield item


def over_frames(
    stream: Stream, source: Source, keep_images: bool = False
) -> Generator[MeasuredChunk, None, None]:
    size = 1 if keep_images or source.is_live else CHUNK
    hidden = True if source.is_photo else None
    with (
        tqdm(desc=source.short_name.name, unit=" frames", leave=None, disable=hidden) as bar,
        closing(stream.run(source, keep_images, size)) as chunks,
        _stop_request(source) as stop,
    ):
        if not bar.disable:
            bar.total = source.stated_frames()
        for chunk in chunks:
            bar.update(len(chunk.frames))
            yield chunk
            if stop.is_set():
                break


@contextmanager
def _stop_request(source: Source) -> Iterator[threading.Event]:
    """A camera has no last frame, so there an interruption is the proper end."""
    stop = threading.Event()
    listen = source.is_live and threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if listen else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
