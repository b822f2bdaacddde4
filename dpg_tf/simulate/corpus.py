"""Aligned crops of many rendered people with their labels, made on every core and kept on disk."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from dpg_tf.aus import DEFAULT_AUS
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.mesh import REGION_PER_FACE, fit_mesh
from dpg_tf.faces.region import Region
from dpg_tf.files import atomic_folder
from dpg_tf.simulate.acting import Controls, performance, still
from dpg_tf.simulate.person import Person
from dpg_tf.simulate.portrait import Portrait
from dpg_tf.simulate.render import Picture, Renderer, Scene
from dpg_tf.simulate.rig import read_rig

CLIP_FPS = 6  # enough to follow an onset, without rendering near copies
PHOTOS_EACH, CLIP_FRAMES = 8, 32
_PICTURE_SIZE = 168
_PORTRAIT_SHARE = 0.6

Script = Callable[[Generator], Iterator[tuple[Controls, Scene]]]


class Role(NamedTuple):
    """What one person does, and the photo whose skin they wear."""

    script: Script
    portrait: Portrait | None = None


class Corpus:
    """A folder that `render_corpus` wrote. It is read as `data.crops.Crops` are.

    Attributes:
        table: A label table with unrounded levels.
        asymmetry: (rows, M) levels of the left side minus those of the right.
    """

    def __init__(self, folder: Path) -> None:
        self.table, self.key = pd.read_parquet(folder / "table.parquet"), folder.name
        self.found = np.ones(len(self.table), bool)
        self.asymmetry = np.load(folder / "asymmetry.npy")
        self._crops, self._meshes = (
            np.load(folder / f"{name}.npy", mmap_mode="r") for name in ("crops", "meshes")
        )

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._crops[rows])

    def meshes(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._meshes[rows])


def photos(rng: Generator) -> Iterator[tuple[Controls, Scene]]:
    """Every frame has its own expression, pose, light and camera."""
    for _ in range(PHOTOS_EACH):
        yield still(rng), Scene.anywhere(rng, _PICTURE_SIZE)


def clip(rng: Generator) -> Iterator[tuple[Controls, Scene]]:
    """Consecutive frames in one scene."""
    scene = Scene.anywhere(rng, _PICTURE_SIZE)
    for controls in performance(rng, CLIP_FRAMES, CLIP_FPS, rng.uniform(0.3, 1.4)):
        yield controls, scene


def cast(scripts: Sequence[Script], portraits: Sequence[Portrait], rng: Generator) -> list[Role]:
    """A person for each script. Some wear one of the portraits, and the others painted skin."""
    usable = [portrait for portrait in portraits if portrait.is_usable]
    worn = rng.random(len(scripts)) < _PORTRAIT_SHARE * bool(usable)
    return [
        Role(script, usable[rng.integers(len(usable))] if wears else None)
        for script, wears in zip(scripts, worn, strict=True)
    ]


def render_corpus(
    folder: Path, rig: Path, roles: Sequence[Role], size: int, border: int, seed: Sequence[int]
) -> None:
    """The result depends on the seed, and not on the number of cores."""
    job = partial(_render_person, rig, size, border, seed)
    with multiprocessing.get_context("spawn").Pool() as pool:
        people = tqdm(pool.imap(job, enumerate(roles)), "Rendering", len(roles), disable=None)
        rows, *arrays = zip(*(frame for person in people for frame in person), strict=True)
    with atomic_folder(folder) as draft:
        pd.DataFrame(rows).to_parquet(draft / "table.parquet")
        for name, array in zip(("crops", "meshes", "asymmetry"), arrays, strict=True):
            np.save(draft / f"{name}.npy", np.stack(array))


@cache
def _renderer(rig: Path) -> Renderer:
    threadpool_limits(1)  # every core already has a process
    cv2.setNumThreads(1)
    return Renderer(read_rig(rig))


def _render_person(
    rig: Path, size: int, border: int, seed: Sequence[int], numbered: tuple[int, Role]
) -> list[tuple]:
    """The frames in which the face was found."""
    number, (script, portrait) = numbered
    renderer, rng = _renderer(rig), np.random.default_rng([*seed, number])
    person, frames = Person(renderer.population, rng, portrait), []
    name = "-".join(map(str, ["rendered", *seed, number]))
    for frame, (controls, scene) in enumerate(script(rng), start=1):
        picture = renderer.picture(person, controls, scene, rng)
        image = _cut_short(picture, rng) if script is photos else picture.image
        if fit := fit_mesh(image, _region(picture), tolerance=0.08):
            row = {
                "subject": name,
                "video": f"{name}-{frame}" if script is photos else name,
                "frame": frame,
                **dict(zip(DEFAULT_AUS, picture.levels.astype(np.float32), strict=True)),
            }
            crop = crop_face(image, fit.mesh, size, border)
            frames.append((row, crop, fit.mesh, picture.asymmetry.astype(np.float32)))
    return frames


def _cut_short(picture: Picture, rng: Generator) -> np.ndarray:
    """Now and then the picture's edges pass through the chin and close to the cheek."""
    if rng.random() > 0.15:
        return picture.image
    right = picture.landmarks[:, 0].max() + rng.uniform(0, 22)
    return picture.image[: int(picture.landmarks[57, 1] + rng.uniform(3, 25)), : int(right)]


def _region(picture: Picture) -> Region:
    """Where the tracker would look, which spares running the detector."""
    chin, bridge = picture.landmarks[[8, 27]]
    forehead = bridge + 0.35 * (bridge - chin)
    outline = np.vstack([picture.landmarks, forehead])
    x, y = (outline.min(0) + outline.max(0)) / 2
    across, down = picture.landmarks[45] - picture.landmarks[36]
    side = REGION_PER_FACE * np.linalg.norm(forehead - chin)
    return Region(float(x), float(y), float(side), float(np.arctan2(down, across)))
