"""Batches of single faces for the encoder: spliced, covered, mirrored and augmented at random."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.random import Generator

from dpg_tf.aus import SIDED_AUS
from dpg_tf.faces.align import face_region
from dpg_tf.faces.mesh import head_pose, ibug68
from dpg_tf.simulate.occluders import occlude, without_hidden
from dpg_tf.training.augment import augment
from dpg_tf.training.batches import Batch
from dpg_tf.training.recipes import Recipe

_FRONTAL = 0.25  # radians of yaw up to which the middle of a crop is the middle of the face
_PARTNERS_TRIED = 6


class CropSource(Protocol):
    """Crops with their border, read by row: those of users' footage, or of rendered people."""

    found: np.ndarray
    key: str

    def __getitem__(self, rows: np.ndarray) -> np.ndarray: ...

    def meshes(self, rows: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class LabelledFaces:
    """Some `rows` of `crops`, and their (rows, M) labels with NaN for unknown.

    Attributes:
        asymmetry: The levels of the person's left side minus those of their right.
        weights: How often to draw each row, in proportion; None draws them equally.
    """

    crops: CropSource
    rows: np.ndarray
    levels: np.ndarray
    asymmetry: np.ndarray
    weights: np.ndarray | None = None

    def take(self, some: np.ndarray) -> "LabelledFaces":
        labels = self.levels[some], self.asymmetry[some]
        return LabelledFaces(self.crops, self.rows[some], *labels)

    def draw(self, rng: Generator) -> int:
        return int(self._cumulative.searchsorted(rng.random() * self._cumulative[-1]))

    @cached_property
    def _cumulative(self) -> np.ndarray:
        return np.cumsum(np.ones(len(self.rows)) if self.weights is None else self.weights)


def mesh_in_crop(mesh: np.ndarray, size: int, border: int) -> np.ndarray:
    """A mesh, moved from its picture's pixels to those of its crop."""
    region, whole = face_region(mesh), size + 2 * border
    scale = size / region.side
    points = region._replace(side=whole / scale).to_picture(mesh[:, :2], whole)
    return np.column_stack([points, mesh[:, 2] * scale])


def frame_batches(
    sources: Sequence[LabelledFaces], aus: Sequence[str], recipe: Recipe, rng: Generator
) -> Iterator[Batch]:
    """The sources take turns. With `recipe.splice`, the labels are followed by the asymmetry."""
    turns = [sources[item % len(sources)] for item in range(recipe.encoder_batch)]
    while True:
        crops, labels = map(
            np.stack, zip(*(_example(f, aus, recipe, rng) for f in turns), strict=True)
        )
        labels = labels.reshape(len(turns), -1) if recipe.splice else labels[:, 0]
        yield Batch(crops, labels.astype(np.float32), np.zeros(len(turns), bool))


def _example(
    faces: LabelledFaces, aus: Sequence[str], recipe: Recipe, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A crop, and its levels and asymmetry (2, M)."""
    spliced = rng.random() < recipe.splice
    index = _frontal(faces, rng) if spliced else faces.draw(rng)
    crop = faces.crops[faces.rows[[index]]][0]
    labels = np.stack([faces.levels[index], faces.asymmetry[index]])
    if spliced:
        crop, labels = _splice(crop, labels, faces, aus, rng)
    elif rng.random() < recipe.occlusion:
        mesh = mesh_in_crop(faces.crops.meshes(faces.rows[[index]])[0], recipe.size, recipe.border)
        crop, visibility = occlude(crop, ibug68(mesh), rng)
        labels = without_hidden(labels, aus, visibility)
    if recipe.mirror and rng.random() < 0.5:
        crop, labels = np.ascontiguousarray(crop[:, ::-1]), labels * [[1], [-1]]
    return augment(crop, recipe, rng), labels


def _frontal(faces: LabelledFaces, rng: Generator) -> int:
    for _ in range(_PARTNERS_TRIED):
        index = faces.draw(rng)
        if abs(head_pose(faces.crops.meshes(faces.rows[[index]])[0])[1]) < _FRONTAL:
            break
    return index


def _splice(
    crop: np.ndarray, labels: np.ndarray, faces: LabelledFaces, aus: Sequence[str], rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The right side of one face joined to the left of another, which teaches sides uncoded."""
    index, side = _frontal(faces, rng), len(crop)
    other = faces.crops[faces.rows[[index]]][0].astype(np.float32)
    middle = np.s_[side // 3 : -side // 3, side // 3 : -side // 3]
    other *= (crop[middle].mean(axis=(0, 1)) + 1) / (other[middle].mean(axis=(0, 1)) + 1)
    share = ((np.arange(side) - (side - 1) / 2) / rng.uniform(1, side / 8) + 0.5).clip(0, 1)
    joined = (crop + (other - crop) * share[:, None]).clip(0, 255).astype(np.uint8)
    right = labels[0] - np.nan_to_num(labels[1]) / 2
    left = faces.levels[index] + np.nan_to_num(faces.asymmetry[index]) / 2
    left, right = left.clip(0), right.clip(0)
    return joined, np.stack([(left + right) / 2, (left - right) * np.isin(aus, SIDED_AUS)])
