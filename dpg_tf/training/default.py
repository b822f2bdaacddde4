"""The default model's data: rendered people for the labels, and real photos with none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.aus import face_part
from dpg_tf.data.cache import code_key, fingerprint
from dpg_tf.data.crop_cache import crop_job
from dpg_tf.data.crops import Crops, load_crops
from dpg_tf.errors import InputError
from dpg_tf.models.folder import check_destination
from dpg_tf.simulate import corpus
from dpg_tf.simulate.corpus import Corpus, Script
from dpg_tf.simulate.portrait import Portrait
from dpg_tf.simulate.rig import read_rig
from dpg_tf.training.devices import Devices
from dpg_tf.training.frames import CropSource, mesh_in_crop
from dpg_tf.training.job import Job, Options
from dpg_tf.training.recipes import Recipe
from dpg_tf.training.run import Run
from dpg_tf.training.unlabelled import footage_table
from dpg_tf.training.workspace import open_workspace

DESCRIPTION = (
    "Trained on rendered faces with known AUs, and on real photos with none. Its 0-5 scale comes "
    "from the ICT-FaceKit rig and has not been compared with human FACS coding."
)
_AGE_GROUPS = {"40-49": 1, "50-59": 2, "60-69": 3, "more than 70": 3}
_SHUT, _OPEN_GAIN = 4.8, 0.45
_SETTINGS = {"encoder_epochs": 4.5, "student_epochs": 18, "rounds": 2, "head_epochs": 40}
_SETTINGS |= {"held_out": 0.08}
SCRIPTS = (corpus.photos,) * 6500 + (corpus.clip,) * 300
"""What each rendered person does."""


@crop_job()
def train_default(
    rig: Path,
    photos: Path,
    labels: Path,
    shut_eyes: Path,
    out: Path,
    work: Path,
    seed: int = 1,
    overwrite: bool = False,
    scripts: Sequence[Script] = SCRIPTS,
    settings: dict[str, Any] | None = None,
) -> None:
    """Train the `default` recipe. Each stage keeps its result in `work`, so a run resumes.

    `labels` is FairFace's table, for its ages, and `shut_eyes` marks the photos with shut eyes.
    """
    check_destination(out, overwrite)
    notes = pd.read_csv(labels).merge(pd.read_csv(shut_eyes), "left", "file")
    notes = notes[[Path(file).parent.name == photos.name for file in notes["file"]]]
    if notes.empty:
        raise InputError(f"{labels}: lists no photo in a folder named {photos.name}.")
    notes.index = [Path(file).name for file in notes["file"]]
    options = Options("default", settings=_SETTINGS | (settings or {}), unlabelled=photos)
    recipe = options.chosen
    with open_workspace(work, Devices()) as workspace:
        crops = load_crops(footage_table(photos), recipe.size, recipe.border)
        people = rendered_people(rig, crops, scripts, recipe, seed, work)
        run = Run(RenderedJob(people, options, seed, notes), workspace)
        run.save(run.head("DPG"), out, overwrite, DESCRIPTION)


def rendered_people(
    rig: Path, photos: Crops, scripts: Sequence[Script], recipe: Recipe, seed: int, work: Path
) -> Corpus:
    """A person for each script, some in the skins of `photos`. `work` keeps them."""
    size, border = recipe.size, recipe.border
    shapes = read_rig(rig).identities
    names = [script.__name__ for script in scripts]
    key = fingerprint(
        code_key(corpus.__name__), float(shapes.sum()), photos.key, names, size, border, seed
    )
    if not (folder := work / f"rendered-{key[:16]}").is_dir():
        portraits = [
            Portrait(photos[row], mesh_in_crop(photos.meshes(row), size, border))
            for row in np.flatnonzero(photos.found)
        ]
        roles = corpus.cast(scripts, portraits, np.random.default_rng(seed))
        corpus.render_corpus(folder, rig, roles, size, border, [seed])
    return Corpus(folder)


class RenderedJob(Job):
    """A job whose labelled faces are rendered, with unrounded levels for each side."""

    def __init__(
        self, people: Corpus, options: Options, seed: int, notes: pd.DataFrame | None = None
    ) -> None:
        """`notes` has the `age` and `eyes` of the unlabelled photos, by their file names."""
        self._people, self._notes = people, notes
        super().__init__(people.table, options, seed)

    def _read(self, table: str | Path | pd.DataFrame) -> tuple[pd.DataFrame, str]:
        return self._people.table, self._people.key

    def faces(self) -> tuple[CropSource, np.ndarray]:
        return self._people, self._people.asymmetry

    def graph_labels(self, table: pd.DataFrame) -> pd.DataFrame:
        """The clips alone: the graphs' score allows for frames that resemble their neighbours."""
        clips = table[table["video"] == table["subject"]]
        return super().graph_labels(clips).round()

    def correct(self, levels: pd.DataFrame) -> pd.DataFrame:
        """Renders leave two errors: lines of age read as brow movement, and squints as blinks."""
        if self._notes is None or self.unlabelled is None:
            return levels
        notes = self._notes.reindex([Path(p).name for p in self.unlabelled["video"][levels.index]])
        brows = [au for au in levels if face_part(au) == "brows"]
        ages = notes["age"].map(_AGE_GROUPS).fillna(0).to_numpy()
        levels[brows] = match_groups(levels[brows].to_numpy(), ages)
        blinks, eyes = levels["AU45"].to_numpy(), notes["eyes"].to_numpy()
        cases = [eyes == "shut", eyes == "unsure"]
        return levels.assign(AU45=np.select(cases, [_SHUT, blinks], _OPEN_GAIN * blinks))

    def names(self, table: pd.DataFrame) -> list[str]:
        return []

    def recordings(self) -> list[str]:
        return []


def match_groups(levels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Quantile mapping: each group's (rows, M) levels get the distribution of the first group's."""
    ranks = pd.DataFrame(levels).groupby(groups).rank(pct=True).to_numpy()
    reference = levels[groups == groups.min()]
    return np.column_stack(list(map(np.quantile, reference.T, ranks.T, strict=True)))
