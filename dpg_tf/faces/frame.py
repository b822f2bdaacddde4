"""What every reader of pictures yields, raises and checks."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.picture import Picture

ASSUMED_FPS = 30
"""The rate of pictures that state none, such as a TIFF stack or a folder of frames."""


class Frame(NamedTuple):
    number: int
    """From 1. Frames that damage has made unreadable count too."""
    timestamp: float
    """Seconds from the first frame."""
    picture: Picture

    @property
    def image(self) -> np.ndarray:
        """The whole picture as an RGB array, for which a video's frame has to be converted."""
        return np.asarray(self.picture)


class IncompleteVideoError(InputError):
    """Raised after the last frame that could be read from a truncated or damaged video."""


def check_size(path: Path, width: int, height: int, limit: int) -> None:
    if width * height > limit:
        raise InputError(
            f"{path}: {width}x{height} is over the limit of {limit // 10**6} megapixels;"
            " scale it down first."
        )
