"""Cached features, which stay on disk: DISFA's take 13 GB under the `paper` recipe."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpg_tf.files import atomic_file

Chunks = Iterator[np.ndarray]


class Features:
    """(frames, views, M, F) features, in one file or in a file for each AU.

    View 0 is the face as it is, and view 1, if there is one, its mirror image.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        mapped = [np.load(path, mmap_mode="r") for path in paths]
        self._files = [(file.filename, file.dtype, file.offset, file.shape) for file in mapped]
        self.views = mapped[0].shape[1]

    def read(self, rows: np.ndarray, views: np.ndarray | int = 0) -> np.ndarray:
        """(*rows.shape, M, F). The files are mapped afresh, so that no pages stay resident."""
        parts = [
            np.memmap(path, dtype, "r", offset, shape)[rows, views]
            for path, dtype, offset, shape in self._files
        ]
        return np.concatenate(parts, axis=-2) if len(parts) > 1 else np.asarray(parts[0])


class Distillation(NamedTuple):
    """What the head learns from after a round on unlabelled faces, as (rows, M) levels.

    Attributes:
        features, levels: Of the unlabelled faces. The levels are the readout's.
        opinions: Each teacher's levels for those faces.
        targets: For the labelled rows: their labels, but the readout's levels for single photos.
    """

    features: Features
    levels: np.ndarray
    opinions: np.ndarray
    targets: np.ndarray


def write_features(path: Path, chunks: Chunks, shape: tuple[int, ...], dtype: str = "<f4") -> None:
    """Stream consecutive chunks of an array of `shape` into an .npy file."""
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    with atomic_file(path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for chunk in chunks:
            file.write(chunk.astype(dtype).tobytes())
