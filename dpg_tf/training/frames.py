"""Batches of single faces for the encoder: mixed, covered, mirrored and augmented at random."""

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
from dpg_tf.training.mixing import join_halves, with_other_eyes
from dpg_tf.training.recipes import Recipe

_FRONTAL = 0.25  # radians of yaw up to which the middle of a crop is the middle of the face
_PARTNERS_TRIED = 6
_SHUT, _SHUT_SHARE = 4, 0.65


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

    def take(self, some: np.ndarray) -> LabelledFaces:
        labels = self.levels[some], self.asymmetry[some]
        return LabelledFaces(self.crops, self.rows[some], *labels)

    def example(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        labels = np.stack([self.levels[index], self.asymmetry[index]])
        return self.crops[self.rows[[index]]][0], labels

    def mesh(self, index: int) -> np.ndarray:
        return self.crops.meshes(self.rows[[index]])[0]

    def landmarks(self, index: int, recipe: Recipe) -> np.ndarray:
        """In the crop's pixels."""
        return ibug68(mesh_in_crop(self.mesh(index), recipe.size, recipe.border))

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
    if rng.random() < recipe.splice:
        crop, labels = _spliced(faces, aus, rng)
    elif recipe.eye_swap and "AU45" in aus and rng.random() < recipe.eye_swap:
        crop, labels = _eyes_swapped(faces, aus, recipe, rng)
    else:
        crop, labels = faces.example(index := faces.draw(rng))
        if rng.random() < recipe.occlusion:
            crop, visibility = occlude(crop, faces.landmarks(index, recipe), rng)
            labels = without_hidden(labels, aus, visibility)
    if recipe.mirror and rng.random() < 0.5:
        crop, labels = np.ascontiguousarray(crop[:, ::-1]), labels * [[1], [-1]]
    return augment(crop, recipe, rng), labels


def _frontal(faces: LabelledFaces, rng: Generator, among: np.ndarray | None = None) -> int:
    for _ in range(_PARTNERS_TRIED):
        index = faces.draw(rng) if among is None else rng.choice(among)
        if abs(head_pose(faces.mesh(index))[1]) < _FRONTAL:
            break
    return index


def _spliced(
    faces: LabelledFaces, aus: Sequence[str], rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Halves of two faces, which teach sides with no coding of them."""
    (crop, labels), (other, others) = (faces.example(_frontal(faces, rng)) for _ in range(2))
    right = (labels[0] - np.nan_to_num(labels[1]) / 2).clip(0)
    left = (others[0] + np.nan_to_num(others[1]) / 2).clip(0)
    labels = np.stack([(left + right) / 2, (left - right) * np.isin(aus, SIDED_AUS)])
    return join_halves(crop, other, rng), labels


def _eyes_swapped(
    faces: LabelledFaces, aus: Sequence[str], recipe: Recipe, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A face with another's eyes, mostly shut ones, so that a blink leaves other AUs alone."""
    shut = np.flatnonzero(faces.levels[:, list(aus).index("AU45")] >= _SHUT)
    first = _frontal(faces, rng)
    second = _frontal(faces, rng, shut if len(shut) and rng.random() < _SHUT_SHARE else None)
    (crop, labels), (other, others) = faces.example(first), faces.example(second)
    points = faces.landmarks(first, recipe), faces.landmarks(second, recipe)
    labels = np.where(np.isin(aus, ("AU05", "AU45")) & ~np.isnan(labels[0]), others, labels)
    labels[:, np.isin(aus, "AU07")] = np.nan
    return with_other_eyes(crop, points[0], other, points[1]), labels
