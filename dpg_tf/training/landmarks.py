"""The first stage on landmarks: each AU's features are ridge regressions of that AU.

A network that reads shapes directly memorises a few dozen faces. These regressions do not, and
the head is trained on their predictions for subjects that they left out, so it learns how far to
trust them on a new person. The saved encoder averages the folds, and so has learnt from everyone.
"""

import logging
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import keras
import numpy as np
import pandas as pd

from dpg_tf.data import shapes
from dpg_tf.data.table import landmarks
from dpg_tf.files import atomic_file
from dpg_tf.labels import naming_source
from dpg_tf.models.network import build_encoder
from dpg_tf.training.examples import FEWEST_TO_HOLD_OUT, thinned
from dpg_tf.training.features import Chunks, Features, write_features
from dpg_tf.training.job import Job, table_key
from dpg_tf.training.ridge import Design, fit_ridge
from dpg_tf.training.transfer import BaseModel
from dpg_tf.training.workspace import Workspace

log = logging.getLogger(__name__)

_FOLDS = 7
_REGRESSION_FRAMES = 16_000  # neighbouring frames add next to nothing
_CHUNK = 4096


class LandmarkStage:
    """Even features are linear in the shape, and odd ones use the rectified units too."""

    name, asymmetry = "Ridge", None

    def __init__(self, job: Job, workspace: Workspace, base: BaseModel | None) -> None:
        self._job, self._workspace, self._base = job, workspace, base
        points = landmarks(job.table)
        given = base.info.mean_shape if base else None
        with naming_source(job.source):
            self.mean_shape = shapes.mean_shape(points) if given is None else given
        aligned, found = shapes.encoder_inputs(points, self.mean_shape)
        self._shapes = aligned[found]
        start = partial(base.predict, inputs=self._shapes.__getitem__) if base else None
        self.examples = job.examples(found, start)
        self.architecture = replace(job.recipe.architecture, size=len(self.mean_shape))
        self.key = [job.inputs_key, job.recipe.encoder_settings]
        self._weights = workspace.path("Ridge.npz", self.key)

    def training_features(self) -> Features:
        path = self._workspace.path("Ridge.npy", self.key)
        if not self._workspace.has(path):
            self._workspace.devices.from_chief(lambda: self._train(path))
        return Features([path])

    def distillation(self) -> None:
        """Only pixels learn from unlabelled footage."""

    def features(self, table: pd.DataFrame) -> tuple[Features, np.ndarray]:
        """The features of the rows that show a face, and which rows those are."""
        aligned, found = shapes.encoder_inputs(landmarks(table), self.mean_shape)
        aligned, encoder = aligned[found], self.encoder()
        path = self._workspace.path("Ridge.npy", self.key, table_key(table, self._job.recipe))
        chunks = (
            encoder(aligned[at : at + _CHUNK]).numpy() for at in range(0, len(aligned), _CHUNK)
        )
        self._workspace.keep_features(path, chunks, (len(aligned), 1, *encoder.output_shape[1:]))
        return Features([path]), found

    def readout(self) -> tuple[np.ndarray, np.ndarray]:
        """The (M, F) kernel and (M,) bias that turn features into intensities with no head."""
        n_aus, width = len(self.examples.aus), self.architecture.feature_dim
        return np.full((n_aus, width), 1 / width), np.zeros(n_aus)

    def encoder(self) -> keras.Model:
        encoder = build_encoder(self.architecture, len(self.examples.aus), pretrained=False)
        with np.load(self._weights) as saved:
            encoder.set_weights(list(saved.values()))
        return encoder

    @cached_property
    def _partners(self) -> np.ndarray | None:
        partners = shapes.mirror_permutation(self.mean_shape) if self._job.recipe.mirror else None
        if partners is None and self._job.recipe.mirror:
            log.info("The landmarks are not left-right symmetric, so they are not mirrored.")
        return partners

    def _views(self, rows: np.ndarray) -> np.ndarray:
        """(views, rows, points, 2): the shapes, and their mirror images if those are wanted."""
        plain = self._shapes[rows]
        if self._partners is None:
            return plain[None]
        return np.stack([plain, shapes.mirror(plain, self.mean_shape, self._partners)])

    @cached_property
    def _folds(self) -> np.ndarray:
        """Whole subjects, or stretches of time where there are too few of them."""
        subjects = self.examples.subjects
        if subjects.max() + 1 >= FEWEST_TO_HOLD_OUT:
            return subjects % _FOLDS
        return np.arange(len(subjects)) * _FOLDS // len(subjects)

    def _train(self, path: Path) -> None:
        examples = self.examples
        encoder = build_encoder(self.architecture, len(examples.aus), pretrained=False)
        heads = encoder.get_layer("heads")
        heads.set_weights([np.zeros(weight.shape) for weight in heads.weights])
        if self._base:
            self._base.fill_encoder(encoder, examples.origins)
        else:
            self._lay_basis(encoder)
        expand = keras.Model(encoder.input, encoder.get_layer("basis").output)

        def basis(rows: np.ndarray) -> np.ndarray:
            return np.stack([expand(view).numpy() for view in self._views(rows)], axis=1)

        n_folds, n_axes = self._folds.max() + 1, encoder.get_layer("axes").units
        kernels, biases = (np.stack([weight] * n_folds) for weight in heads.get_weights())
        with self._workspace.devices.progress_bar(self.name, len(examples.aus), "AU") as bar:
            for au, labels in enumerate(examples.labels.T):
                rows = thinned(np.flatnonzero(~np.isnan(labels)), _REGRESSION_FRAMES)
                self._regress(basis(rows), rows, labels, n_axes, kernels[:, au], biases[:, au])
                bar.update()
        heads.set_weights([kernels.mean(axis=0), biases.mean(axis=0)])
        with atomic_file(self._weights) as draft:
            np.savez(draft, *encoder.get_weights())

        def left_out() -> Chunks:
            for rows in np.array_split(np.arange(len(self._folds)), len(self._folds) // _CHUNK + 1):
                inputs, features = basis(rows), np.empty((len(rows), *shape[1:]))
                for fold, (kernel, bias) in enumerate(zip(kernels, biases, strict=True)):
                    here = self._folds[rows] == fold
                    features[here] = np.tensordot(inputs[here], kernel, (2, 1)) + bias
                yield features

        shape = (len(self._folds), 1 + (self._partners is not None), *biases.shape[1:])
        write_features(path, left_out(), shape)

    def _lay_basis(self, encoder: keras.Model) -> None:
        """Principal axes, and hinges across the movements that faces really make."""
        rng, subjects = np.random.default_rng(self._job.seed), self.examples.subjects
        rows = thinned(np.arange(len(subjects)), _REGRESSION_FRAMES)
        views = self._views(rows).astype(float)
        mean = views.mean(axis=(0, 1))
        scale = max((views - mean).std(), 1e-6)
        encoder.get_layer("standardise").set_weights([mean, np.full_like(mean, scale)])
        views = ((views - mean) / scale).reshape(len(views), len(rows), -1)

        axes, flat = encoder.get_layer("axes"), np.concatenate(views)
        axes.set_weights([np.linalg.eigh(flat.T @ flat)[1][:, -axes.units :]])

        hinges, even = encoder.get_layer("hinges"), views.mean(axis=0)
        firsts, pivots = rng.integers(len(rows), size=(2, hinges.units))
        # The second frame is the same person's, unless they have no other.
        people = subjects[rows]
        pools = [np.flatnonzero(people == people[first]) for first in firsts]
        seconds = [rng.choice(pool if len(pool) > 1 else len(rows)) for pool in pools]
        directions = (even[firsts] - even[seconds]).T
        directions /= np.maximum((even @ directions).std(axis=0), 1e-6)
        hinges.set_weights([directions, -np.einsum("hd,dh->h", even[pivots], directions)])

    def _regress(
        self,
        basis: np.ndarray,
        rows: np.ndarray,
        labels: np.ndarray,
        n_axes: int,
        kernels: np.ndarray,
        biases: np.ndarray,
    ) -> None:
        """Add one AU's regressions to its (folds, D, F) `kernels` and (folds, F) `biases`."""
        rows = rows.repeat(basis.shape[1])
        basis = basis.reshape(len(rows), -1).astype(float)
        mean, starts = basis.mean(axis=0), basis @ kernels[0] + biases[0]
        groups = self.examples.subjects[rows], self._folds[rows], self.examples.neutral[rows]
        for feature, start in enumerate(starts.T):
            used = slice(None if feature % 2 else n_axes)
            design = Design(basis[:, used] - mean[used], *groups)
            identity = self._job.recipe.identity > 0
            weights = fit_ridge(design, labels[rows], start, len(kernels), identity)
            kernels[:, used, feature] += weights
            biases[:, feature] += (labels[rows] - start).mean() - weights @ mean[used]
