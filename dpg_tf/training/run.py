"""One job's stages in order: inputs, graphs, encoder, cached features, heads, the model folder."""

import logging
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.evaluation.intervals import calibrate, widen
from dpg_tf.evaluation.scores import score
from dpg_tf.graphs import learn_graphs
from dpg_tf.graphs.prior import facs_prior
from dpg_tf.inference.sequences import state_ids
from dpg_tf.labels import au_columns
from dpg_tf.models.info import ModelInfo
from dpg_tf.models.network import Network
from dpg_tf.models.store import save_model
from dpg_tf.training.features import Features
from dpg_tf.training.head import Graphs, TrainedHead, neutral_faces
from dpg_tf.training.job import Job
from dpg_tf.training.landmarks import LandmarkStage
from dpg_tf.training.loop import fit
from dpg_tf.training.pixels import PixelStage
from dpg_tf.training.thresholds import presence_thresholds
from dpg_tf.training.transfer import BaseModel
from dpg_tf.training.workspace import Workspace

log = logging.getLogger(__name__)

_MOST_AUS_FOR_EXACT = 14  # up to here, exact draws come sooner than a converged chain


def variant_graphs(labels: pd.DataFrame, seed: int) -> dict[str, Graphs]:
    """The graphs of each head in the paper's Table 2."""
    aus = au_columns(labels)
    method = "exact" if len(aus) <= _MOST_AUS_FOR_EXACT else "mh"
    learnt = learn_graphs(labels, method=method, seed=seed)
    graphs = learnt.adjacencies
    return {
        "DPG-T": (np.zeros_like(graphs[:1]).tolist(), [1.0]),
        "DPG-MPG": (graphs[:1].tolist(), [1.0]),
        "DPG-PK": ([facs_prior(aus).tolist()], [1.0]),
        "DPG": (graphs.tolist(), learnt.probs.tolist()),
    }


class Run:
    """A stage runs when it is first needed, unless the workspace has its result."""

    def __init__(self, job: Job, workspace: Workspace) -> None:
        self._job, self._workspace, self._devices = job, workspace, workspace.devices
        self._base = BaseModel(job.options.init_folder) if job.options.init else None
        stage = LandmarkStage if job.recipe.on_landmarks else PixelStage
        self.stage = stage(job, workspace, self._base)
        self.examples = self.stage.examples
        self.graphs = self._devices.from_chief(
            lambda: variant_graphs(job.graph_labels(self.examples.table), job.seed)
        )

    @cached_property
    def features(self) -> Features:
        return self.stage.training_features()

    def head(self, variant: str) -> TrainedHead:
        job, features, graphs = self._job, self.features, self.graphs[variant]
        head = TrainedHead(job, graphs, self._devices)
        if self._base:
            self._base.fill_head(head.model, self.examples.aus)
        task = head.task(
            variant, self.examples, features, bool(self._base), self.stage.distillation()
        )
        checkpoint = self._workspace.path(f"{variant}.npz", self.stage.key, job.key, graphs)
        fit(task, self._devices, checkpoint, self._workspace.logs(checkpoint), job.seed)
        return head

    def save(self, head: TrainedHead, folder: Path, overwrite: bool, description: str) -> None:
        """Write the model folder, with the `head` of the variant "DPG"."""
        info = self._info(head, description)

        def write() -> None:
            save_model(folder, Network(self.stage.encoder(), head.model), info, overwrite)

        self._devices.from_chief(write)

    def _info(self, head: TrainedHead, description: str) -> ModelInfo:
        job, examples = self._job, self.examples
        adjacencies, probs = map(np.array, self.graphs["DPG"])
        before = self._base.info.training_subjects if self._base else ()
        faces = neutral_faces(examples, self.features, among=np.ones_like(examples.held_out))
        if self._base:
            description += f" Fine-tuned from: {self._base.info.description}"
        return ModelInfo(
            tuple(examples.aus),
            self.stage.architecture,
            adjacencies,
            probs,
            description=description,
            recipe={**asdict(job.recipe), "size": self.stage.architecture.size, "job": job.key},
            seed=job.seed,
            training_subjects=(*before, *job.names(examples.table), *job.recordings()),
            asymmetry=self.stage.asymmetry,
            neutral_features=faces.mean(axis=0) if len(faces) else None,
            mean_shape=self.stage.mean_shape,
            **self._on_held_out(head),
        )

    def _on_held_out(self, head: TrainedHead) -> dict[str, Any]:
        """The validation figures, the prediction intervals and the thresholds of presence."""
        examples, rows = self.examples, np.flatnonzero(self.examples.held_out)
        if not len(rows):
            return {}
        table = examples.table.iloc[rows]
        predictions = head.predict(self.features, rows, state_ids(table))
        scores = score(table, predictions, examples.aus)
        log.info("On the held-out subjects, who also chose when to stop:\n%s", scores)
        intervals = calibrate(table, predictions, examples.aus)
        if photos := self.stage.distillation():
            intervals = widen(intervals, photos.levels, photos.opinions, examples.aus)
        return {
            "validation": {**scores.to_dict(), "held_out": self._job.names(table)},
            "intervals": intervals,
            "thresholds": presence_thresholds(examples.labels[rows], predictions, examples.aus),
        }
