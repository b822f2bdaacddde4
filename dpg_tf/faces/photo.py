"""Photos, through Pillow."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import Frame, check_size

MAX_PHOTO_PIXELS = 150_000_000


def photo_frames(path: Path) -> Iterator[Frame]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns below our limit
            photo = Image.open(path)
        with photo:
            check_size(path, *photo.size, MAX_PHOTO_PIXELS)
            # Further pictures in other formats are previews or depth maps, not an animation.
            animated = photo.format in ("PNG", "WEBP", "AVIF", "GIF")
            timestamp = 0.0
            for number, page in enumerate(ImageSequence.Iterator(photo) if animated else [photo]):
                yield Frame(number + 1, timestamp, _photo_pixels(page))
                timestamp += page.info.get("duration", 0) / 1000
    except Image.DecompressionBombError as error:
        limit = MAX_PHOTO_PIXELS // 10**6
        raise InputError(f"{path}: is over the limit of {limit} megapixels.") from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: is no photo in a supported format, such as JPEG.") from error
    except InputError:
        raise
    except (OSError, SyntaxError, EOFError, ValueError, TypeError) as error:
        raise InputError(f"{path}: is not a readable photo ({error}).") from error


def _photo_pixels(photo: Image.Image) -> np.ndarray:
    photo = ImageOps.exif_transpose(photo)
    if photo.mode.startswith("I"):  # 16-bit grey, which Pillow's conversion would clip to white
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    photo.info.pop("transparency", None)
    return np.asarray(photo.convert("RGB"))
