"""Store small models of the current format, with their outputs, for later releases to open.

Run `python -m tests.models.stored.write` once after raising FORMAT_VERSION.
"""

from pathlib import Path

import numpy as np

from dpg_tf.models.info import FORMAT_VERSION
from dpg_tf.models.store import save_model
from tests import tiny

if __name__ == "__main__":
    folder = Path(__file__).parent / f"format-{FORMAT_VERSION}"
    for name, architecture in {"pixels": tiny.NARROW, "landmarks": tiny.LANDMARKS}.items():
        network, info = tiny.tiny_network(
            architecture,
            description="random weights, for tests",
            training_subjects=["SN001", "SN002", "007"],
            validation={"frames": 10, "held_out": ["SN002"]},
            asymmetry=np.arange(18).reshape(3, 6) / 8,
            thresholds={"AU04": 0.75, "AU06": 1.0, "AU12": 1.25},
        )
        save_model(folder / name, network, info)
        frames = tiny.random_frames(info, 6)
        intensities = tiny.keras_intensities(network, frames[None])[0]
        np.savez_compressed(folder / f"{name}.npz", frames=frames, intensities=intensities)
