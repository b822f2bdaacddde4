"""The first stage on pixels: train the backbones on single frames, and cache their features."""

import gc
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import keras
import numpy as np
import pandas as pd

from dpg_tf.data.crops import load_crops
from dpg_tf.models.encoders import encoder_for
from dpg_tf.models.network import backbones, build_encoder
from dpg_tf.training.backbone import FrameModel, read_out
from dpg_tf.training.features import Distillation, Features
from dpg_tf.training.frames import CropSource, LabelledFaces
from dpg_tf.training.job import Job
from dpg_tf.training.loop import Task, best_weights, fit
from dpg_tf.training.pseudo_labels import PseudoLabeller, soft_floor
from dpg_tf.training.transfer import BaseModel
from dpg_tf.training.workspace import Workspace

_STUDENT_RATE = 0.6  # of the first round's
_SIDES_GAIN = 1.5  # on unseen renders, the regression gives two thirds of AU12's true asymmetry


class PixelStage:
    """One backbone for all AUs, or one for each AU, trained in turn under a linear readout.

    With unlabelled footage, rounds follow in which the backbone learns from pseudo-labels too.
    """

    def __init__(self, job: Job, workspace: Workspace, base: BaseModel | None) -> None:
        self._job, self._recipe, self._workspace, self._base = job, job.recipe, workspace, base
        crops, asymmetry = job.faces()
        rows, centre = np.flatnonzero(crops.found), job.recipe.centre

        def inputs(places: np.ndarray) -> np.ndarray:
            return crops[rows[places]][:, centre, centre]

        start = partial(base.predict, inputs=inputs) if base else None
        self.examples = examples = job.examples(crops.found, start)
        if asymmetry is None:
            asymmetry = np.full_like(examples.labels, np.nan)
        self._faces = LabelledFaces(crops, rows, examples.labels, asymmetry)
        self.architecture, self.mean_shape = job.recipe.architecture, None
        self.name = encoder_for(self.architecture).title
        self.key = [job.inputs_key, crops.key, job.recipe.encoder_settings]
        self._parts = range(len(examples.aus) if job.recipe.per_au else 1)
        self._rounds = 0 if job.unlabelled is None else job.recipe.rounds
        self._trained = lru_cache(1)(self._train)

    def training_features(self) -> Features:
        return self._features(self._faces.crops, self._faces.rows, 1 + self._recipe.mirror)

    def features(self, table: pd.DataFrame) -> tuple[Features, np.ndarray]:
        """The features of the rows that show a face, and which rows those are."""
        crops = load_crops(table, self._recipe.size, self._recipe.border)
        return self._features(crops, np.flatnonzero(crops.found), views=1), crops.found

    def distillation(self) -> Distillation | None:
        """On a photo the head has nothing to add to the readout, so there it follows it."""
        if not self._rounds:
            return None
        labeller, examples = self._labeller, self.examples
        features = self._features(labeller.crops, labeller.rows, 1 + self._recipe.mirror)
        levels = labeller.without_hidden(soft_floor(self._read_out(features, len(labeller.rows))))
        alone = np.bincount(examples.sequences)[examples.sequences, None] == 1
        own = self._read_out(self.training_features(), len(alone))
        targets = soft_floor(np.where(alone, own, np.nan_to_num(examples.labels)))
        targets = np.where(np.isnan(examples.labels), np.nan, targets).astype(np.float32)
        return Distillation(features, levels, labeller.opinions[:, :, 0], targets)

    def _read_out(self, features: Features, count: int) -> np.ndarray:
        views = (features.read(np.arange(count), view) for view in range(features.views))
        return np.mean([read_out(view, *self.readout()) for view in views], axis=0)

    def readout(self) -> tuple[np.ndarray, np.ndarray]:
        """The (M, F) kernel and (M,) bias that turn features into intensities with no head."""
        parts = [self._weights(part)[self._encoder_weights :][:2] for part in self._parts]
        kernels, biases = zip(*parts, strict=True)
        return np.concatenate(kernels), np.concatenate(biases)

    @property
    def asymmetry(self) -> np.ndarray | None:
        """The (M, F) kernel that turns features into the left side's level minus the right's."""
        if not self._recipe.splice:
            return None
        return _SIDES_GAIN * np.concatenate([self._weights(part)[-2] for part in self._parts])

    def encoder(self) -> keras.Model:
        encoder = build_encoder(self.architecture, len(self.examples.aus), pretrained=False)
        for part, model in enumerate(backbones(encoder) if self._recipe.per_au else [encoder]):
            model.set_weights(self._weights(part)[: self._encoder_weights])
        return encoder

    def first_task(self, part: int) -> tuple[Task, FrameModel]:
        """The training of one backbone on the labelled faces."""
        recipe, aus = self._recipe, self.examples.aus[self._columns(part)]
        tuning = self._base is not None
        imagenet = not tuning and recipe.pretrained and (self._job.options.weights or True)
        model = FrameModel(recipe, aus, self._workspace.devices, [self._job.seed, part], imagenet)
        labelled, held_out = (self._labelled(part, side) for side in (False, True))
        if self._base:
            self._base.fill_encoder(model.encoder, self.examples.origins[self._columns(part)])
            model.probe(labelled, self._base.by_au("asymmetry", aus) / _SIDES_GAIN)
        steps = recipe.encoder_steps(len(labelled.rows))
        return model.task(self._name(part), [labelled], held_out, steps, tuning), model

    def _train(self, part: int) -> FrameModel:
        gc.collect()  # the last backbone's graphs refer to each other, and hold its device memory
        task, model = self.first_task(part)
        self._fit(task, self._checkpoint(part, 0))
        labelled, held_out = (self._labelled(part, side) for side in (False, True))
        for number in range(1, self._rounds + 1):
            sources = [labelled, self._labeller.label(model)]
            steps = self._recipe.encoder_steps(len(sources[1].rows), self._recipe.student_epochs)
            task = model.task(self._name(part, number), sources, held_out, steps, task.fine_tuning)
            self._fit(replace(task, rate=_STUDENT_RATE * task.rate), self._checkpoint(part, number))
        return model

    def _fit(self, task: Task, checkpoint: Path) -> None:
        workspace = self._workspace
        fit(task, workspace.devices, checkpoint, workspace.logs(checkpoint), self._job.seed)

    @cached_property
    def _labeller(self) -> PseudoLabeller:
        return PseudoLabeller(self._job, self._workspace, self.examples, self._labelled(0, False))

    def _labelled(self, part: int, held_out: bool) -> LabelledFaces:
        columns = self._columns(part)
        faces = self._faces.take(self.examples.labelled_rows(held_out, columns))
        return replace(
            faces, levels=faces.levels[:, columns], asymmetry=faces.asymmetry[:, columns]
        )

    def _columns(self, part: int) -> slice:
        return slice(part, part + 1) if self._recipe.per_au else slice(None)

    def _name(self, part: int, round_number: int = 0) -> str:
        if round_number:
            return f"Student-{round_number}"
        return f"{self.name}-{self.examples.aus[part]}" if self._recipe.per_au else self.name

    def _checkpoint(self, part: int, round_number: int) -> Path:
        return self._workspace.path(f"{self._name(part, round_number)}.npz", self.key)

    def _weights(self, part: int) -> list[np.ndarray]:
        """The encoder's, and then each readout's kernel and bias."""
        return best_weights(self._checkpoint(part, self._rounds))

    @property
    def _encoder_weights(self) -> int:
        return -4 if self._recipe.splice else -2

    def _features(self, crops: CropSource, rows: np.ndarray, views: int) -> Features:
        paths = []
        for part in self._parts:
            name = self._name(part)
            paths.append(self._workspace.path(f"{name}.npy", self.key, crops.key, views))
            if not self._workspace.has(paths[-1]):
                n_aus = len(self.examples.aus[self._columns(part)])
                shape = (len(rows), views, n_aus, self._recipe.feature_dim)
                chunks = self._trained(part).features(crops, rows, views)
                self._workspace.keep_features(paths[-1], chunks, shape)
        return Features(paths)
