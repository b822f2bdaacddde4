"""What is to be trained, checked before any long work. Imports no TensorFlow."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.data.cache import fingerprint
from dpg_tf.data.crops import load_crops
from dpg_tf.data.footage import stamp
from dpg_tf.data.table import clean_table, landmarks, read_table
from dpg_tf.errors import InputError
from dpg_tf.files import sha256
from dpg_tf.graphs.score import MAX_AUS
from dpg_tf.inference.sources import Inputs
from dpg_tf.labels import ONLY_PRESENCE, UNNAMED, Problems, au_columns
from dpg_tf.models.info import INFO_FILE, ModelInfo, model_folder, read_info
from dpg_tf.models.subjects import recording_name
from dpg_tf.training.examples import Examples, near_labels, with_skipped_frames
from dpg_tf.training.frames import CropSource
from dpg_tf.training.recipes import Recipe, choose_recipe
from dpg_tf.training.unlabelled import footage_table

log = logging.getLogger(__name__)

_FEWEST_POINTS = 3
_SEEDS = 2**32


@dataclass(frozen=True)
class Options:
    """How to train, as a user gives it; `pipeline.train` describes each option."""

    recipe: str | None = None
    features: str | None = None
    init: str | Path | None = None
    weights: str | Path | None = None
    settings: dict[str, Any] | None = None
    unlabelled: Inputs | None = None

    def __post_init__(self) -> None:
        if self.unlabelled and (self.chosen.on_landmarks or self.chosen.per_au):
            raise InputError("Unlabelled footage needs a recipe with one backbone, on pixels.")
        if self.weights and not Path(self.weights).is_file():
            raise InputError(f"{self.weights}: there is no such weights file.")
        if self.weights and (self.chosen.on_landmarks or not self.chosen.pretrained):
            raise InputError(f"{self.weights}: these settings use no ImageNet weights.")

    @property
    def init_folder(self) -> Path:
        return model_folder(None if self.init == "default" else self.init)

    @cached_property
    def start(self) -> ModelInfo | None:
        """The model to fine-tune."""
        return read_info(self.init_folder) if self.init else None

    @cached_property
    def chosen(self) -> Recipe:
        start = self.start.architecture if self.start else None
        made_with = self.start.recipe.get("name") if self.start else None
        return choose_recipe(self.recipe, self.features, start, self.settings or {}, made_with)


@dataclass(frozen=True)
class Split:
    """Training and test rows. `name` is that of the model's folder; `fold` is for the report."""

    name: str
    fold: int | str
    train: pd.DataFrame
    test: pd.DataFrame


class Job:
    """A checked label table, the options and a seed: all that decides the trained model."""

    def __init__(self, table: str | Path | pd.DataFrame, options: Options, seed: int) -> None:
        if not 0 <= seed < _SEEDS:
            raise InputError(f"seed must be from 0 to {_SEEDS - 1}; got {seed}.")
        self.options, self.recipe, self.seed = options, options.chosen, seed
        self.source = UNNAMED if isinstance(table, pd.DataFrame) else str(table)
        self.table, key = self._read(table)
        self.unlabelled = footage_table(options.unlabelled) if options.unlabelled else None
        self.inputs_key = fingerprint(
            key,
            None if self.unlabelled is None else table_key(self.unlabelled, self.recipe),
            seed,
            sha256(options.init_folder / INFO_FILE) if options.init else None,
            sha256(Path(options.weights)) if options.weights else None,
        )
        self.key = fingerprint(self.inputs_key, asdict(self.recipe))

    def _read(self, table: str | Path | pd.DataFrame) -> tuple[pd.DataFrame, str]:
        """The rows to train on, and a key to them and their pictures."""
        videos = not self.recipe.on_landmarks
        if isinstance(table, pd.DataFrame):
            table = clean_table(table, videos=videos)
        else:
            table = read_table(table, videos=videos)
        self._check(table)
        table = near_labels(with_skipped_frames(table) if videos else table, self.recipe.window)
        return table, table_key(table, self.recipe)

    def _check(self, table: pd.DataFrame) -> None:
        problems, aus = Problems(self.source), au_columns(table)
        if not aus:
            problems.add(ONLY_PRESENCE)
        elif not (table[aus] > 0).any(axis=None):
            problems.add("has no label above 0, so there is nothing to learn")
        if len(aus) > MAX_AUS:
            problems.add(f"has {len(aus)} AUs; the limit is {MAX_AUS}")
        if self.recipe.on_landmarks:
            points = landmarks(table[:1]).shape[1] if "x_0" in table else 0
            if points < _FEWEST_POINTS:
                problems.add(
                    f"needs at least {_FEWEST_POINTS} landmarks: x_0, x_1, .. y_0, y_1, .."
                )
            elif (start := self.options.start) and points != start.architecture.size:
                size = start.architecture.size
                problems.add(f"has {points} landmarks, and the model to fine-tune takes {size}")
        problems.raise_any()

    def faces(self) -> tuple[CropSource, np.ndarray | None]:
        """The crop of each row of the table, and the asymmetry of its AUs if that is known."""
        return load_crops(self.table, self.recipe.size, self.recipe.border), None

    def graph_labels(self, table: pd.DataFrame) -> pd.DataFrame:
        """What the graphs learn from, out of the examples' `table`."""
        return table[["subject", "video", "frame", *au_columns(table)]]

    def correct(self, levels: pd.DataFrame) -> pd.DataFrame:
        """Pseudo-labels, indexed by their rows of `unlabelled`, put right by what else is known."""
        return levels

    def names(self, table: pd.DataFrame) -> list[str]:
        """The subjects of some rows, whom a test of the model must leave out."""
        return table["subject"].unique().tolist()

    def recordings(self) -> list[str]:
        """Likewise, the unlabelled footage."""
        videos = [] if self.unlabelled is None else self.unlabelled["video"].unique()
        return list(map(recording_name, videos))

    def examples(
        self, found: np.ndarray, start: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    ) -> Examples:
        """The rows that `found` marks as showing a face. Says what training will make of them.

        `start` gives the intensities for those rows from the model to fine-tune.
        """
        table = self.table[found].reset_index(drop=True)
        highest = table[au_columns(table)].max()
        if not (highest > 0).any():
            raise InputError(f"{self.source}: no frame with a label above 0 shows a face.")
        if unknown := list(highest.index[highest.isna()]):
            log.warning("Not learnt, for want of any label: %s.", ", ".join(unknown))
        if absent := list(highest.index[highest == 0]):
            log.warning("Never above 0, so the model cannot learn: %s.", ", ".join(absent))
        table = table.drop(columns=unknown)
        examples = Examples(table, self.recipe.held_out, self.seed, start(table) if start else None)
        log.info(
            "Training on %s frames of %d subject(s); %s more show no face.",
            *(f"{len(table):,}", table["subject"].nunique(), f"{np.sum(~found):,}"),
        )
        if len(held_out := table["subject"][examples.held_out].unique()):
            purpose = "check each AU" if start else "stop early"
            log.info("Held out, to %s and to calibrate intervals: %s.", purpose, _some(held_out))
            if len(held_out) == 1:
                log.info("Intervals from one person's errors may cover less of another's labels.")
        elif self.recipe.held_out and start:
            raise InputError(
                f"{self.source}: fine-tuning checks each AU on a held-out person, so it needs two "
                "subjects who show an AU. Code another, or train unchecked with --set held_out=0."
            )
        elif self.recipe.held_out:
            log.warning("No subject can be spared, so there is no early stopping or interval.")
        return examples

    def is_done(self, folder: Path) -> bool:
        """Whether `folder` holds the model of this very job."""
        return (folder / INFO_FILE).is_file() and read_info(folder).recipe.get("job") == self.key


def table_key(table: pd.DataFrame, recipe: Recipe) -> str:
    """A hash of the table's cells, and of the files of its videos if the recipe reads them."""
    cells = hashlib.sha256(pd.util.hash_pandas_object(table, index=False).to_numpy().data)
    videos = [] if recipe.on_landmarks else table.groupby("video", sort=False)["frame"]
    stamps = [stamp(Path(video), frames.to_numpy()) for video, frames in videos]
    return fingerprint(list(table.columns), cells.hexdigest(), stamps)


def _some(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + ", ..." * (len(names) > most)
