"""A Latent Tree over the aligned landmarks of a label table, and its model folder."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from dpg_tf.data.header import coordinate_names, is_coordinate
from dpg_tf.data.shapes import align, mean_shape
from dpg_tf.data.table import au_columns, landmarks
from dpg_tf.errors import InputError
from dpg_tf.files import reading_json, write_json
from dpg_tf.latent_tree.estimator import LatentTree
from dpg_tf.latent_tree.storage import KIND
from dpg_tf.models.subjects import hash_subjects

log = logging.getLogger(__name__)

TREE_FILE, LANDMARKS_FILE = "tree.json", "landmarks.json"
FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class LandmarkTree:
    """`tree` reads all x, then all y, of landmarks aligned to `mean_shape`.

    Tables are clean ones, from `read_table`. `tracked` says that the training landmarks came from
    our tracker, which will then find them for any table that lacks such landmarks.
    `training_subjects` are hashes of their names.
    """

    tree: LatentTree
    aus: tuple[str, ...]
    mean_shape: np.ndarray
    training_subjects: tuple[str, ...]
    tracked: bool

    @classmethod
    def train(cls, table: pd.DataFrame, tree: LatentTree, track: bool = False) -> Self:
        """Fit a copy of `tree` to the table's landmarks; to our tracker's if none or `track`."""
        track = track or not _point_count(table)
        points = _tracked(table) if track else landmarks(table)
        mean = mean_shape(points)
        features, labels = flattened(align(points, mean)), table[au_columns(table)]
        used = ~np.isnan(features).all(axis=1) & labels.notna().any(axis=1).to_numpy()
        if not used.any():
            raise InputError("no frame has both a face and a label.")
        coded = labels[used].dropna(axis=1, how="all")
        if uncoded := list(labels.columns.difference(coded.columns)):
            log.warning("Left out, since no face has a label for them: %s.", ", ".join(uncoded))
        subjects = hash_subjects(table["subject"].unique())
        log.info(
            "Fitting a Latent Tree to %s frames of %d subjects.", f"{used.sum():,}", len(subjects)
        )
        named = pd.DataFrame(features[used], columns=coordinate_names(len(mean)))
        return cls(replace(tree).fit(named, coded), tuple(coded.columns), mean, subjects, track)

    def needs_tracking(self, table: pd.DataFrame) -> bool:
        return self.tracked and _point_count(table) != len(self.mean_shape)

    def features(self, table: pd.DataFrame) -> np.ndarray:
        """(rows, coordinates), all NaN in a row that shows no face."""
        points = _tracked(table) if self.needs_tracking(table) else landmarks(table)
        return flattened(align(points, self.mean_shape))

    def predict_proba(self, table: pd.DataFrame) -> np.ndarray:
        """(rows, AUs, levels), NaN in a row that shows no face."""
        features = self.features(table)
        probabilities = self.tree.predict_proba(features)
        probabilities[np.isnan(features).all(axis=1)] = np.nan
        return probabilities

    def save(self, folder: Path) -> None:
        self.tree.save(folder / TREE_FILE)
        rest = {name: value for name, value in vars(self).items() if name != "tree"}
        write_json(folder / LANDMARKS_FILE, rest, FORMAT_VERSION)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        if not (folder / LANDMARKS_FILE).is_file():
            raise InputError(
                f"{folder}: is not a Latent Tree's folder, as it has no {LANDMARKS_FILE}; "
                "`dpg tree train` writes one."
            )
        tree = LatentTree.load(folder / TREE_FILE)
        with reading_json(folder / LANDMARKS_FILE, FORMAT_VERSION, KIND) as content:
            mean = np.array(content["mean_shape"], np.float32).reshape(tree.n_features_in_ // 2, 2)
            subjects = hash_subjects(content["training_subjects"])  # format 1 has their names
            return cls(tree, tuple(content["aus"]), mean, subjects, content["tracked"])


def flattened(points: np.ndarray) -> np.ndarray:
    """(rows, points, 2) as (rows, coordinates), in the order of the table's columns."""
    return np.concatenate([points[..., 0], points[..., 1]], axis=1)


def _point_count(table: pd.DataFrame) -> int:
    return sum(map(is_coordinate, table.columns)) // 2


def _tracked(table: pd.DataFrame) -> np.ndarray:
    from dpg_tf.data.crops import track_landmarks  # spares other tables the face models

    if (table["video"] == "").all():
        raise InputError("has neither landmarks (x_0.., y_0..) that fit nor a `video` to track.")
    return track_landmarks(table)
