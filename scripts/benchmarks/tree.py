"""Latent Trees, beside scikit-learn's Gaussian mixture: a single hidden node, with no search."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sklearn.mixture import GaussianMixture

from benchmarks.landmark_sets import moving_points
from benchmarks.measure import Result, best_seconds, run_python, seconds
from dpg_tf import LatentTree
from dpg_tf.aus import BP4D_AUS
from dpg_tf.data.shapes import align, mean_shape
from dpg_tf.data.table import landmarks, write_table
from dpg_tf.latent_tree.landmarks import flattened

_MIXTURE = "a 10-state mixture"


def run(work: Path) -> Iterator[Result]:
    yield from _python()
    yield from _command_line(work)


def _python() -> Iterator[Result]:
    for frames, points in ((1_000, 5), (1_000, 49), (10_000, 49)):
        table = moving_points(frames, points, seed=1)
        shapes = landmarks(table)
        features = flattened(align(shapes, mean_shape(shapes))).astype(float)
        tree, mixture = LatentTree(), GaussianMixture(10, covariance_type="diag", random_state=0)
        took = seconds(partial(tree.fit, features, table[list(BP4D_AUS)]))
        ratio = took / best_seconds(partial(mixture.fit, features), repeats=1)
        case = f"`fit`, {frames:,} frames of {2 * points} coordinates and 5 AUs"
        yield Result(case, took, "s", ratio, f"the time of {_MIXTURE}")

    for many in (features, features.repeat(10, axis=0)):
        took = best_seconds(partial(tree.predict, many), repeats=2)
        ratio = best_seconds(partial(mixture.predict_proba, many), repeats=2) / took
        case = f"`predict`, {len(many):,} frames of 98 coordinates"
        yield Result(case, len(many) / took, "frames/s", ratio, f"the rate of {_MIXTURE}")


def _command_line(work: Path) -> Iterator[Result]:
    smallest: dict[str, float] = {}
    for frames in (5_000, 50_000):
        table, model = work / f"{frames}.csv", work / f"{frames}"
        write_table(moving_points(frames, points=15, seed=2), table)
        commands: dict[str, tuple[str | Path, ...]] = {
            "train": (table, "--out", model),
            "evaluate": (model, table, "--allow-training-subjects"),
            "predict": (model, table, "-o", work / f"predicted-{frames}.csv"),
        }
        for action, arguments in commands.items():
            took, peak = run_python("-m", "dpg_tf", "tree", action, *arguments)
            ratio = took / smallest.setdefault(action, took)
            case = f"`dpg tree {action}`, {frames:,} frames of 30 coordinates"
            yield Result(case, took, "s", ratio, "the time for 5,000 frames", peak)
