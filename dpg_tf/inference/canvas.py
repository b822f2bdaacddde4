"""Drawing on a picture as it is stored, so that a video's frames need no conversion to RGB."""

from collections.abc import Callable, Hashable
from functools import cache

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter
from PIL import Image, ImageFont

from dpg_tf.faces.picture import Box, planes

Colour = tuple[int, int, int]

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_MATRICES = {1: Colorspace.ITU709, 9: Colorspace.ITU709}  # for labels, near enough to BT.2020


class Canvas:
    """RGB pixels, or those of a yuv420p frame, where every place and size must be even.

    Text and bars are pasted as sprites: small RGB images that are drawn and converted only once.
    """

    def __init__(self, pixels: np.ndarray | av.VideoFrame) -> None:
        self._frame = pixels if isinstance(pixels, av.VideoFrame) else None
        self.planes = planes(pixels) if isinstance(pixels, av.VideoFrame) else [pixels]
        self._reformatter = VideoReformatter()
        self._sprites: dict[Hashable, list[np.ndarray]] = {}

    def paste(self, left: int, top: int, draw: Callable[..., Image.Image], *args: Hashable) -> None:
        """The image `draw(*args)`, as far as the canvas reaches."""
        for plane, sprite, step in zip(self.planes, self._sprite(draw, *args), (1, 2, 2)):  # noqa: B905
            place = plane[top // step :, left // step :][: sprite.shape[0], : sprite.shape[1]]
            place[:] = sprite[: place.shape[0], : place.shape[1]]

    def fill(self, box: Box, colour: Colour) -> None:
        swatch = self._sprite(Image.new, "RGB", (16, 16), colour)
        for plane, sprite, step in zip(self.planes, swatch, (1, 2, 2)):  # noqa: B905
            Box(*(side // step for side in box)).of(plane)[:] = sprite[0, 0]

    def _sprite(self, draw: Callable[..., Image.Image], *args: Hashable) -> list[np.ndarray]:
        if (key := (draw, args)) not in self._sprites:
            self._sprites[key] = self._converted(draw(*args))
        return self._sprites[key]

    def _converted(self, image: Image.Image) -> list[np.ndarray]:
        if self._frame is None:
            return [np.asarray(image)]
        yuv = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(np.asarray(image), "rgb24"),
            format="yuv420p",
            dst_colorspace=_MATRICES.get(self._frame.colorspace, Colorspace.ITU601),
            dst_color_range=self._frame.color_range,
            threads=1,
        )
        return [plane.copy() for plane in planes(yuv)]


@cache
def font(pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(pixels)


def even(length: float) -> int:
    return int(length) // 2 * 2
