"""Finds the cuts and holes in video files that FFmpeg passes over without an error.

Each walk yields ever later offsets up to which the file is sound, and lastly infinity if all is.
"""

import math
from collections.abc import Iterator
from typing import BinaryIO

# Matroska's element ids (RFC 9559).
_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_OTHER_ELEMENTS = {
    *(0x1A45DFA3, 0xEC, 0xBF),  # the header, padding and checksums
    *(0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367),
    *(0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF),  # within a cluster
}
_FLV_TAGS = (8, 9, 18)  # sound, video and metadata
_TS_SYNC = b"G"
_TS_PACKETS = ((188, 0), (192, 4), (204, 0))  # the length, and the bytes before the sync byte
_TS_BLOCK = 4096


class ContainerCheck:
    """Walks a file's structure in step with the demuxer."""

    def __init__(self, file: BinaryIO, family: str) -> None:
        walks = {"matroska": _matroska, "flv": _flv, "mpegts": _transport_stream, "gif": _gif}
        size = file.seek(0, 2)
        self._offsets = walks[family](file, size) if family in walks else iter([math.inf])
        self._sound: float = 0

    def is_sound(self, up_to: float = math.inf) -> bool:
        if self._sound < up_to:
            self._sound = next((offset for offset in self._offsets if offset >= up_to), -1)
        return self._sound >= up_to


def _matroska(file: BinaryIO, size: int) -> Iterator[float]:
    """A live recording states no duration, and no size for its segment and clusters."""
    offset, promised, end = 0, 0, size
    while offset < end:
        file.seek(offset)
        head = file.read(12)
        id_bytes = 9 - head[0].bit_length()
        if len(head) <= id_bytes or not head[id_bytes]:
            return
        size_bytes = 9 - head[id_bytes].bit_length()
        unknown = 2 ** (7 * size_bytes) - 1
        element = int.from_bytes(head[:id_bytes])
        length = int.from_bytes(head[id_bytes : id_bytes + size_bytes]) & unknown
        offset += id_bytes + size_bytes
        if element in _OTHER_ELEMENTS:
            offset += length
        elif element not in (_SEGMENT, _CLUSTER):
            return
        elif length != unknown:
            promised = max(promised, offset + length)
            if element == _SEGMENT:  # whatever follows it is no part of the video
                end = min(promised, size)
        yield offset
    if max(offset, promised) <= size:
        yield math.inf


def _flv(file: BinaryIO, size: int) -> Iterator[float]:
    offset = 13
    while offset < size:
        file.seek(offset)
        head = file.read(4)
        if head[0] & 0x1F not in _FLV_TAGS:
            return
        offset += 15 + int.from_bytes(head[1:])
        yield offset - 1
    if offset - 4 <= size:  # some writers omit the last tag's trailing size
        yield math.inf


def _transport_stream(file: BinaryIO, size: int) -> Iterator[float]:
    """All packets have one length and a sync byte. A capture may start within one."""
    file.seek(0)
    head = file.read(4096)
    for length, before_sync in _TS_PACKETS:
        for start in range(length):
            if head[start::length].strip(_TS_SYNC):
                continue
            for offset in range(start, size, _TS_BLOCK * length):
                file.seek(offset)
                marks = file.read(_TS_BLOCK * length)[::length]
                unsound = len(marks.lstrip(_TS_SYNC))
                yield offset + (len(marks) - unsound) * length
                if unsound:
                    return
            if (size - start + before_sync) % length == 0:
                yield math.inf
            return


def _gif(file: BinaryIO, size: int) -> Iterator[float]:
    yield size
    file.seek(max(size - 1024, 0))
    if file.read().rstrip(b"\0\r\n ").endswith(b";"):
        yield math.inf
