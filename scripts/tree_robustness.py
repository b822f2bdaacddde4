"""Compare a Latent Tree with support vector regression as features go missing or turn to noise.

Every second subject of the table is for testing. In each test frame a random share of the aligned,
z-scored coordinates is removed (SVR gets the training mean instead) or replaced with draws from
Normal(0, 1). Needs scikit-learn.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from dpg_tf import LatentTree
from dpg_tf.cli.guard import guarded
from dpg_tf.data import SAMPLE
from dpg_tf.data.collection import split_rows
from dpg_tf.data.table import read_table
from dpg_tf.errors import InputError
from dpg_tf.evaluation.metrics import defined_mean, icc
from dpg_tf.files import atomic_file
from dpg_tf.latent_tree.landmarks import LandmarkTree

SHARES = np.arange(10) / 10
SVR_FRAMES = 3000  # its time grows with the square of the training frames
TEST_FRAMES = 2000


def faces(
    model: LandmarkTree, table: pd.DataFrame, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The features and labels of at most `most` rows that show a face."""
    features = model.features(table)
    rows = rng.permutation(np.flatnonzero(~np.isnan(features).all(axis=1)))[:most]
    return features[rows].astype(float), table[list(model.aus)].to_numpy()[rows]


def sweep(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The mean ICC for each share of damaged features (rows), and each damage and model."""
    rng = np.random.default_rng(seed)
    tested = table["subject"].isin(table["subject"].unique()[1::2])
    training, test = split_rows(table, tested, "The experiment")
    model = LandmarkTree.train(training, LatentTree(seed=seed))

    features, labels = faces(model, training, SVR_FRAMES, rng)
    scaler = StandardScaler().fit(features)
    inputs = np.nan_to_num(scaler.transform(features))
    machines = [SVR().fit(inputs[~np.isnan(au)], au[~np.isnan(au)]) for au in labels.T]
    predictors = {
        "Latent Tree": lambda z: model.tree.predict(scaler.inverse_transform(z)),
        "SVR": lambda z: np.column_stack([svr.predict(np.nan_to_num(z)) for svr in machines]),
    }

    features, labels = faces(model, test, TEST_FRAMES, rng)
    clean, luck = scaler.transform(features), rng.random(features.shape)
    results = {}
    for damage, substitute in {"missing": np.nan, "noisy": rng.normal(size=clean.shape)}.items():
        for name, predict in predictors.items():
            damaged = (np.where(luck < share, substitute, clean) for share in SHARES)
            scores = [icc(labels, predict(z).clip(0, 5)) for z in damaged]
            results[damage, name] = defined_mean(scores)
    return pd.DataFrame(results, pd.Index(SHARES, name="share"))


def draw(results: pd.DataFrame, data: str) -> Figure:
    figure = Figure((8, 3.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, damage in zip(panels, results.columns.unique(0), strict=True):
        for name, scores in results[damage].items():
            axes.plot(scores, "o-", label=name, markersize=4)
        axes.set_xlabel(f"Share of {damage} coordinates")
        axes.grid(alpha=0.3)
    panels[0].set(ylabel="Mean ICC(3,1)", ylim=(min(0, results.min(axis=None)), None))
    panels[0].legend()
    figure.suptitle(f"Unseen subjects of {data}", parse_math=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("table", nargs="?", type=Path, help="a label table (default: the simulated sample)")
    add("--name", help="what the plot's title calls the data (default: the table's name)")
    add("-o", "--out", type=Path, default="tree_robustness.png", help="default: %(default)s")
    add("--seed", type=int, default=0)
    add("--overwrite", action="store_true", help="replace the picture if it exists")
    args = parser.parse_args()
    if args.out.exists() and not args.overwrite:
        raise InputError(f"{args.out}: already exists; name another file or use --overwrite.")
    results = sweep(read_table(args.table or SAMPLE / "labels.csv"), args.seed)
    print(results.round(3).to_string())
    name = args.name or (args.table.name if args.table else "the simulated sample")
    with atomic_file(args.out) as draft:
        draw(results, name).savefig(draft, dpi=110)


if __name__ == "__main__":
    raise SystemExit(guarded(main))
