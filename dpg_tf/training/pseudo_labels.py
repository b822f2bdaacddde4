"""Pseudo-labels for unlabelled faces: the blended opinions of the student and its teachers."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.data.crops import load_crops
from dpg_tf.errors import InputError
from dpg_tf.faces.visibility import part_log_odds
from dpg_tf.simulate.occluders import without_hidden
from dpg_tf.training.backbone import FrameModel
from dpg_tf.training.examples import Examples, thinned
from dpg_tf.training.features import Features
from dpg_tf.training.frames import CropSource, LabelledFaces
from dpg_tf.training.job import Job
from dpg_tf.training.loop import fit
from dpg_tf.training.teachers import TEACHERS, Describe, Teacher, teacher_task
from dpg_tf.training.visibility import network_input
from dpg_tf.training.workspace import Workspace

_TEACHING_FRAMES, _SKILL_FRAMES, _CHUNK = 48_000, 2000, 64
_TEACHER_WEIGHT = 0.8  # of a faultless teacher, against the student's 1
_AT_REST = 0.3  # every AU is taken to be absent from at least this share of faces
_LARGEST_GAIN, _FLOOR_SOFTNESS = 1.4, 0.08


class PseudoLabeller:
    """The faces in a job's unlabelled footage, and the teachers who have learnt to label them."""

    def __init__(
        self, job: Job, workspace: Workspace, examples: Examples, labelled: LabelledFaces
    ) -> None:
        assert job.unlabelled is not None
        self._job, self._workspace, self._aus = job, workspace, examples.aus
        self._labelled = labelled.take(thinned(np.arange(len(labelled.rows)), _TEACHING_FRAMES))
        self.crops = load_crops(job.unlabelled, job.recipe.size, job.recipe.border)
        held_out = job.unlabelled["video"].isin(examples.table["video"][examples.held_out])
        rows = np.flatnonzero(self.crops.found & ~held_out.to_numpy())
        odds = np.reshape([self._log_odds(row) for row in rows.tolist()], (-1, 3))
        shown = (odds > 0).any(axis=1)
        if not shown.any():
            raise InputError("The unlabelled footage shows no face to learn from.")
        self.rows, self._visibility = rows[shown], 1 / (1 + np.exp(-odds[shown]))

    def label(self, student: FrameModel) -> LabelledFaces:
        views = np.zeros((len(self.rows), 2, 2, len(self._aus)))
        predicted = student.predict(self.crops, self.rows, views=2)
        views[:, :, : predicted.shape[2]] = predicted
        own = (views[:, 0] + views[:, 1] * [[1], [-1]]) / 2  # a mirror swaps the sides
        levels, asymmetry = blend(own, *self._taught)
        levels = self._job.correct(pd.DataFrame(levels, self.rows, self._aus)).to_numpy()
        levels, asymmetry = map(self.without_hidden, (levels, asymmetry))
        weights = _sampling_weights(levels, own[:, 0])
        return LabelledFaces(self.crops, self.rows, levels, asymmetry, weights)

    def without_hidden(self, levels: np.ndarray) -> np.ndarray:
        return without_hidden(levels, self._aus, self._visibility).astype(np.float32)

    @property
    def opinions(self) -> np.ndarray:
        """(teachers, rows, 2, M): each teacher's levels and asymmetry."""
        return self._taught[0]

    @cached_property
    def _taught(self) -> tuple[np.ndarray, np.ndarray]:
        opinions, skills = zip(*map(self._ask, TEACHERS), strict=True)
        return np.stack(opinions), np.stack(skills)

    def _ask(self, teacher: Teacher) -> tuple[np.ndarray, np.ndarray]:
        """A teacher's opinions, and its correlation with each AU's labels."""
        recipe, faces, devices = self._job.recipe, self._labelled, self._workspace.devices
        describe = teacher.describer(recipe, devices)
        known = self._described(teacher, describe, faces.crops, faces.rows)
        labels = np.hstack([faces.levels, faces.asymmetry])
        task = teacher_task(teacher, known, labels, recipe, devices)
        key = self._job.inputs_key, recipe.encoder_settings
        checkpoint = self._workspace.path(f"{teacher.name}.npz", key)
        fit(task, devices, checkpoint, self._workspace.logs(checkpoint), self._job.seed)

        def predict(described: Features, rows: np.ndarray) -> np.ndarray:
            chunks = [task.model.predict_on_batch(described.read(some)) for some in _chunks(rows)]
            return np.concatenate(chunks).reshape(len(rows), 2, -1)

        sample = thinned(np.arange(len(labels)), _SKILL_FRAMES)
        fitted = pd.DataFrame(predict(known, sample)[:, 0])
        skill = fitted.corrwith(pd.DataFrame(faces.levels[sample])).fillna(0).clip(0)
        unknown = self._described(teacher, describe, self.crops, self.rows)
        return predict(unknown, np.arange(len(self.rows))), skill.to_numpy()

    def _described(
        self, teacher: Teacher, describe: Describe, crops: CropSource, rows: np.ndarray
    ) -> Features:
        path = self._workspace.path(f"{teacher.name}.npy", crops.key, rows.tolist())
        if not self._workspace.has(path):
            chunks = (describe(crops, some) for some in _chunks(rows))
            self._workspace.keep_features(path, chunks, (len(rows), 1, *teacher.shape), "<f2")
        return Features([path])

    def _log_odds(self, row: int) -> np.ndarray:
        picture = network_input(self.crops[row], self._job.recipe.size)
        return part_log_odds(picture, self.crops.meshes(row))


def blend(
    student: np.ndarray, opinions: np.ndarray, skills: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Levels and asymmetry, from the student's (rows, 2, M) and the teachers', by their skill.

    An average lifts resting faces and flattens peaks, so both ends are set back.
    """
    weights = _TEACHER_WEIGHT * skills[:, None, None]
    levels, asymmetry = ((student + (weights * opinions).sum(0)) / (1 + weights.sum(0))).swapaxes(
        0, 1
    )
    levels = levels - np.quantile(levels, _AT_REST, axis=0).clip(0, 0.3)
    peaks = [np.quantile(values, 0.99, axis=0).clip(0.1) for values in (student[:, 0], levels)]
    gain = np.clip(peaks[0] / peaks[1], 1, _LARGEST_GAIN)
    return soft_floor(gain * levels), gain * asymmetry


def soft_floor(levels: np.ndarray) -> np.ndarray:
    """Levels brought within 0-5, with the faintest still in their order."""
    return np.minimum(_FLOOR_SOFTNESS * np.logaddexp(0, levels / _FLOOR_SOFTNESS), MAX_LEVEL)


def _sampling_weights(levels: np.ndarray, student: np.ndarray) -> np.ndarray:
    """More of the faces that show a rare AU, and of those on which the student was overruled."""
    rarity = 0.05 / np.maximum((levels > 1).mean(axis=0), 0.02)
    rare = np.nansum(np.clip(levels - 0.3, 0, 1.5) * rarity, axis=1)
    overruled = np.nan_to_num(abs(student - levels)).max(axis=1)
    return 1 + np.minimum(rare, 5) + 2 * np.minimum(overruled, 1.5)


def _chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[at : at + _CHUNK] for at in range(0, len(rows), _CHUNK))
