"""Rendered faces in the sizes that cameras record, for when no footage is named."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer
from PIL import Image

from dpg_tf.data import SAMPLE
from dpg_tf.faces.decode import read_frames

_FPS = 30
_LOOP = 60  # frames
_PHOTOS, _PHOTO_SIDE = 100, 1350
_CLIPS, _CLIP_FRAMES = 20, 60


def render(work: Path) -> list[Path]:
    """Videos, a folder of photos and a folder of short clips."""
    people = [_moving(video) for video in sorted(SAMPLE.glob("Videos_LeftCamera/*"))[:9]]

    def single(width: int, height: int) -> Iterable[np.ndarray]:
        return (_fitted(portrait, width, height) for portrait in people[0])

    gallery = (
        np.vstack([np.hstack([_fitted(p, 640, 360) for p in now[i : i + 3]]) for i in (0, 3, 6)])
        for now in zip(*people, strict=True)
    )
    videos = [
        _write_video(work / "1080p.mp4", single(1920, 1080), 900),
        _write_video(work / "360p.mp4", single(640, 360), 1800),
        _write_video(work / "4K.mp4", single(3840, 2160), 300),
        _write_video(work / "gallery of nine, 1080p.mp4", gallery, 240),
    ]
    (photos := work / f"photos, {_PHOTO_SIDE} px").mkdir()
    for index, person in enumerate(islice(cycle(people), _PHOTOS)):
        image = _fitted(person[index % _LOOP], _PHOTO_SIDE, _PHOTO_SIDE)
        Image.fromarray(image).save(photos / f"{index}.jpg", quality=90)
    (clips := work / "short clips, 720p").mkdir()
    clip = _write_video(clips / "0.mp4", single(1280, 720), _CLIP_FRAMES).read_bytes()
    for index in range(1, _CLIPS):
        (clips / f"{index}.mp4").write_bytes(clip)
    return [*videos, photos, clips]


def _moving(video: Path) -> list[np.ndarray]:
    """Forwards and then backwards, so that the loop has no cut."""
    images = [frame.image for frame in islice(read_frames(video), _LOOP // 2 + 1)]
    return images + images[-2:0:-1]


def _fitted(portrait: np.ndarray, width: int, height: int) -> np.ndarray:
    side = (width - height) // 2
    square = cv2.resize(portrait, (height, height))
    return cv2.copyMakeBorder(square, 0, 0, side, side, cv2.BORDER_REPLICATE)


def _write_video(path: Path, loop: Iterable[np.ndarray], frames: int) -> Path:
    """One loop is encoded and its packets are repeated, which is quicker than encoding all."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", _FPS, options={"preset": "veryfast"})
        packets = []
        for image in loop:
            if not stream.codec_context.is_open:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            packets += stream.encode(av.VideoFrame.from_ndarray(image, "rgb24"))
        packets += stream.encode()
        for start in range(0, frames, _LOOP):
            for packet in packets:
                _mux_later(container, packet, start)
    return path


def _mux_later(container: OutputContainer, packet: av.Packet, frames: int) -> None:
    copy = av.Packet(bytes(packet))
    copy.stream, copy.time_base = packet.stream, Fraction(1, _FPS)
    copy.pts, copy.dts = (packet.pts or 0) + frames, (packet.dts or 0) + frames
    copy.duration, copy.is_keyframe = 1, packet.is_keyframe
    container.mux(copy)
