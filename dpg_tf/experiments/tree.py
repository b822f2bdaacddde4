"""A Latent Tree from and to files: what `dpg tree` does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from dpg_tf.aus import LEVELS
from dpg_tf.data.bp4d import read_bp4d
from dpg_tf.data.crop_cache import crop_job
from dpg_tf.data.disfa import read_disfa
from dpg_tf.data.table import read_table, with_landmarks
from dpg_tf.errors import InputError
from dpg_tf.evaluation.report import VariantScores
from dpg_tf.evaluation.scores import Scores, refuse_seen, score, shared_aus
from dpg_tf.experiments.run import Outcome, disfa_splits, fera_splits, run_experiment
from dpg_tf.faces.decode import VIDEO_SUFFIXES, is_photo, lazy_frames
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.mesh import ibug68
from dpg_tf.files import atomic_folder, require_vacant, sha256
from dpg_tf.inference.account import Account
from dpg_tf.inference.coded import FrameValues, coded_values
from dpg_tf.inference.observer import ObservedFrame, Observer, hidden_aus
from dpg_tf.inference.spool import spooled
from dpg_tf.labels import UNNAMED, naming_source
from dpg_tf.latent_tree import LatentTree
from dpg_tf.latent_tree.landmarks import TREE_FILE, LandmarkTree
from dpg_tf.plots.report import write_report
from dpg_tf.plots.tree import draw_shapes, draw_tree
from dpg_tf.results.columns import tree_schema
from dpg_tf.results.destination import write_result
from dpg_tf.results.schema import Estimates, row_keys
from dpg_tf.training.job import Split

_VARIANT = "Latent Tree"
_PROTOCOL = "Each frame is scored alone."


@crop_job()
def train_tree(path: Path, out: Path, tree: LatentTree, track: bool = False) -> None:
    with atomic_folder(out) as folder:
        table = read_table(path)
        with naming_source(path):
            _save(LandmarkTree.train(table, tree, track), folder)


def evaluate_tree(
    folder: Path, path: Path, allow_training_subjects: bool = False, report: Path | None = None
) -> Scores:
    if report:
        require_vacant(report)
    model, table = LandmarkTree.load(folder), read_table(path)
    with naming_source(path):
        if not allow_training_subjects:
            refuse_seen(table, model.training_subjects)
        scores = _score(model, table, path)
    if report:
        variants = [VariantScores(_VARIANT, scores, seed=model.tree.seed or 0)]
        write_report(report, variants, table, f"{_VARIANT} on {path.name}", note=_PROTOCOL)
    return scores


def predict_tree(
    folder: Path,
    source: Path,
    out: Path,
    probabilities: bool = False,
    keep_hidden: bool = False,
    overwrite: bool = False,
) -> None:
    """Write the intensities for the rows of a table, or for each frame of a video."""
    model = LandmarkTree.load(folder)

    def rows() -> pa.RecordBatch:
        table = _frames(source, model)
        with naming_source(source):
            posteriors, found = _posteriors(model, table, keep_hidden)
        estimates = Estimates(posteriors @ np.arange(LEVELS), probabilities=posteriors)
        return tree_schema(model.aus, probabilities).batch(row_keys(table, found), estimates)

    about = {"name": folder.resolve(), "version": sha256(folder / TREE_FILE), "aus": [*model.aus]}
    settings = {"probabilities": probabilities, "keep_hidden": keep_hidden}
    Account({str(source): write_result(out, source, about, settings, rows, overwrite)}).report()


@dataclass(frozen=True)
class TreeMethod:
    tree: LatentTree
    out: Path

    def outcomes(self, splits: Sequence[Split]) -> Iterator[Outcome]:
        for split in splits:
            model = LandmarkTree.train(split.train, self.tree)
            _save(model, self.out / split.name)
            scores = _score(model, split.test)
            yield Outcome(
                split.name, [VariantScores(_VARIANT, scores, split.name, self.tree.seed or 0)]
            )

    def protocol(self) -> str:
        return _PROTOCOL


def tree_experiment(
    data_set: str, root: Path, out: Path, tree: LatentTree, track: bool = False, fold: str = "all"
) -> None:
    """Train and test on "disfa" or "fera", and write the trees and a report into `out`."""
    require_vacant(out)
    if data_set == "disfa":
        splits = disfa_splits(read_disfa(root, landmarks=not track), fold)
    else:
        splits = fera_splits(read_bp4d(root, landmarks=not track), "development")
    with atomic_folder(out) as folder, naming_source(root):
        title = f"{_VARIANT} on {root.resolve().name}"
        run_experiment(TreeMethod(tree, folder), splits, folder, title)


def _score(model: LandmarkTree, table: pd.DataFrame, name: object = UNNAMED) -> Scores:
    aus = shared_aus(model.aus, table, name)
    expected = _posteriors(model, table, keep_hidden=False)[0] @ np.arange(LEVELS)
    return score(table, expected[:, [model.aus.index(au) for au in aus]], aus)


def _posteriors(
    model: LandmarkTree, table: pd.DataFrame, keep_hidden: bool
) -> tuple[np.ndarray, np.ndarray]:
    """(rows, AUs, levels), with NaN for what was not measured; and which rows show a face."""
    hidden = np.zeros((len(table), len(model.aus)), bool)
    if model.needs_tracking(table):

        def frame_values(observed: ObservedFrame) -> FrameValues:
            marks = zip(observed.faces, hidden_aus(observed.faces, model.aus), strict=True)
            vectors = [np.r_[face.encoder_input.ravel(), own] for face, own in marks]
            return observed.without_likenesses(), vectors

        def measure(frames: Iterable[Frame], people: int | None) -> Iterator[FrameValues]:
            observer = Observer(lambda image, mesh: ibug68(mesh), people=people)
            for observed, vectors in spooled(map(frame_values, map(observer.observe, frames))):
                yield observer.settled(observed), vectors

        values = coded_values(table, measure, model.mean_shape.size + len(model.aus))
        points, flags = np.hsplit(values, [model.mean_shape.size])
        table, hidden = with_landmarks(table, points.reshape(len(table), -1, 2)), flags == 1
    posteriors = model.predict_proba(table)
    found = np.isfinite(posteriors[:, 0, 0])
    posteriors[hidden & (not keep_hidden)] = np.nan
    return posteriors, found


def _frames(source: Path, model: LandmarkTree) -> pd.DataFrame:
    """The table at `source`, or one of all the frames of the video there."""
    if source.suffix.lower() not in VIDEO_SUFFIXES and not is_photo(source):
        return read_table(source, labelled=False)
    if not model.tracked:
        raise InputError(
            f"{source}: the tree was trained on another tracker's landmarks; give it a table of "
            "those, or train it with --track."
        )
    numbers = [frame.number for frame in lazy_frames(source)]
    return pd.DataFrame({"subject": "", "video": str(source.resolve()), "frame": numbers})


def _save(model: LandmarkTree, folder: Path) -> None:
    model.save(folder)
    draw_tree(model.tree).savefig(folder / "tree.png", dpi=120)
    draw_shapes(model.tree).savefig(folder / "shapes.png", dpi=120)
