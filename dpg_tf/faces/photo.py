"""Photos, animations and TIFF stacks, through Pillow."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps, ImageSequence

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import ASSUMED_FPS, Frame, IncompleteVideoError, check_size

MAX_PHOTO_PIXELS = 150_000_000

# In other formats, further pictures are previews or depth maps.
_SEQUENCES = ("PNG", "WEBP", "AVIF", "GIF", "TIFF")
_SUBFILE_TYPE, _PREVIEW_OR_MASK = 254, 0b101  # of TIFF
_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_PILLOW_ERRORS = (OSError, SyntaxError, EOFError, ValueError, TypeError, RuntimeError, KeyError)


def photo_frames(path: Path) -> Iterator[Frame]:
    number, timestamp, levels = 0, 0.0, None
    try:
        for number, (pixels, seconds) in enumerate(_pages(path), start=1):
            if pixels.dtype != np.uint8:
                levels = levels or _levels(page for page, _ in _pages(path))
                pixels = _to_8_bits(pixels, *levels)
            yield Frame(number, timestamp, pixels)
            timestamp += seconds
    except InputError as error:
        if not number:
            raise
        raise IncompleteVideoError(f"{error} {number} frames could be read.") from error


def _pages(path: Path) -> Iterator[tuple[np.ndarray, float]]:
    """Each picture at its own depth, and the seconds until the next."""
    with _reading(path):
        try:
            with warnings.catch_warnings(action="ignore"):  # Pillow warns below our limit
                _register_heif()
                photo = Image.open(path)
        except Image.UnidentifiedImageError:  # as for colours in floats
            for index in count():
                if (pixels := _opencv_page(path, index)) is None:
                    break
                yield pixels, 1 / ASSUMED_FPS
            if index:
                return
            raise InputError(f"{path}: is no photo in a supported format, such as JPEG.") from None
        with photo:
            for page in ImageSequence.Iterator(photo) if photo.format in _SEQUENCES else [photo]:
                tags = getattr(page, "tag_v2", {})
                if not (page.tell() and tags.get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK):
                    check_size(path, *page.size, MAX_PHOTO_PIXELS)
                    yield _pixels(path, page), page.info.get("duration", 1000 / ASSUMED_FPS) / 1000


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        limit = MAX_PHOTO_PIXELS // 10**6
        raise InputError(f"{path}: is over the limit of {limit} megapixels.") from error
    except InputError:
        raise
    except (*_PILLOW_ERRORS, cv2.error) as error:
        raise InputError(f"{path}: is not a readable photo ({str(error).strip()}).") from error


_register_heif = cache(pi_heif.register_heif_opener)


def _pixels(path: Path, photo: Image.Image) -> np.ndarray:
    # Pillow keeps only the high 8 bits of a colour, and shows the depth only to its decoder.
    decoder = str([tile.args for tile in getattr(photo, "tile", [])[:1]])
    if photo.mode.startswith("RGB") and re.search(r";16|, 65535\)", decoder):
        if (pixels := _opencv_page(path, photo.tell())) is None:
            raise OSError("its pixels cannot be decoded")
        return pixels
    photo.load()  # a TIFF turns itself here
    if photo.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # each step copies all pixels
        photo = ImageOps.exif_transpose(photo)
    if photo.mode.startswith(("I", "F")):  # deep grey, which Pillow's conversion would clip
        return np.asarray(photo)
    if photo.mode != "RGB":
        photo = photo.copy()  # an animation's next frame needs the transparency
        photo.info.pop("transparency", None)
        photo = photo.convert("RGB")
    return np.asarray(photo)


def _opencv_page(path: Path, index: int) -> np.ndarray | None:
    data, flags = np.memmap(path, mode="r"), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    found, pages = cv2.imdecodemulti(data, flags, None, (index, index + 1))
    if not found:
        return None
    page = np.atleast_3d(pages[0])
    check_size(path, page.shape[1], page.shape[0], MAX_PHOTO_PIXELS)
    return page[..., [2, 1, 0] if page.shape[2] > 2 else [0, 0, 0]].copy()


def _levels(pages: Iterable[np.ndarray]) -> tuple[float, float]:
    """Black and white for all pages, which would flicker if each had its own.

    Files seldom say how many of their bits the camera used, so white is the least usual one that
    holds all values but a few hot pixels. Values on no usual scale are stretched.
    """
    low, high, headroom = 0.0, 0.0, 1.0
    with suppress(InputError):  # the pages before any damage decide
        for page in pages:
            darkest, brightest = np.quantile(np.nan_to_num(page[::2, ::2]), [1e-4, 1 - 1e-4])
            low, high = min(low, float(darkest)), max(high, float(brightest))
            headroom = 1.1 if page.dtype.kind == "f" else 1  # filtering overshoots
    white = next((white for white in _WHITES if high <= headroom * white), high)
    usual = low >= -0.1 * white and high > white / 5
    return (0, white) if usual or low == high else (low, high)


def _to_8_bits(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = (np.nan_to_num(pixels.astype(np.float32)).clip(black, white) - black) / (white - black)
    image = np.rint(255 * scaled).astype(np.uint8)
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
