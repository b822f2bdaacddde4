"""A run as its user sees it: progress bars on a terminal, and Ctrl-C to end a camera."""

import signal
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TypeVar

from tqdm import tqdm

from dpg_tf.inference.sources import Source
from dpg_tf.inference.stream import CHUNK, Measurement, Stream

T = TypeVar("T")


def over_inputs(items: Sequence[T]) -> Iterable[T]:
    return tqdm(items, unit=" inputs", disable=None if len(items) > 1 else True)


def over_frames(stream: Stream, source: Source, keep_images: bool = False) -> Iterator[Measurement]:
    hidden = True if source.is_still else None
    with (
        tqdm(desc=source.short_name.name, unit=" frames", leave=None, disable=hidden) as bar,
        closing(
            stream.run(source, keep_images, 1 if keep_images or source.is_live else CHUNK)
        ) as measurements,
        _stop_request(source) as stop,
    ):
        if not bar.disable:
            bar.total = source.stated_frames()
        for measurement in measurements:
            bar.update()
            yield measurement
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
