"""Random access to a video's frames, by the timestamps that prediction gave them."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, dropwhile, islice
from pathlib import Path

import av
import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.numbering import NumberedFrames
from dpg_tf.faces.picture import Orientation, VideoPicture
from dpg_tf.faces.video import open_video

_KEPT_PIXELS = 50_000_000  # of the latest frames, so that stepping back needs no seek
_LEAD_IN = 0.3  # seconds before the wanted frame in which none is skipped
_NEAR = 1.0  # seconds ahead within which decoding on is quicker than a seek
_SETTLING_PACKETS = 3

Timed = tuple[float, av.VideoFrame]


class Seeker:
    """Use it from one thread at a time.

    Attributes:
        origin: The first frame's time on the file's own clock.
        duration: The seconds that the file states; infinity if it states none.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._open = path, ExitStack()
        self._rewind()
        container, stream = self._container, self._stream
        with path.open("rb") as file:
            first = next(iter(NumberedFrames(container, stream, file)), None)
        if first is None:
            raise InputError(f"{path}: holds no frame that can be decoded.")
        _, start, frame = first
        self._is_avi = container.format.name == "avi"
        self._tick, self._step = float(stream.time_base or 0), 1 / float(stream.guessed_rate or 25)
        self._orientation = Orientation.of(frame)
        self.origin = (self._stamp(frame) or 0) * self._tick - start
        self.duration = (container.duration or math.inf) / av.time_base
        kept = max(_KEPT_PIXELS // (frame.width * frame.height), 4)
        self._recent: deque[Timed] = deque(maxlen=kept)
        self._frames: Iterator[Timed] = iter(())

    def picture(self, seconds: float, slack: float, repeat: int = 0) -> VideoPicture | None:
        """The frame within `slack` of that time, if any. `repeat` counts earlier ones there."""
        recent = self._recent
        if not (recent and recent[0][0] - slack <= seconds <= recent[-1][0] + _NEAR):
            recent.clear()
            self._frames = self._seek(seconds - slack, seconds + slack)
        while len(found := [f for t, f in recent if abs(t - seconds) <= slack]) <= repeat:
            if recent and recent[-1][0] > seconds + slack:
                return None
            if (timed := next(self._frames, None)) is None:
                return None
            if timed[0] >= seconds - slack - _LEAD_IN or recent:
                recent.append(timed)
        return VideoPicture(found[repeat], self._orientation, self._stream.sample_aspect_ratio)

    def packet_times(self) -> np.ndarray:
        """Each frame's time, without decoding; empty if the stamps start over."""
        self._rewind()
        self._recent.clear()
        shown = (p for p in self._packets() if p.size and not p.is_discard)
        order, stamps = np.array([(p.dts, self._stamp(p)) for p in shown], float).reshape(-1, 2).T
        if np.isnan(stamps).any() or (np.diff(order) * self._tick < -_NEAR).any():
            return np.empty(0)
        times = np.sort(stamps) * self._tick - self.origin
        return times[times > -self._step / 2]

    def _seek(self, earliest: float, latest: float) -> Iterator[Timed]:
        """Frames from a keyframe in time. Files without an index take several tries."""
        back = 0.0
        while (start := latest - back) > self._step:
            with suppress(av.FFmpegError):
                self._container.seek(int((self.origin + start) / self._tick), stream=self._stream)
                packets = self._packets()
                if self._container.format.name == "mpeg":  # its first stamps are only guessed
                    list(islice((p for p in packets if p.pos is not None), _SETTLING_PACKETS))
                key = next(
                    (p for p in packets if p.is_keyframe or self._time(p.dts) > latest), None
                )
                if key is not None and key.is_keyframe:
                    frames = self._decode(chain([key], packets), earliest)
                    frames = dropwhile(lambda timed: not timed[1].key_frame, frames)
                    if (first := next(frames, None)) and first[0] <= latest:
                        return chain([first], frames)
            back = max(3 * back, _NEAR)
        self._rewind()
        return self._decode(self._packets(), earliest, -self._step)

    def _decode(
        self, packets: Iterator[av.Packet], wanted: float, now: float = math.nan
    ) -> Iterator[Timed]:
        """Well before the `wanted` time, frames that no other depends on are skipped."""
        codec = self._stream.codec_context
        may_skip = codec.name in ("h264", "hevc") and not self._is_avi
        for packet in packets:
            is_early = self._time(packet.pts) < wanted - _LEAD_IN - self._step
            codec.skip_frame = "NONREF" if may_skip and is_early else "DEFAULT"
            with suppress(av.FFmpegError):
                for frame in packet.decode():
                    stated = self._time(self._stamp(frame))
                    now = now + self._step if math.isnan(stated) else np.fmax(now, stated)
                    yield now, frame

    def _packets(self) -> Iterator[av.Packet]:
        with suppress(av.FFmpegError):
            yield from self._container.demux(self._stream)

    def _rewind(self) -> None:
        """Not every format can seek to its very start."""
        self._open.close()
        self._container, self._stream = self._open.enter_context(open_video(self._path))
        self._stream.codec_context.thread_type = "AUTO"

    def _stamp(self, item: av.Packet | av.VideoFrame) -> int | None:
        return item.dts if self._is_avi else item.pts

    def _time(self, stamp: int | None) -> float:
        return math.nan if stamp is None else stamp * self._tick - self.origin
