"""Simulated landmarks that need no rig, with the difficulties of real ones."""

import numpy as np
import pandas as pd

from dpg_tf.aus import BP4D_AUS, MAX_LEVEL
from dpg_tf.data.table import with_landmarks


def moving_points(frames: int, points: int = 49, subjects: int = 20, seed: int = 0) -> pd.DataFrame:
    """A label table of a curved sheet of points, which identity and head pose move more than AUs.

    Each AU pushes the points around one place. The first three AUs tend to act together.
    """
    rng = np.random.default_rng(seed)
    sheet = rng.uniform(-1, 1, (points, 2))
    depth = 0.5 * (1 - sheet[:, 0] ** 2)

    def pushes(count: int, reach: float) -> np.ndarray:
        distances = np.linalg.norm(sheet - sheet[rng.choice(points, count), None], axis=2)
        angles = rng.uniform(0, 2 * np.pi, (count, 1))
        ways = np.stack([np.cos(angles), np.sin(angles)], axis=2)
        return np.exp(-((distances[..., None] / reach) ** 2)) * ways

    subject = np.arange(frames) * subjects // frames
    drive = rng.normal(size=(frames, 1)) * [1.5, 1.5, 1.5, 0.5, 0] + rng.normal(size=(frames, 5))
    strength = (drive + 1 + rng.normal(0, 0.3, (subjects, 5))[subject]).clip(0, MAX_LEVEL)
    identity = np.tensordot(rng.normal(0, 0.03, (subjects, 20)), pushes(20, 0.8), 1)
    pose = rng.normal(0, 0.1, (frames, 1, 2)) + rng.normal(0, 0.1, (subjects, 1, 2))[subject]
    shapes = sheet + identity[subject] + depth[:, None] * pose
    shapes += np.tensordot(0.03 * strength, pushes(5, 0.5), 1) + rng.normal(0, 0.004, shapes.shape)

    levels = (strength + rng.normal(0, 0.4, strength.shape)).round().clip(0, MAX_LEVEL)
    table = pd.DataFrame({"subject": [f"S{number + 1}" for number in subject], "video": "clip"})
    table["frame"] = table.groupby("subject").cumcount() + 1
    table[list(BP4D_AUS)] = levels.astype(int)
    return with_landmarks(table, (300 + 100 * shapes).round(2))
