"""Decodes a video stream, and gives each frame its number and time, also after damage."""

import heapq
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

import av
from av.container import InputContainer

from dpg_tf.faces.containers import ContainerCheck

_DURATION_SLACK = 0.2  # seconds by which whole files may fall short of their stated duration
_FALLBACK_RATE = Fraction(25)
_INDEXED = ("mov", "avi")  # their index gives a packet for every frame, however damaged


class NumberedFrames:
    """Iterates over (number, seconds, frame). What goes wrong on the way is added to `faults`.

    A healthy video's frames are numbered as they come. After damage, lost frames count too: by
    their packets, or by the frame rate where the packets themselves are lost.
    """

    def __init__(self, container: InputContainer, stream: av.VideoStream, file: BinaryIO) -> None:
        self.faults: list[str] = []
        self._container, self._stream = container, stream
        self._family = container.format.name.split(",")[0]
        self._check = ContainerCheck(file, self._family)
        self._packets_lost = False
        self._undecoded: list[int] = []  # a heap of the stamps of packets that gave no frame yet
        self._latest = -math.inf  # the stamp of the last frame

    def __iter__(self) -> Iterator[tuple[int, float, av.VideoFrame]]:
        """Where stamps are missing or start over, time runs on."""
        base = self._stream.time_base or Fraction(0)
        rate = self._stream.guessed_rate or _FALLBACK_RATE
        second = base.denominator * rate.numerator  # in which both are whole: fractions are slow
        tick, step = int(base * second), int(second / rate)
        number, now, shift = 0, -step, None
        counted_as_lost: set[int] = set()
        for frame in self._frames():
            stamp, before = self._stamp(frame), now
            if stamp in counted_as_lost:  # after damage, a decoder may give a frame too late
                continue
            skipped = self._skipped_before(stamp)
            counted_as_lost.update(skipped)
            if stamp is None:
                now += step
            elif shift is None or stamp * tick + shift < now - step:
                first = skipped[0] if skipped and shift is None else stamp
                shift = now + step - first * tick
                now = stamp * tick + shift
                counted_as_lost.clear()
            else:
                now = max(now, stamp * tick + shift)
            by_rate = self._packets_lost and self._family not in _INDEXED
            number += max(round((now - before) / step), 1) if by_rate else 1 + len(skipped)
            yield number, now / second, frame

    def _stamp(self, item: av.Packet | av.VideoFrame) -> int | None:
        return item.dts if self._family == "avi" else item.pts  # AVI has no presentation times

    def _skipped_before(self, stamp: int | None) -> list[int]:
        """Healthy files have packets that give no frame too, such as a frame's second field."""
        if stamp is None:
            return []
        passed, self._latest = [], stamp
        while self._undecoded and self._undecoded[0] <= stamp:
            passed.append(heapq.heappop(self._undecoded))
        return [other for other in passed if other != stamp] if self.faults else []

    def _frames(self) -> Iterator[av.VideoFrame]:
        end = 0.0
        try:
            for packet in self._container.demux():  # of all streams: sound may outlast the video
                if packet.pts is not None:
                    end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
                if packet.stream is self._stream and packet.size:
                    if packet.is_corrupt or not self._check.is_sound(packet.pos or 0):
                        self._note(f"the video is damaged or cut short near {end:.1f} s", lost=True)
                    stamp = self._stamp(packet)
                    if stamp is not None and stamp > self._latest and not packet.is_discard:
                        heapq.heappush(self._undecoded, stamp)
                    yield from self._decode(packet)
        except av.FFmpegError as error:
            self._note(f"the video is unreadable after {end:.1f} s ({error.strerror})", lost=True)
        stated, rate = self._stated_seconds(), self._stream.average_rate or _FALLBACK_RATE
        if stated - end > max(_DURATION_SLACK, 2 / float(rate)):
            self._note(f"the video is cut short at {end:.1f} s of {stated:.1f} s", lost=True)
        elif not self._check.is_sound():
            self._note("the video is cut short or damaged at its end", lost=True)
        yield from self._decode(None)

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        # In streams of other formats, what fails to decode may be the remains of many packets.
        lost = self._family not in (*_INDEXED, "matroska", "flv")
        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError as error:
            self._note(f"part of the video cannot be decoded ({error.strerror})", lost)
            return []
        if any(frame.is_corrupt for frame in frames):
            self._note("part of the video is damaged", lost)
        return frames

    def _note(self, fault: str, lost: bool) -> None:
        self.faults.append(fault)
        self._packets_lost |= lost

    def _stated_seconds(self) -> float:
        """The length that the header promises, or 0 for formats where FFmpeg only estimates one."""
        container, stream = self._container, self._stream
        if self._family == "avi":  # FFmpeg scales an AVI's duration down to what is left of it
            return float(stream.frames * (stream.time_base or 0))
        if self._family not in ("mov", "matroska", "flv"):
            return 0
        return ((container.duration or 0) + min(container.start_time or 0, 0)) / av.time_base
