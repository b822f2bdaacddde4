"""Small label tables, and settings that train on them in seconds."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from dpg_tf.data import SAMPLE
from dpg_tf.data.table import read_table, with_landmarks

AUS = ("AU06", "AU12", "AU17")
QUICK_HEAD = {"units": 4, "window": 4, "head_batch": 5, "head_epochs": 0.02}  # 20 steps
TINY = {
    **QUICK_HEAD,
    **{"size": 32, "border": 2, "blocks": 1, "feature_dim": 4, "pretrained": False},
    **{"encoder_batch": 5, "encoder_epochs": 0.08},  # 20 steps
}

_HALF = np.array([[-30, -30], [-12, -28], [-25, -45], [-28, 0], [-20, 25]], float)
FACE = np.vstack([_HALF, _HALF * [-1, 1], [[0, 0], [0, 20], [0, 33]]])


def landmark_table(subjects=6, frames=150, aus=AUS, seed=0, prefix="S"):
    """Each AU moves a symmetric face along its own direction; people differ in build."""
    rng, tables = np.random.default_rng(seed), []
    for subject in range(subjects):
        drive = gaussian_filter1d(rng.normal(0, 9, (frames, len(aus))), 5, axis=0).clip(0, 5)
        points = FACE + rng.normal(0, 0.3, FACE.shape) + rng.normal(0, 0.2, (frames, *FACE.shape))
        points += np.einsum("tm,mpc->tpc", drive, [_movement(au) for au in aus])
        keys = {"subject": f"{prefix}{subject}", "video": "clip", "frame": np.arange(frames) + 1}
        table = pd.DataFrame(keys | dict(zip(aus, drive.round().astype("float32").T, strict=True)))
        tables.append(with_landmarks(table, points * rng.uniform(1, 3) + 200))
    return pd.concat(tables, ignore_index=True)


def _movement(au):
    rng = np.random.default_rng(int(au[2:]))
    half = rng.normal(size=_HALF.shape)
    return np.vstack([half, half * [-1, 1], rng.normal(size=(3, 2)) * [0, 1]])


def sample_table(subjects=3, frames=60, aus=("AU06", "AU12", "AU25")):
    table = read_table(SAMPLE / "labels.csv")
    kept = table["subject"].isin(table["subject"].unique()[:subjects]) & (table["frame"] <= frames)
    return table.loc[kept, ["subject", "video", "frame", *aus]].reset_index(drop=True)
