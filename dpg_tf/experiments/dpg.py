"""The paper's experiments: folds, seeds and the variants of Table 2, scored on test subjects."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.data.cache import fingerprint
from dpg_tf.evaluation.metrics import defined_mean
from dpg_tf.evaluation.report import VariantScores
from dpg_tf.evaluation.run import predict_table
from dpg_tf.evaluation.scores import Scores, refuse_seen, score
from dpg_tf.experiments.run import Outcome
from dpg_tf.files import atomic_file, sha256
from dpg_tf.inference.pipeline import in_rows
from dpg_tf.inference.sequences import state_ids
from dpg_tf.models.info import INFO_FILE, read_info
from dpg_tf.models.runner import open_runner
from dpg_tf.training.backbone import read_out
from dpg_tf.training.cpu_time import announce_cpu_time
from dpg_tf.training.devices import Devices
from dpg_tf.training.job import Job, Options, Split, table_key
from dpg_tf.training.pipeline import already_trained
from dpg_tf.training.run import Run
from dpg_tf.training.workspace import Workspace, open_workspace

log = logging.getLogger(__name__)

TEST_WINDOW = 8
_CARRIED, _DEFAULT = "carried", "Default model"
_CHUNK = 512


@dataclass
class DpgMethod:
    """Models go into `out`, and what is finished there is not repeated."""

    options: Options
    out: Path
    description: str
    devices: Devices
    seeds: Sequence[int] = (0,)
    ablation: bool = False
    overwrite: bool = False
    with_default: bool = False
    """Also score the packaged model as it is, which has learnt nothing from these subjects."""
    _carried: list[Scores] = field(default_factory=list, init=False)

    def model_folder(self, split: Split, seed: int) -> Path:
        return self.out / (f"{split.name}-seed{seed}" if seed else split.name)

    def outcomes(self, splits: Sequence[Split]) -> Iterator[Outcome]:
        """Check every job, then train and test each in turn."""
        devices, plans = self.devices, []
        for seed in self.seeds:
            for split in splits:
                if self.options.start:
                    refuse_seen(split.test, self.options.start.training_subjects)
                job, model = Job(split.train, self.options, seed), self.model_folder(split, seed)
                done = devices.from_chief(partial(already_trained, job, model, self.overwrite))
                plans.append((job, split, model, done))
        if not devices.gpus:
            announce_cpu_time([job for job, *_, done in plans if not done])

        for job, split, model, done in plans:
            with open_workspace(self._work_folder(model), devices) as workspace:
                key = fingerprint(job.key, table_key(split.test, job.recipe), self.ablation)
                saved = workspace.folder / f"predictions-{key}.npz"
                if not (done and workspace.has(saved)):
                    log.info("%s: TensorBoard logs are in %s", model, workspace.folder / "logs")
                    predictions = self._predict(job, split.test, workspace, model, done)
                    devices.from_chief(partial(_save, saved, predictions))
            yield self._outcome(split, job.seed, model, saved)

    def protocol(self) -> str:
        means = defined_mean(np.transpose([[s.mean_icc, s.mean_mae] for s in self._carried]))
        return (
            f"Test videos are cut into independent windows of {TEST_WINDOW} frames, as in the "
            "paper. With its state carried through the coded frames of each video, DPG has a "
            f"mean ICC of {means[0]:.3f} and a mean MAE of {means[1]:.3f}."
        ) + self.with_default * (
            " The default model is the packaged one, with no training on this data. It learnt "
            "from thousands of rendered people, whereas a model of a few memorises their faces."
        )

    def export(self, model: Path, base: Path) -> Path:
        """The model's version under `base`: a new one, unless an earlier run's is still there."""
        from dpg_tf.serving.export import export_model

        record = self._work_folder(model) / f"exported-{sha256(model / INFO_FILE)[:16]}.txt"
        version = Path(record.read_text()) if record.exists() else None
        if not (version and version.is_dir() and version.parent == base.resolve()):
            version = export_model(model, base).resolve()
            record.write_text(str(version))
        return base / version.name

    def _work_folder(self, model: Path) -> Path:
        return self.out / "work" / model.name

    def _outcome(self, split: Split, seed: int, model: Path, saved: Path) -> Outcome:
        outputs = read_info(model).aus
        aus = [au for au in outputs if au in split.test]
        with np.load(saved) as file:
            tables = {name: pd.DataFrame(values, columns=outputs) for name, values in file.items()}
        if self.with_default:
            default = open_runner()
            values = predict_table(default, split.test, TEST_WINDOW, keep_hidden=True)
            tables = {_DEFAULT: pd.DataFrame(values, columns=default.info.aus)} | tables
        scores = {name: score(split.test, table[aus], aus) for name, table in tables.items()}
        self._carried.append(scores.pop(_CARRIED))
        return Outcome(
            str(model), [VariantScores(*pair, split.fold, seed) for pair in scores.items()]
        )

    def _predict(
        self, job: Job, test: pd.DataFrame, workspace: Workspace, model: Path, is_saved: bool
    ) -> dict[str, np.ndarray]:
        """Each variant's (rows, M) test predictions. DPG is saved as `model`."""
        run = Run(job, workspace)
        dpg = run.head("DPG")
        if not is_saved:
            run.save(dpg, model, self.overwrite, self.description)
        features, found = run.stage.features(test)
        rows, sequences = np.arange(found.sum()), state_ids(test[found])
        windows = state_ids(test[found], TEST_WINDOW)

        predictions = {}
        if self.ablation:
            readout, chunks = run.stage.readout(), np.array_split(rows, len(rows) // _CHUNK + 1)
            alone = [read_out(features.read(chunk), *readout) for chunk in chunks]
            predictions[run.stage.name] = np.concatenate(alone).clip(0, MAX_LEVEL)
            for variant in [name for name in run.graphs if name != "DPG"]:
                predictions[variant] = run.head(variant).predict(features, rows, windows)
        if job.options.init:  # some of its AUs have their starting weights back
            runner = open_runner(model)
            for name, window in (("DPG", TEST_WINDOW), (_CARRIED, None)):
                predictions[name] = predict_table(runner, test, window, keep_hidden=True)[found]
        else:
            predictions["DPG"] = dpg.predict(features, rows, windows)
            predictions[_CARRIED] = dpg.predict(features, rows, sequences)
        return {name: in_rows(values, found) for name, values in predictions.items()}


def _save(path: Path, predictions: dict[str, np.ndarray]) -> None:
    with atomic_file(path) as draft:
        np.savez(draft, allow_pickle=False, **predictions)
