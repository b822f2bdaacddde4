"""Store what only release 0.1.0 can write. Run it with that release's checkout as PYTHONPATH."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import dpg_tf
from tests import tiny

if __name__ == "__main__":
    assert "models.encoders" not in tiny.Architecture.__module__, "this is a later release"
    folder = Path(__file__).parent / "format-1"
    network, info = tiny.tiny_network()
    features = np.random.default_rng(0).normal(size=(2, 5, *info.feature_shape)).astype("float32")
    network.head.compile("adam", "mse")
    network.head.train_on_batch(features, np.ones((2, 5, 3)))
    network.head.save(folder / "head.keras")
    np.savez_compressed(folder / "head.npz", features=features, intensities=network.head(features))
    with tempfile.TemporaryDirectory() as scratch:
        subjects = {"training_subjects": ["SN001", "SN002", "007"]}
        validation = {"frames": 10, "held_out": ["SN002"]}
        named = tiny.tiny_model(Path(scratch, "named"), **subjects, validation=validation)
        shutil.copyfile(named / "model.json", folder / "named-subjects.json")
        version = dpg_tf.export_model(folder / "pixels", Path(scratch, "served"))
        shutil.make_archive(str(folder / "pixels-export"), "xztar", version)
