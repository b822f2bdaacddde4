"""What `dpg tree` does: it joins the model to the readers, the reports and the pictures."""

from pathlib import Path

import numpy as np
import pandas as pd

from dpg_tf.aus import LEVELS
from dpg_tf.data.table import as_cell_text, read_table
from dpg_tf.errors import InputError
from dpg_tf.evaluation.report import Run
from dpg_tf.evaluation.scores import Scores
from dpg_tf.files import atomic_file, atomic_folder, require_vacant
from dpg_tf.labels import naming_source
from dpg_tf.latent_tree import LatentTree
from dpg_tf.latent_tree.landmarks import LandmarkTree

_VARIANT = "Latent Tree"


def train(path: Path, out: Path, tree: LatentTree, track: bool) -> None:
    with atomic_folder(out) as folder:
        table = read_table(path)
        with naming_source(path):
            _save(LandmarkTree.train(table, tree, track), folder)
    print(out)


def evaluate(model: Path, path: Path, allow_training_subjects: bool, report: Path | None) -> Scores:
    if report:
        require_vacant(report)
    tree, table = LandmarkTree.load(model), read_table(path)
    with naming_source(path):
        scores = tree.evaluate(table, allow_training_subjects)
    if report:
        _report(report, [Run(_VARIANT, scores, seed=tree.tree.seed or 0)], table, path.name)
    return scores


def predict(model: Path, source: Path, out: Path, probabilities: bool) -> None:
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: the output must be a .csv file.")
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out}: is the input, and would be overwritten by the output.")
    tree = LandmarkTree.load(model)
    table = _frames(source, tree)
    with naming_source(source):
        posteriors = tree.predict_proba(table)
    values = {f"{au}_r": posteriors[:, i] @ np.arange(LEVELS) for i, au in enumerate(tree.aus)}
    if probabilities:
        names = [f"{au}_p{level}" for au in tree.aus for level in range(LEVELS)]
        values |= zip(names, posteriors.reshape(len(table), -1).T, strict=True)
    keys = {key: as_cell_text(table[key]) for key in ("subject", "video")}
    keys |= {"frame": table["frame"], "success": np.isfinite(posteriors[:, 0, 0]).astype(int)}
    with atomic_file(out) as draft:
        pd.DataFrame(keys | values).round(4).to_csv(draft, index=False)


def disfa(root: Path, fold: str, out: Path, tree: LatentTree, track: bool) -> None:
    from dpg_tf.data.disfa import FOLDS, read_disfa, split

    require_vacant(out)
    table = read_disfa(root, landmarks=not track)
    folds = FOLDS if fold == "all" else [int(fold)]
    _experiment(root, table, {f"fold{n}": split(table, n) for n in folds}, out, tree)


def fera(root: Path, out: Path, tree: LatentTree, track: bool) -> None:
    from dpg_tf.data.bp4d import read_bp4d, split

    require_vacant(out)
    table = read_bp4d(root, landmarks=not track)
    _experiment(root, table, {"development": split(table)}, out, tree)


def _experiment(
    root: Path,
    table: pd.DataFrame,
    splits: dict[str, tuple[pd.DataFrame, pd.DataFrame]],
    out: Path,
    tree: LatentTree,
) -> None:
    runs = []
    with atomic_folder(out) as folder, naming_source(root):
        for name, (training, test) in splits.items():
            model = LandmarkTree.train(training, tree)
            _save(model, folder / name)
            runs.append(Run(_VARIANT, model.evaluate(test), name, tree.seed or 0))
            print(f"{name}\n{runs[-1].scores}\n")
        _report(folder, runs, table, root.resolve().name)
    print(out / "report.md")


def _frames(source: Path, tree: LandmarkTree) -> pd.DataFrame:
    """The table at `source`, or one of all the frames of the video there."""
    from dpg_tf.faces.decode import VIDEO_SUFFIXES, is_photo, read_frames

    if source.suffix.lower() not in VIDEO_SUFFIXES and not is_photo(source):
        return read_table(source, labelled=False)
    if not tree.tracked:
        raise InputError(
            f"{source}: the tree was trained on another tracker's landmarks; give it a table of "
            "those, or train it with --track."
        )
    numbers = [frame.number for frame in read_frames(source)]
    return pd.DataFrame({"subject": "", "video": str(source.resolve()), "frame": numbers})


def _save(model: LandmarkTree, folder: Path) -> None:
    from dpg_tf.plots.tree import draw_shapes, draw_tree  # matplotlib is slow to import

    model.save(folder)
    draw_tree(model.tree).savefig(folder / "tree.png", dpi=120)
    draw_shapes(model.tree).savefig(folder / "shapes.png", dpi=120)


def _report(folder: Path, runs: list[Run], table: pd.DataFrame, data: str) -> None:
    from dpg_tf.plots.report import write_report

    write_report(folder, runs, table, f"Latent Tree on {data}", note="Each frame is scored alone.")
