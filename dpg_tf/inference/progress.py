"""A run as its user sees it: progress bars on a terminal, and Ctrl-C to end a camera."""

import logging
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from time import monotonic

from tqdm import tqdm

from dpg_tf.inference.pipeline import CHUNK, MeasuredChunk
from dpg_tf.inference.sources import Source
from dpg_tf.inference.stream import Stream

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10

_watch: ContextVar[tuple[Callable[[], None], bool]] = ContextVar(
    "watch", default=(lambda: None, True)
)


@contextmanager
def watched(check: Callable[[], None], bars: bool) -> Iterator[None]:
    """Within it, `check` is called after each chunk of frames, and may raise to stop the work."""
    token = _watch.set((check, bars))
    try:
        yield
    finally:
        _watch.reset(token)


@contextmanager
def counting_inputs(total: int) -> Iterator[Callable[[], None]]:
    """Yield what to call after each input. A terminal gets a bar, and a log file a few lines."""
    done, logged = 0, monotonic()

    def advance() -> None:
        nonlocal done, logged
        done += 1
        bar.update()
        if bar.disable and done < total and monotonic() - logged > _SECONDS_BETWEEN_LINES:
            log.info("%d of %d inputs are done.", done, total)
            logged = monotonic()

    with tqdm(total=total, unit=" inputs", disable=None if total > 1 else True) as bar:
        yield advance


def over_frames(
    stream: Stream, source: Source, keep_images: bool = False
) -> Generator[MeasuredChunk]:
    size, (check, bars) = 1 if keep_images or source.is_live else CHUNK, _watch.get()

    def count(frames: int) -> None:
        check()
        if bar is not None:
            bar.update(frames)

    with (
        _frame_bar(source) if bars and not source.is_photo else nullcontext() as bar,
        closing(stream.run(source, keep_images, size, count)) as chunks,
        _stop_request(source) as stop,
    ):
        if bar is not None and not bar.disable:
            bar.total = source.stated_frames()
        reads_twice = keep_images and not source.is_live
        for index, chunk in enumerate(chunks):
            if reads_twice and bar is not None and not index:
                bar.set_postfix_str("overlay")
                bar.reset()
            count(len(chunk.frames) if reads_twice else 0)
            yield chunk
            if stop.is_set():
                break


def _frame_bar(source: Source) -> tqdm:
    return tqdm(desc=source.short_name.name, unit=" frames", leave=None, disable=None)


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
