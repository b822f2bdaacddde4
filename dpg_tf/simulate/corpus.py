"""Aligned crops of many rendered people, made in memory on every core."""

import multiprocessing
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from dpg_tf.faces.align import crop_face
from dpg_tf.faces.mesh import REGION_PER_FACE, fit_mesh
from dpg_tf.faces.region import Region
from dpg_tf.simulate.acting import Moment, performance, still
from dpg_tf.simulate.person import Person
from dpg_tf.simulate.render import Picture, Renderer, Scene
from dpg_tf.simulate.rig import read_rig

CLIP_FPS = 6  # enough to follow an onset, without rendering near copies
_PICTURE_SIZE = 200

Seed = tuple[int, ...]
Script = Callable[[Generator, int], Iterator[tuple[Moment, Scene]]]


@dataclass(frozen=True)
class Corpus:
    """Arrays that start with (people, frames). Levels are NaN where no face was found."""

    crops: np.ndarray
    levels: np.ndarray
    yaw: np.ndarray
    tone: np.ndarray  # (people,)
    glasses: np.ndarray  # (people,)

    @property
    def found(self) -> np.ndarray:
        return ~np.isnan(self.levels[..., 0])


def photos(rng: Generator, frames: int) -> Iterator[tuple[Moment, Scene]]:
    """Every frame has its own expression, pose, light and camera."""
    for _ in range(frames):
        yield still(rng), Scene.anywhere(rng, _PICTURE_SIZE)


def clip(rng: Generator, frames: int) -> Iterator[tuple[Moment, Scene]]:
    """Consecutive frames in one scene, where a hand may come and go."""
    scene = Scene.anywhere(rng, _PICTURE_SIZE)
    covered = range(*sorted(rng.integers(frames + 1, size=2)))
    for t, moment in enumerate(performance(rng, frames, CLIP_FPS, rng.uniform(0.3, 1.4))):
        yield moment, scene if t in covered else replace(scene, hand=None)


def render_corpus(
    rig: Path, script: Script, people: int, frames: int, size: int, border: int, seed: Seed
) -> Corpus:
    """The result depends on the seed, and not on the number of cores."""
    job = partial(_render_person, rig, script, frames, size, border, seed)
    with multiprocessing.get_context("spawn").Pool() as pool:
        rendered = tqdm(pool.imap(job, range(people)), "Rendering", people, disable=None)
        return Corpus(*map(np.stack, zip(*rendered, strict=True)))


@cache
def _renderer(rig: Path) -> Renderer:
    threadpool_limits(1)  # every core already has a process
    cv2.setNumThreads(1)
    return Renderer(read_rig(rig))


def _render_person(
    rig: Path, script: Script, frames: int, size: int, border: int, seed: Seed, number: int
) -> tuple:
    renderer, rng = _renderer(rig), np.random.default_rng([*seed, number])
    person = Person(renderer.population, rng)
    crops = np.zeros((frames, size + 2 * border, size + 2 * border, 3), np.uint8)
    levels, yaw = [], []
    for t, (moment, scene) in enumerate(script(rng, frames)):
        picture = renderer.picture(person, moment, scene, rng)
        image = _cut_short(picture, rng) if script is photos else picture.image
        fit = fit_mesh(image, _region(picture), tolerance=0.08)
        if fit:
            crops[t] = crop_face(image, fit.mesh, size, border)
        levels.append(picture.levels * (1 if fit else np.nan))
        yaw.append(moment["yaw"])
    return crops, np.array(levels, np.float32), yaw, person.tone, person.glasses is not None


def _cut_short(picture: Picture, rng: Generator) -> np.ndarray:
    """Now and then the picture's edges pass through the chin and close to the cheek."""
    if rng.random() > 0.15:
        return picture.image
    right = picture.landmarks[:, 0].max() + rng.uniform(0, 25)
    return picture.image[: int(picture.landmarks[57, 1] + rng.uniform(0, 28)), : int(right)]


def _region(picture: Picture) -> Region:
    """Where the tracker would look, which spares running the detector."""
    chin, bridge = picture.landmarks[[8, 27]]
    forehead = bridge + 0.35 * (bridge - chin)
    outline = np.vstack([picture.landmarks, forehead])
    x, y = (outline.min(0) + outline.max(0)) / 2
    across, down = picture.landmarks[45] - picture.landmarks[36]
    side = REGION_PER_FACE * np.linalg.norm(forehead - chin)
    return Region(float(x), float(y), float(side), float(np.arctan2(down, across)))
