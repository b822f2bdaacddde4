"""The first stage on pixels: train the backbones on single frames, and cache their features."""

import gc
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from keras import ops

from dpg_tf.data.crops import Crops, load_crops
from dpg_tf.layers.dense import Readout
from dpg_tf.models.network import backbones, batch_norms, build_encoder
from dpg_tf.prefetch import prefetch
from dpg_tf.training.batches import frame_batches
from dpg_tf.training.examples import thinned
from dpg_tf.training.features import Chunks, Features
from dpg_tf.training.job import Job
from dpg_tf.training.loop import Task, best_weights, fit, round_length
from dpg_tf.training.losses import IntensityLoss, level_weights
from dpg_tf.training.transfer import Donor
from dpg_tf.training.workspace import Workspace

_CHUNK = 32  # crops per device, when only predicting
_VALIDATION_FRAMES = 2000
_PROBE_FRAMES, _PROBE_PENALTY = 512, 0.01

Encode = Callable[[np.ndarray], np.ndarray]


class PixelStage:
    """One backbone for all AUs, or one for each AU, trained in turn under a linear readout."""

    def __init__(self, job: Job, workspace: Workspace, donor: Donor | None) -> None:
        self._job, self._recipe, self._workspace, self._donor = job, job.recipe, workspace, donor
        self._devices = workspace.devices
        self._crops = load_crops(job.table, job.recipe.size, job.recipe.border)
        self._rows = np.flatnonzero(self._crops.found)
        self.examples = job.examples(self._crops.found)
        self.architecture, self.mean_shape = job.recipe.architecture, None
        self.name = {"resnet50": "ResNet50", "mobilenet": "MobileNet"}[job.recipe.encoder]
        self.key = [job.inputs_key, self._crops.key, job.recipe.encoder_settings]
        self._parts = range(len(self.examples.aus) if job.recipe.per_au else 1)
        self._trained = lru_cache(1)(self._train)

    def training_features(self) -> Features:
        return self._features(self._crops, self._rows, views=1 + self._recipe.mirror)

    def features(self, table: pd.DataFrame) -> tuple[Features, np.ndarray]:
        """The features of the rows that show a face, and which rows those are."""
        crops = load_crops(table, self._recipe.size, self._recipe.border)
        return self._features(crops, np.flatnonzero(crops.found), views=1), crops.found

    def readout(self) -> tuple[np.ndarray, np.ndarray]:
        """The (M, F) kernel and (M,) bias that turn features into intensities with no head."""
        kernels, biases = zip(*(self._weights(part)[-2:] for part in self._parts), strict=True)
        return np.concatenate(kernels), np.concatenate(biases)

    def encoder(self) -> keras.Model:
        encoder = build_encoder(self.architecture, len(self.examples.aus), pretrained=False)
        for part, model in enumerate(backbones(encoder) if self._recipe.per_au else [encoder]):
            model.set_weights(self._weights(part)[:-2])
        return encoder

    def _columns(self, part: int) -> slice:
        return slice(part, part + 1) if self._recipe.per_au else slice(None)

    def _name(self, part: int) -> str:
        return f"{self.name}-{self.examples.aus[part]}" if self._recipe.per_au else self.name

    def _checkpoint(self, part: int) -> Path:
        return self._workspace.path(f"{self._name(part)}.npz", self.key)

    def _weights(self, part: int) -> list[np.ndarray]:
        return best_weights(self._checkpoint(part))

    def _features(self, crops: Crops, rows: np.ndarray, views: int) -> Features:
        paths = []
        for part in self._parts:
            name = self._name(part)
            paths.append(self._workspace.path(f"{name}.npy", self.key, crops.key, views))
            if not self._workspace.has(paths[-1]):
                n_aus = len(self.examples.aus[self._columns(part)])
                shape = (len(rows), views, n_aus, self._recipe.feature_dim)
                chunks = self._encoded(self._trained(part), crops, rows, views)
                self._workspace.keep_features(
                    paths[-1], self._shown(chunks, name, len(rows)), shape
                )
        return Features(paths)

    def _shown(self, chunks: Chunks, name: str, total: int) -> Chunks:
        with self._devices.progress_bar(f"{name} features", total, "frame") as bar:
            for chunk in chunks:
                yield chunk
                bar.update(len(chunk))

    def _encoded(self, encode: Encode, crops: Crops, rows: np.ndarray, views: int) -> Chunks:
        """(n, views, M, F) features of the crops' centres, which are what prediction sees."""
        centre = slice(self._recipe.border, self._recipe.border + self._recipe.size)
        step = _CHUNK * self._devices.replicas
        blocks = (
            crops[rows[at : at + step]][:, centre, centre] for at in range(0, len(rows), step)
        )
        for block in prefetch(blocks):
            yield np.stack([encode(view) for view in (block, block[:, :, ::-1])[:views]], axis=1)

    def _train(self, part: int) -> Encode:
        gc.collect()  # the last backbone's graphs refer to each other, and hold its device memory
        task, encode = self.task(part)
        checkpoint = self._checkpoint(part)
        fit(task, self._devices, checkpoint, self._workspace.logs(checkpoint), self._job.seed)
        return encode

    def task(self, part: int) -> tuple[Task, Encode]:
        """The training of one backbone, and the function from crops to its features."""
        recipe, examples, columns = self._recipe, self.examples, self._columns(part)
        aus, labels = examples.aus[columns], examples.labels[:, columns]
        rows, held_out = (examples.labelled_rows(side, columns) for side in (False, True))
        tuning = self._donor is not None and self._donor.has_backbone(aus)
        encoder, readout, model = self._build(len(aus), part, imagenet=not tuning)
        encode = self._devices.spread(
            lambda crops: ops.cast(encoder(ops.cast(crops, "float32")), "float32")
        )

        def features_of(some: np.ndarray) -> np.ndarray:
            return np.concatenate([*self._encoded(encode, self._crops, self._rows[some], 1)])[:, 0]

        if self._donor and tuning:
            self._donor.fill_encoder(encoder, aus)
            # A random readout's first gradients would spoil the features that it is meant to keep.
            probed = thinned(rows, _PROBE_FRAMES)
            readout.set_weights(_linear_probe(features_of(probed), labels[probed]))

        loss = IntensityLoss(level_weights(labels[rows], recipe.rebalance), recipe.concordance)
        steps = recipe.encoder_steps(len(rows))
        checked = thinned(
            held_out, min(round_length(steps) * recipe.encoder_batch, _VALIDATION_FRAMES)
        )

        def validate() -> float:
            return float(
                loss(labels[checked], read_out(features_of(checked), *readout.get_weights()))
            )

        def forward(crops: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # A few new faces would only skew the batch statistics of a trained model.
            return model(ops.cast(crops, "float32"), training=not tuning), state

        batches = partial(
            frame_batches, lambda some: self._crops[self._rows[some]], labels, rows, recipe
        )
        return Task(
            self._name(part),
            model,
            forward,
            batches,
            loss,
            validate if len(checked) else None,
            steps,
            recipe.encoder_rate,
            recipe.anneal,
            fine_tuning=tuning,
        ), encode

    def _build(
        self, n_aus: int, part: int, imagenet: bool
    ) -> tuple[keras.Model, Readout, keras.Model]:
        pretrained = imagenet and self._recipe.pretrained and (self._job.options.weights or True)
        with self._devices.building([self._job.seed, part], self._devices.backbone_policy):
            encoder = build_encoder(self.architecture, n_aus, pretrained)
            readout, model = with_readout(encoder)
        for norm in batch_norms(encoder):
            norm.synchronized = self._devices.replicas > 1
        return encoder, readout, model


def with_readout(encoder: keras.Model) -> tuple[Readout, keras.Model]:
    """A new linear readout, and the model from crops to intensities that ends in it."""
    readout = Readout(encoder.output_shape[1], dtype="float32")
    return readout, keras.Model(encoder.input, readout(keras.layers.Flatten()(encoder.output)))


def read_out(features: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return np.einsum("...mf,mf->...m", features, kernel) + bias


def _linear_probe(features: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The readout's kernel and bias, by ridge regression for each AU."""
    kernel, bias = np.zeros(features.shape[1:]), np.zeros(features.shape[1])
    for au, known in enumerate(~np.isnan(labels.T)):
        if known.any():
            x, y = features[known, au].astype(float), labels[known, au]
            centred = x - x.mean(axis=0)
            gram = centred.T @ centred
            penalty = _PROBE_PENALTY * np.trace(gram) / len(gram) + 1e-6
            kernel[au] = np.linalg.solve(gram + penalty * np.eye(len(gram)), centred.T @ y)
            bias[au] = y.mean() - x.mean(axis=0) @ kernel[au]
    return [kernel, bias]
