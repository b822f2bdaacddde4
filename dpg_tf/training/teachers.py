"""Teachers for unlabelled faces: small networks on descriptions that were learnt from real ones.

DINOv2 and the face mesh are fooled by other things than a convolutional network is, and far less
by a person's resting face.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import keras
import numpy as np
from keras import layers, ops

from dpg_tf.models import dinov2
from dpg_tf.training.batches import Batch
from dpg_tf.training.devices import Devices
from dpg_tf.training.examples import thinned
from dpg_tf.training.features import Features
from dpg_tf.training.frames import CropSource
from dpg_tf.training.loop import Task
from dpg_tf.training.losses import IntensityLoss, Tensor, with_asymmetry
from dpg_tf.training.recipes import Recipe

Describe = Callable[[CropSource, np.ndarray], np.ndarray]

_DINO_SHAPE, _DINO_BLOCKS = (140, 112, 3), 8
_DINO_VIEW = (0.07, 0.93, 0.16, 0.84)  # the top, bottom, left and right of the face in a crop
_TEMPLES, _MIDLINE = ([33, 133, 127, 234], [263, 362, 356, 454]), ([10, 151], [2, 4])
_RIGID = [33, 133, 362, 263, 168, 6, 197]
_AXES, _SHRINKAGE = 200, 3e-4  # the shape's lesser axes are mostly the mesh's own error
_BATCH, _RATE, _SAMPLE = 96, 2e-3, 4000


class Teacher(NamedTuple):
    """What it makes of a face, the shape of that, and its layers, given a sample of it."""

    name: str
    describer: Callable[[Recipe, Devices], Describe]
    shape: tuple[int, ...]
    layers: Callable[[np.ndarray], list[keras.Layer]]


def _dino_tokens(recipe: Recipe, devices: Devices) -> Describe:
    with devices.building([0], devices.backbone_policy):
        network = devices.spread(dinov2.build(_DINO_SHAPE, _DINO_BLOCKS, recipe.pretrained))
    top, bottom, left, right = (recipe.border + round(recipe.size * edge) for edge in _DINO_VIEW)

    def describe(crops: CropSource, rows: np.ndarray) -> np.ndarray:
        faces, size = crops[rows][:, top:bottom, left:right], _DINO_SHAPE[1::-1]
        return network(np.stack([cv2.resize(f, size, None, 0, 0, cv2.INTER_CUBIC) for f in faces]))

    return describe


def _dino_layers(sample: np.ndarray) -> list[keras.Layer]:
    mean = sample.mean(axis=0)
    variance = np.broadcast_to(np.square(sample - mean).mean(axis=(0, 1, 2)) + 1e-6, mean.shape)
    return [
        layers.Normalization(axis=(1, 2, 3), mean=mean, variance=variance),
        layers.Dense(128, "gelu"),
        layers.Dense(32),
        layers.Flatten(),
        layers.Dropout(0.1),
        layers.Dense(256, "gelu"),
    ]


def frontal_shapes(meshes: np.ndarray) -> np.ndarray:
    """(N, 468, 3) meshes, turned to the front and scaled, and then the three axes of the turn."""

    def axis(ends: tuple[list[int], list[int]]) -> np.ndarray:
        return meshes[:, ends[1]].mean(axis=1) - meshes[:, ends[0]].mean(axis=1)

    across = axis(_TEMPLES)
    depth = np.cross(across, axis(_MIDLINE))
    axes = np.stack([across, np.cross(depth, across), depth], axis=-1)
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    shapes = (meshes - meshes[:, _RIGID].mean(axis=1, keepdims=True)) @ axes
    return np.hstack([shapes / np.linalg.norm(across, axis=1)[:, None, None], axes / 10])


def _mesh_layers(sample: np.ndarray) -> list[keras.Layer]:
    flat = sample.reshape(len(sample), -1)
    variances, axes = np.linalg.eigh(np.cov(flat.T))
    whitening = axes[:, -_AXES:] / np.sqrt(variances[-_AXES:] + _SHRINKAGE)
    whiten = layers.Dense(_AXES, trainable=False)
    whiten.build(flat.shape)
    whiten.set_weights([whitening, -flat.mean(axis=0) @ whitening])
    hidden = [layers.Dense(384, "gelu"), layers.Dropout(0.1), layers.Dense(192, "gelu")]
    return [layers.Flatten(), whiten, layers.GaussianNoise(0.3), *hidden]


TEACHERS = (
    Teacher("DINOv2", _dino_tokens, (10, 8, dinov2.WIDTH), _dino_layers),
    Teacher(
        "Mesh",
        lambda *_: lambda crops, rows: frontal_shapes(crops.meshes(rows)),
        (471, 3),
        _mesh_layers,
    ),
)


def teacher_task(
    teacher: Teacher, described: Features, labels: np.ndarray, recipe: Recipe, devices: Devices
) -> Task:
    """`labels` are (rows, 2 M): the levels and then the asymmetry of the `described` faces."""
    sample = described.read(thinned(np.arange(len(labels)), _SAMPLE)).astype(np.float32)
    with devices.building([0]):
        body = [keras.Input(teacher.shape), *teacher.layers(sample)]
        model = keras.Sequential([*body, layers.Dense(labels.shape[1], kernel_initializer="zeros")])

    def batches(rng: np.random.Generator) -> Iterator[Batch]:
        while True:
            rows = rng.integers(len(labels), size=_BATCH)
            yield Batch(described.read(rows), labels[rows], np.zeros(_BATCH, bool))

    def forward(inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return model(ops.cast(inputs, "float32"), training=True), state

    steps = replace(recipe, encoder_batch=_BATCH).encoder_steps(len(labels), recipe.teacher_epochs)
    loss = with_asymmetry(IntensityLoss(concordance=recipe.concordance))
    return Task(teacher.name, model, forward, batches, loss, None, steps, _RATE)
