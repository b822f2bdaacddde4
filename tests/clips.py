"""Test pictures and videos, made from the rendered sample."""

from fractions import Fraction
from functools import cache
from itertools import islice

import av
import cv2
import numpy as np

from dpg_tf.data import SAMPLE
from dpg_tf.faces.decode import read_frames

VIDEOS = sorted(SAMPLE.glob("Videos_LeftCamera/*"))
FPS = 20
GREY = 110


@cache
def person(index, frames=60):
    """The first 256 x 256 frames of a rendered subject."""
    return [frame.image for frame in islice(read_frames(VIDEOS[index]), frames)]


def scene(*placed, size=(640, 360)):
    """A grey picture with each (image, left, top[, side]) on it, the later ones in front."""
    width, height = size
    canvas = np.full((height, width, 3), GREY, np.uint8)
    for image, left, top, *side in placed:
        if side:
            image = cv2.resize(image, side * 2, interpolation=cv2.INTER_AREA)
        window = canvas[top : top + image.shape[0], left : left + image.shape[1]]
        window[:] = image[: window.shape[0], : window.shape[1]]
    return canvas


def write_video(
    path, images, times=None, fps=FPS, codec="libx264", pix_fmt="yuv420p", prepare=None, **options
):
    """`times` are in seconds; `prepare` may set up the stream; `options` go to the container."""
    with av.open(str(path), "w", options=options) as container:
        quick = {"preset": "ultrafast", "crf": "16"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate=fps, options=quick)
        tick = Fraction(1, fps if times is None else 1000)
        stream.codec_context.pix_fmt, stream.codec_context.time_base = pix_fmt, tick
        for index, image in enumerate(images):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
                if prepare:
                    prepare(stream)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts = index if times is None else round(times[index] * 1000)
            frame.time_base = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def truncate(path, share=0.6):
    whole = path.read_bytes()
    path.write_bytes(whole[: int(len(whole) * share)])
    return path
