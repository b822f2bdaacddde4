"""The second stage: train the DPG head on cached features, and run it over whole sequences."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.models.dpg import advance, build_dpg
from dpg_tf.training.batches import Batch, streams, window_batches
from dpg_tf.training.devices import Devices
from dpg_tf.training.examples import Examples
from dpg_tf.training.features import Features
from dpg_tf.training.forgetting import advance_twice, forgetful
from dpg_tf.training.job import Job
from dpg_tf.training.loop import Task
from dpg_tf.training.losses import IntensityLoss, level_weights

Graphs = tuple[list, list[float]]  # adjacencies and probabilities, as plain data

_CHUNK = 32  # time steps per call, when only predicting


class Head:
    """A `build_dpg` model on the training devices."""

    def __init__(self, job: Job, graphs: Graphs, devices: Devices) -> None:
        self._recipe = recipe = job.recipe
        with devices.building([job.seed]):
            self.model = build_dpg(*graphs, feature_dim=recipe.feature_dim, units=recipe.units)
        self._n_aus = self.model.output_shape[-1]
        self._state_size = 2 * self._n_aus * recipe.units
        self._advance = devices.spread(lambda features, state: advance(self.model, features, state))

    def task(self, name: str, examples: Examples, features: Features, fine_tuning: bool) -> Task:
        recipe, labels = self._recipe, examples.labels
        rows, held_out = examples.labelled_rows(False), np.flatnonzero(examples.held_out)
        loss = IntensityLoss(level_weights(labels[rows], recipe.rebalance), recipe.concordance)

        faces = neutral_faces(examples, features, ~examples.held_out & bool(recipe.identity))
        if len(faces):  # scaled so that a standard normal mix varies as the subjects do
            faces = (faces - faces.mean(axis=0)) * recipe.identity / len(faces) ** 0.5

        def batches(rng: np.random.Generator) -> Iterator[Batch]:
            windows = streams(examples.sequences, rows, recipe, rng)
            return window_batches(features, labels, windows, faces, rng)

        def validate() -> float:
            predictions = self.predict(features, held_out, examples.sequences[held_out])
            return float(loss(labels[held_out], predictions))

        return Task(
            name,
            self.model,
            partial(advance_twice if recipe.carry_state else advance, self.model),
            batches,
            forgetful(loss) if recipe.carry_state else loss,
            validate if len(held_out) else None,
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
            for begin in range(0, length.max(), _CHUNK):
                steps = np.arange(begin, min(begin + _CHUNK, length.max()))
                places, inside = first + np.minimum(steps, length - 1), steps < length
                intensities, state = self._advance(features.read(rows[places]), state)
                predictions[places[inside]] = intensities[inside]
        return predictions.clip(0, MAX_LEVEL)


def neutral_faces(examples: Examples, features: Features, among: np.ndarray) -> np.ndarray:
    """(subjects, M, F): the mean features of neutral frames, for those `among` who have some."""
    return np.array([features.read(rows).mean(axis=0) for rows in examples.neutral_rows(among)])
