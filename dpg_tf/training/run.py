"""One job's stages in order: inputs, graphs, encoder, cached features, heads, the model folder."""

import json
import logging
from collections.abc import Sequence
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
from dpg_tf.training.comparison import IMPROVED, as_text, compare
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
    return variants(aus, learnt.adjacencies, learnt.probs)


def variants(aus: Sequence[str], graphs: np.ndarray, probs: np.ndarray) -> dict[str, Graphs]:
    return {
        "DPG-T": (np.zeros_like(graphs[:1]).tolist(), [1.0]),
        "DPG-MPG": (graphs[:1].tolist(), [1.0]),
        "DPG-PK": ([facs_prior(aus).tolist()], [1.0]),
        "DPG": (graphs.tolist(), probs.tolist()),
    }


class Run:
    """A stage runs when it is first needed, unless the workspace has its result."""

    def __init__(self, job: Job, workspace: Workspace) -> None:
        self._job, self._workspace, self._devices = job, workspace, workspace.devices
        self._base = BaseModel(job.options.init_folder) if job.options.init else None
        stage = LandmarkStage if job.recipe.on_landmarks else PixelStage
        self.stage = stage(job, workspace, self._base)
        self.examples = self.stage.examples
        self.graphs = self._devices.from_chief(self._variant_graphs)

    def _variant_graphs(self) -> dict[str, Graphs]:
        """A fine-tuned model keeps its graphs, on which the AUs that stay as they were depend."""
        job, aus, base = self._job, self.examples.aus, self._base
        if base:
            return variants(aus, base.graphs(aus), base.info.probs)
        return variant_graphs(job.graph_labels(self.examples.table), job.seed)

    @cached_property
    def features(self) -> Features:
        return self.stage.training_features()

    def head(self, variant: str) -> TrainedHead:
        job, features, graphs = self._job, self.features, self.graphs[variant]
        head = TrainedHead(job, graphs, self._devices)
        if self._base:
            self._base.fill_head(head.model, self.examples.origins)
        task = head.task(
            variant, self.examples, features, bool(self._base), self.stage.distillation()
        )
        checkpoint = self._workspace.path(f"{variant}.npz", self.stage.key, job.key, graphs)
        fit(task, self._devices, checkpoint, self._workspace.logs(checkpoint), job.seed)
        return head

    def save(self, head: TrainedHead, folder: Path, overwrite: bool, description: str) -> None:
        """Write the model folder, with the `head` of the variant "DPG"."""
        job, examples, base = self._job, self.examples, self._base
        predictions = self._on_held_out(head)
        kept, validation = self._judge(predictions)
        adjacencies, probs = map(np.array, self.graphs["DPG"])
        info = ModelInfo(
            tuple(examples.aus),
            self.stage.architecture,
            adjacencies,
            probs,
            description=description,
            recipe={**asdict(job.recipe), "size": self.stage.architecture.size, "job": job.key},
            seed=job.seed,
            validation=validation,
            training_subjects=(*job.names(examples.table), *job.recordings()),
            mean_shape=self.stage.mean_shape,
            **self._calibration(predictions),
        )
        if base:
            info = base.merged_info(info, kept, examples.coded)

        def write() -> None:
            network = Network(self.stage.encoder(), head.model)
            if base and kept:
                base.restore(network, examples.aus, kept)
            save_model(folder, network, info, overwrite)

        self._devices.from_chief(write)

    def _on_held_out(self, head: TrainedHead) -> pd.DataFrame:
        table = self.examples.table[self.examples.held_out]
        rows, aus = table.index.to_numpy(), self.examples.aus
        levels = head.predict(self.features, rows, state_ids(table)) if len(rows) else None
        return pd.DataFrame(levels, rows, aus)

    def _calibration(self, predictions: pd.DataFrame) -> dict[str, Any]:
        """The sides and the neutral face, and from `predictions` the intervals and thresholds."""
        examples, aus, levels = self.examples, self.examples.aus, predictions.to_numpy()
        faces = neutral_faces(examples, self.features, among=np.ones_like(examples.held_out))
        fields: dict[str, Any] = {"asymmetry": self.stage.asymmetry}
        fields["neutral_features"] = faces.mean(axis=0) if len(faces) else None
        if len(predictions):
            # An AU that nobody coded has no errors to go by, and gets the whole scale.
            table = examples.table[examples.held_out].reindex(columns=["subject", *aus])
            fields["intervals"] = calibrate(table, levels, aus)
            if photos := self.stage.distillation():
                fields["intervals"] = widen(
                    fields["intervals"], photos.levels, photos.opinions, aus
                )
            fields["thresholds"] = presence_thresholds(table[aus].to_numpy(), levels, aus)
        return fields

    def _judge(self, predictions: pd.DataFrame) -> tuple[list[str], dict[str, Any]]:
        """The AUs that get their starting weights back, and the figures on held-out subjects."""
        examples, start, coded = self.examples, self.examples.start, self.examples.coded
        table, kept, validation = examples.table[examples.held_out], [], {}
        if start is not None:
            results = compare(table[coded], start[examples.held_out], predictions)
            changed = results.index[results["result"] == IMPROVED] if len(table) else coded
            if len(table):
                log.info("On the held-out subjects:\n%s", as_text(results))
                validation["fine_tuning"] = json.loads(results.to_json())
            others = [au for au in start if au not in changed]
            if others and self._job.recipe.trains_aus_apart:
                log.info("These keep the starting model's weights: %s.", ", ".join(others))
                kept, predictions = others, predictions.assign(**start[others][examples.held_out])
            elif others:
                log.warning(
                    "The backbone was trained, so these changed too: %s.", ", ".join(others)
                )
        if len(table):
            scores = score(table, predictions[coded].to_numpy(), coded)
            validation |= {**scores.to_dict(), "held_out": self._job.names(table)}
            if start is None:
                log.info("On the held-out subjects, who also chose when to stop:\n%s", scores)
        return kept, validation
