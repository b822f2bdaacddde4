"""Simulated data sets on disk: video in DISFA's layout, or a table of landmarks."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from tqdm import tqdm

from dpg_tf.aus import BP4D_AUS, DEFAULT_AUS, DISFA_AUS, MAX_LEVEL, au_number
from dpg_tf.data.disfa import FOLDS
from dpg_tf.errors import InputError
from dpg_tf.files import atomic_folder
from dpg_tf.simulate.acting import performance
from dpg_tf.simulate.camera import Camera, head_rotation, turned
from dpg_tf.simulate.head import Head, sculpted_shapes
from dpg_tf.simulate.person import Person
from dpg_tf.simulate.rig import Rig

FPS = 20
_RESTING_FRAMES = 10
_BP4D_POINTS = [point for point in range(17, 68) if point not in (60, 64)]


def write_videos(
    rig: Rig, out: Path, subjects: int, frames: int, size: int = 256, seed: int = 0
) -> None:
    """One video per subject in DISFA's layout, and `labels.csv`, which has all 20 AUs."""
    from dpg_tf.simulate.render import Renderer, Scene  # the extra is needed only here

    names = list(chain.from_iterable(zip(*FOLDS.values(), strict=True)))  # the folds in turn
    if subjects > len(names):
        raise InputError(f"DISFA's layout has at most {len(names)} subjects; got {subjects}.")
    with atomic_folder(out) as folder:
        renderer, tables = Renderer(rig), []
        for number, name in enumerate(tqdm(names[:subjects], "Rendering", disable=None)):
            rng = np.random.default_rng([seed, number])
            person, scene = Person(renderer.population, rng), Scene.studio(rng, size)
            moments = performance(rng, frames, FPS, restlessness=0.4, lead_in=_RESTING_FRAMES)
            video = f"Videos_LeftCamera/LeftVideo{name}_comp.avi"
            _encode(
                folder / video,
                size,
                (renderer.picture(person, m, scene, rng).image for m in moments),
            )
            levels = [person.head.move(moment)[1].mean(axis=0) for moment in moments]
            tables.append(_table(name, video, np.array(levels)))
            _write_disfa_labels(folder / "ActionUnit_Labels" / name, tables[-1])
        pd.concat(tables).to_csv(folder / "labels.csv", index=False)


def write_landmarks(rig: Rig, out: Path, subjects: int, frames: int, seed: int = 0) -> None:
    """`landmarks.csv`, like BP4D's: 49 noisy points and 5 AUs, coded with a bias per subject."""
    rig = rig.landmarks_only()
    shapes, tables = sculpted_shapes(rig), []
    with atomic_folder(out) as folder:
        for number in tqdm(range(subjects), "Simulating", disable=None):
            rng = np.random.default_rng([seed, number])
            head, camera = Head(rig, shapes, rng), Camera(1000)
            points, levels = np.empty((frames, 49, 2)), np.empty((frames, len(DEFAULT_AUS)))
            for t, moment in enumerate(performance(rng, frames, FPS, 0.5, _RESTING_FRAMES)):
                vertices, sides = head.move(moment)
                levels[t] = sides.mean(axis=0)
                points[t] = camera.project(turned(vertices[_BP4D_POINTS], head_rotation(moment)))[
                    :, :2
                ]
            points += _tracking_error(rng, frames) * camera.size / camera.field
            name = f"S{number + 1:03d}"
            table = _table(name, f"{name}_T1", _as_coded(rng, levels))
            columns = [f"{axis}_{point}" for axis in "xy" for point in range(49)]
            coordinates = pd.DataFrame(np.hstack([points[..., 0], points[..., 1]]), columns=columns)
            tables.append(
                table[["subject", "video", "frame", *BP4D_AUS]].join(coordinates.round(1))
            )
        pd.concat(tables).to_csv(folder / "landmarks.csv", index=False)


def _tracking_error(rng: Generator, frames: int) -> np.ndarray:
    """A tracker's bias on this face, its slow wandering and its jitter, in centimetres."""
    wander = gaussian_filter1d(rng.normal(0, 0.3, (frames, 49, 2)), FPS / 4, axis=0)
    return rng.normal(0, 0.07, (49, 2)) + wander + rng.normal(0, 0.03, wander.shape)


def _as_coded(rng: Generator, levels: np.ndarray) -> np.ndarray:
    """Levels as a coder might give them, with a gain and an offset for each AU of a subject."""
    wander = gaussian_filter1d(rng.normal(0, 2.5, levels.shape), FPS, axis=0)
    return (
        levels * rng.lognormal(0, 0.2, len(DEFAULT_AUS))
        + rng.normal(0, 0.35, len(DEFAULT_AUS))
        + wander
    )


def _table(subject: str, video: str, levels: np.ndarray) -> pd.DataFrame:
    keys = pd.DataFrame({"subject": subject, "video": video, "frame": np.arange(len(levels)) + 1})
    return keys.join(
        pd.DataFrame(levels.round().clip(0, MAX_LEVEL).astype(int), columns=DEFAULT_AUS)
    )


def _write_disfa_labels(folder: Path, table: pd.DataFrame) -> None:
    folder.mkdir(parents=True)
    for au in DISFA_AUS:
        path = folder / f"{folder.name}_au{au_number(au)}.txt"
        table[["frame", au]].to_csv(path, header=False, index=False, lineterminator="\r\n")


def _encode(path: Path, size: int, images: Iterable[np.ndarray]) -> None:
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as video:
        # AVI has no presentation times, so frames must not be reordered.
        stream = video.add_stream("libx264", Fraction(FPS), {"crf": "23", "bf": "0"})
        stream.codec_context.width = stream.codec_context.height = size
        for image in images:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        video.mux(stream.encode())
