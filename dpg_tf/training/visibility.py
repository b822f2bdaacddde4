"""The face pipeline's visibility network: a small MobileNet that tells which parts are covered."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import keras
import numpy as np
import pandas as pd
from keras import ops
from numpy.random import Generator
from numpy.typing import ArrayLike

from dpg_tf.aus import FACE_PARTS
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.visibility import INPUT_SHARE, INPUT_SIZE
from dpg_tf.models.encoders import Architecture, MobileNet
from dpg_tf.simulate.occluders import occlude
from dpg_tf.training.augment import augment
from dpg_tf.training.batches import Batch
from dpg_tf.training.frames import CropSource, mesh_in_crop
from dpg_tf.training.loop import Task
from dpg_tf.training.losses import Tensor, Total
from dpg_tf.training.recipes import DEFAULT

_ARCHITECTURE = Architecture("mobilenet", INPUT_SIZE, blocks=11)
_BATCH, _RATE = 48, 1.5e-3
_DIMMED_SHARE = 0.15  # so that dark skin and dim rooms are not taken for a cover


class Pool(NamedTuple):
    """Faces to draw from, their (rows, 3) visibility with NaN for unknown, and how often."""

    crops: CropSource
    rows: np.ndarray
    visibility: np.ndarray
    share: float
    occlusion: float
    """The share of them that get something drawn before the face."""


def network_input(crop: np.ndarray, size: int) -> np.ndarray:
    """What the pipeline samples from a frame, cut from a crop of `size` and any border."""
    margin = round((len(crop) - INPUT_SHARE * size) / 2)
    middle = crop[margin:-margin, margin:-margin]
    return cv2.resize(middle, (INPUT_SIZE, INPUT_SIZE), interpolation=cv2.INTER_AREA)


def build_visibility(pretrained: bool) -> keras.Model:
    """Pictures valued 0-1 -> the log-odds that each of FACE_PARTS is uncovered."""
    pictures = keras.Input(_ARCHITECTURE.input_shape)
    features = MobileNet(_ARCHITECTURE).backbone(pretrained)(255 * pictures)
    return keras.Model(pictures, keras.layers.Dense(len(FACE_PARTS))(features))


def visibility_pools(photos: CropSource, labels: pd.DataFrame, rendered: CropSource) -> list[Pool]:
    """`labels` has a row for each photo, in which a part that is not marked counts as visible."""
    marks = labels[list(FACE_PARTS)]
    visibility = marks.isin(["visible", np.nan]).mask(marks == "unsure").to_numpy(np.float32)

    def pool(chosen: ArrayLike, share: float, occlusion: float) -> Pool:
        rows = np.flatnonzero(photos.found & np.asarray(chosen))
        return Pool(photos, rows, visibility[rows], share, occlusion)

    renders = np.flatnonzero(rendered.found)
    return [
        pool(True, 0.58, 0.55),
        pool(marks["eyes"] == "hidden", 0.06, 0.15),
        pool(marks["mouth"] == "hidden", 0.06, 0.1),
        pool((marks["brows"] == "hidden") & (marks["eyes"] != "hidden"), 0.01, 0.1),
        pool((marks == "visible").any(axis=1), 0.07, 0.1),  # those that look most like covered ones
        Pool(rendered, renders, np.ones((len(renders), len(FACE_PARTS))), 0.22, 0.4),
    ]


def visibility_task(model: keras.Model, pools: Sequence[Pool], steps: int) -> Task:
    shares = np.array([pool.share * bool(len(pool.rows)) for pool in pools])

    def batches(rng: Generator) -> Iterator[Batch]:
        while True:
            drawn = rng.choice(len(pools), _BATCH, p=shares / shares.sum())
            pictures, labels = zip(*(_example(pools[pool], rng) for pool in drawn), strict=True)
            yield Batch(np.stack(pictures), np.array(labels, np.float32), np.zeros(_BATCH, bool))

    def forward(pictures: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return model(ops.cast(pictures, "float32") / 255, training=True), state

    return Task("Visibility", model, forward, batches, _cross_entropy, None, steps, _RATE)


def _example(pool: Pool, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    index = rng.integers(len(pool.rows))
    crop, visibility = pool.crops[pool.rows[[index]]][0], pool.visibility[index]
    if rng.random() < pool.occlusion:
        mesh = mesh_in_crop(pool.crops.meshes(pool.rows[[index]])[0], DEFAULT.size, DEFAULT.border)
        crop, left = occlude(crop, ibug68(mesh), rng)
        visibility = np.where(left < 0.5, np.fmin(left, visibility), np.minimum(left, visibility))
    recipe = replace(DEFAULT, shift=0.6, distortion=float(rng.integers(2)), identity=1.0)
    picture = network_input(augment(crop, recipe, rng), recipe.size)
    if rng.random() < _DIMMED_SHARE:
        picture = cv2.convertScaleAbs(picture, alpha=rng.uniform(0.25, 0.7))
    return picture[:, :: rng.choice([-1, 1])], visibility


def _cross_entropy(labels: Tensor, odds: Tensor, total: Total) -> Tensor:
    known = ops.cast(ops.logical_not(ops.isnan(labels)), "float32")
    losses = ops.binary_crossentropy(ops.nan_to_num(labels), odds, from_logits=True)
    return total(ops.sum(losses * known)) / total(ops.sum(known))
