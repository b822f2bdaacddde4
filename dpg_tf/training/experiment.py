"""The paper's experiments: folds, seeds and the variants of Table 2, scored on test subjects."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.data.cache import fingerprint
from dpg_tf.evaluation import report
from dpg_tf.evaluation.scores import Scores, refuse_seen, score
from dpg_tf.files import atomic_file
from dpg_tf.labels import sequence_ids
from dpg_tf.models.info import read_info
from dpg_tf.training.devices import Devices
from dpg_tf.training.forecast import announce_cpu_time
from dpg_tf.training.job import Job, Options, Split, table_key
from dpg_tf.training.pipeline import already_trained
from dpg_tf.training.pixels import read_out
from dpg_tf.training.run import Run
from dpg_tf.training.workspace import Workspace, open_workspace

log = logging.getLogger(__name__)

TEST_WINDOW = 8
_CARRIED = "carried"
_CHUNK = 512


@dataclass(frozen=True)
class Outcome:
    """One split and seed.

    Attributes:
        runs: Each variant's scores in windows of 8 frames; the last is DPG's.
        carried: DPG's scores with its state carried through each video, as prediction runs it.
    """

    model: Path
    work: Path
    runs: list[report.Run]
    carried: Scores


@dataclass(frozen=True)
class Experiment:
    splits: Sequence[Split]
    options: Options
    out: Path
    description: str
    seeds: Sequence[int] = (0,)
    ablation: bool = False
    overwrite: bool = False

    def outcomes(self, devices: Devices) -> Iterator[Outcome]:
        """Check every job, then train and test each in turn. What is finished is not repeated."""
        plans = []
        for seed in self.seeds:
            for split in self.splits:
                if self.options.start:
                    refuse_seen(split.test, self.options.start.training_subjects)
                job = Job(split.train, self.options, seed)
                model = self.out / (f"{split.name}-seed{seed}" if seed else split.name)
                done = devices.from_chief(partial(already_trained, job, model, self.overwrite))
                plans.append((job, split, model, done))
        if not devices.gpus:
            announce_cpu_time([job for job, *_, done in plans if not done])

        for job, split, model, done in plans:
            with open_workspace(self.out / "work" / model.name, devices) as workspace:
                key = fingerprint(job.key, table_key(split.test, job.recipe), self.ablation)
                saved = workspace.folder / f"predictions-{key}.npz"
                if not (done and workspace.has(saved)):
                    log.info("%s: TensorBoard logs are in %s", model, workspace.folder / "logs")
                    predictions = self._predict(job, split.test, workspace, None if done else model)
                    devices.from_chief(partial(_save, saved, predictions))
            yield _outcome(split, job.seed, model, saved)

    def _predict(
        self, job: Job, test: pd.DataFrame, workspace: Workspace, model: Path | None
    ) -> dict[str, np.ndarray]:
        """Each variant's (rows, M) test predictions. DPG is saved as `model`, if that is given."""
        run = Run(job, workspace)
        dpg = run.head("DPG")
        if model:
            run.save(dpg, model, self.overwrite, self.description)
        features, found = run.stage.features(test)
        rows, sequences = np.arange(found.sum()), sequence_ids(test[found])
        windows = np.cumsum((rows - sequences.searchsorted(sequences)) % TEST_WINDOW == 0)

        predictions = {}
        if self.ablation:
            readout, chunks = run.stage.readout(), np.array_split(rows, len(rows) // _CHUNK + 1)
            alone = [read_out(features.read(chunk), *readout) for chunk in chunks]
            predictions[run.stage.name] = np.concatenate(alone).clip(0, MAX_LEVEL)
            for variant in [name for name in run.graphs if name != "DPG"]:
                predictions[variant] = run.head(variant).predict(features, rows, windows)
        predictions["DPG"] = dpg.predict(features, rows, windows)
        predictions[_CARRIED] = dpg.predict(features, rows, sequences)
        return {name: _in_all_rows(values, found) for name, values in predictions.items()}


def _in_all_rows(values: np.ndarray, found: np.ndarray) -> np.ndarray:
    whole = np.full((len(found), values.shape[1]), np.nan, np.float32)
    whole[found] = values
    return whole


def _save(path: Path, predictions: dict[str, np.ndarray]) -> None:
    with atomic_file(path) as draft:
        np.savez(draft, allow_pickle=False, **predictions)


def _outcome(split: Split, seed: int, model: Path, saved: Path) -> Outcome:
    info = read_info(model)
    with np.load(saved) as file:
        predictions = dict(file)
    carried = score(split.test, predictions.pop(_CARRIED), info.aus, info.intervals)
    runs = [
        report.Run(variant, score(split.test, values, info.aus), split.fold, seed)
        for variant, values in predictions.items()
    ]
    return Outcome(model, saved.parent, runs, carried)
