"""How well the best network at each frame weight predicts the labels of held-out subjects."""

import argparse

import numpy as np
import pandas as pd

from dpg_tf.aus import LEVELS
from dpg_tf.cli.guard import guarded
from dpg_tf.data.table import au_columns, read_table
from dpg_tf.errors import InputError
from dpg_tf.graphs import GraphPosterior, learn_graphs

FOLDS = 3
WEIGHTS = (1, 0.1, 0.01, "auto", 0.003)


def log_likelihood(
    posterior: GraphPosterior, train: pd.DataFrame, test: pd.DataFrame, count: float
) -> float:
    """Nats a test frame, with posterior mean parameters in which a frame counts for `count`."""
    both = pd.concat([train, test], ignore_index=True)
    counts = pd.Series(count * (both.index < len(train)))

    def count_in_cell(aus: list[str]) -> np.ndarray:
        keys = [np.zeros(len(both)), *(both[au] for au in aus)]
        return counts.groupby(keys).transform("sum").to_numpy()[len(train) :]

    total = 0.0
    for child, is_parent in zip(posterior.names, posterior.best_dag.T, strict=True):
        parents = [posterior.names[node] for node in np.flatnonzero(is_parent)]
        chance = (count_in_cell([*parents, child]) + 1) / (count_in_cell(parents) + LEVELS)
        total += np.log(chance).mean()
    return total


def compare(table: pd.DataFrame) -> pd.DataFrame:
    """Means over three folds of subjects, a row for each frame weight."""
    table = table.dropna(subset=au_columns(table))
    subject, subjects = pd.factorize(table["subject"])
    if len(subjects) < FOLDS:
        raise InputError(f"needs {FOLDS} subjects with complete rows; found {len(subjects)}.")
    rows = []
    for fold in range(FOLDS):
        train, test = table[subject % FOLDS != fold], table[subject % FOLDS == fold]
        for weight in WEIGHTS:
            posterior = learn_graphs(train, None, weight, "exact")
            rows.append(
                {
                    "frame_weight": weight,
                    "used": posterior.frame_weight,
                    "graphs": len(posterior.probs),
                    "top edges": len(posterior.edges()),
                    "weighted counts": log_likelihood(
                        posterior, train, test, posterior.frame_weight
                    ),
                    "full counts": log_likelihood(posterior, train, test, 1),
                }
            )
    return pd.DataFrame(rows).groupby("frame_weight", sort=False).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", metavar="TABLE.csv", help="a label table with up to 16 AUs")
    print(compare(read_table(parser.parse_args().table)).round(4).to_string())


if __name__ == "__main__":
    raise SystemExit(guarded(main))
