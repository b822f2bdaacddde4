"""The second stage: train the DPG head on cached features, and run it over whole sequences."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from keras import ops

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.inference.sequences import state_ids
from dpg_tf.models.dpg import advance, build_dpg
from dpg_tf.training.batches import Batch, streams, window_batches
from dpg_tf.training.devices import Devices
from dpg_tf.training.examples import Examples
from dpg_tf.training.features import Distillation, Features
from dpg_tf.training.job import Job
from dpg_tf.training.loop import Task
from dpg_tf.training.losses import IntensityLoss, Loss, Tensor, Total, level_weights
from dpg_tf.training.memory_penalty import advance_twice, with_memory_penalty

Graphs = tuple[list, list[float]]  # adjacencies and probabilities, as plain data

_CHUNK = 32  # time steps per call, when only predicting
_PHOTO_SHARE = 0.4
_FAINT = 1 / 6  # levels up to about this are magnified


class TrainedHead:
    """A `build_dpg` model on the training devices."""

    def __init__(self, job: Job, graphs: Graphs, devices: Devices) -> None:
        self._recipe = recipe = job.recipe
        with devices.building([job.seed]):
            self.model = build_dpg(*graphs, feature_dim=recipe.feature_dim, units=recipe.units)
        if job.options.init:  # every AU depends on this kernel
            self.model.get_layer("lstm").cell.graph_conv.trainable = False
        self._n_aus = self.model.output_shape[-1]
        self._state_size = 2 * self._n_aus * recipe.units
        self._advance = devices.spread(lambda features, state: advance(self.model, features, state))

    def task(
        self,
        name: str,
        examples: Examples,
        features: Features,
        fine_tuning: bool,
        photos: Distillation | None = None,
    ) -> Task:
        """`photos` take a share of each batch, as faces that hold still."""
        recipe, labels = self._recipe, examples.labels
        rows, held_out = examples.labelled_rows(False), np.flatnonzero(examples.held_out)
        weights = level_weights(labels[rows], recipe.rebalance)
        loss = IntensityLoss(weights, recipe.concordance, recipe.traces)
        steady = _with_steadiness(loss, recipe.traces) if recipe.jitter else loss

        faces = neutral_faces(examples, features, ~examples.held_out & bool(recipe.identity))
        if len(faces):  # scaled so that a standard normal mix varies as the subjects do
            faces = (faces - faces.mean(axis=0)) * recipe.identity / len(faces) ** 0.5

        stills = round(_PHOTO_SHARE * recipe.head_batch) if photos else 0
        targets = photos.targets if photos else labels
        sources = [(features, targets, examples.sequences, rows, recipe.head_batch - stills)]
        if photos and stills:
            alone = np.arange(len(photos.levels))
            sources.append((photos.features, photos.levels, alone, alone, stills))

        def batches(rng: np.random.Generator) -> Iterator[Batch]:
            parts = []
            for cached, levels, sequences, anchors, count in sources:
                windows = streams(sequences, anchors, replace(recipe, head_batch=count), rng)
                parts.append(window_batches(cached, levels, windows, faces, recipe.jitter, rng))
            for joined in zip(*parts, strict=True):
                yield Batch(*map(np.concatenate, zip(*joined, strict=True)))

        def validate() -> float:
            predictions = self.predict(features, held_out, state_ids(examples.table.iloc[held_out]))
            return float(loss(labels[held_out], predictions))

        return Task(
            name,
            self.model,
            partial(advance_twice if recipe.carry_state else advance, self.model),
            batches,
            with_memory_penalty(steady) if recipe.carry_state else steady,
            validate if len(held_out) and recipe.stops_early(fine_tuning) else None,
            recipe.head_steps(len(rows)),
            recipe.head_rate,
            recipe.anneal,
            fine_tuning,
            self._state_size,
        )

    def predict(self, features: Features, rows: np.ndarray, sequences: np.ndarray) -> np.ndarray:
        """(rows, M) intensities. The state starts afresh wherever `sequences` steps up."""
        _, starts, lengths = np.unique(sequences, return_index=True, return_counts=True)
        longest_first, batch = np.argsort(-lengths, kind="stable"), self._recipe.head_batch
        predictions = np.empty((len(rows), self._n_aus), np.float32)
        for at in range(0, len(starts), batch):
            group = longest_first[at : at + batch]
            first, length = starts[group, None], lengths[group, None]
            state = np.zeros((len(group), self._state_size), np.float32)
            longest = int(length.max())
            for begin in range(0, longest, _CHUNK):
                steps = np.arange(begin, min(begin + _CHUNK, longest))
                places, inside = first + np.minimum(steps, length - 1), steps < length
                intensities, state = self._advance(features.read(rows[places]), state)
                predictions[places[inside]] = intensities[inside]
        return predictions.clip(0, MAX_LEVEL)


def _with_steadiness(loss: Loss, traces: float) -> Loss:
    """Add the error of each step's change, against flicker, and of the faintest levels."""

    def steady(labels: Tensor, predicted: Tensor, total: Total) -> Tensor:
        changes = IntensityLoss()(ops.diff(labels, axis=1), ops.diff(predicted, axis=1), total)
        faint = IntensityLoss()(ops.tanh(labels / _FAINT), ops.tanh(predicted / _FAINT), total)
        return loss(labels, predicted, total) + changes + traces / 2 * faint

    return steady


def neutral_faces(examples: Examples, features: Features, among: np.ndarray) -> np.ndarray:
    """(subjects, M, F): the mean features of neutral frames, for those `among` who have some."""
    return np.array([features.read(rows).mean(axis=0) for rows in examples.neutral_rows(among)])
