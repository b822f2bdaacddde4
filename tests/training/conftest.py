import numpy as np
import pytest

from dpg_tf.data.table import write_table
from dpg_tf.training.pipeline import train
from tests.training.tables import TINY, sample_table


@pytest.fixture(scope="session")
def pixel_table(tmp_path_factory):
    """A CSV file of three rendered people, with a gap and some unknown labels."""
    table = sample_table()
    table.loc[::3, "AU06"] = np.nan
    path = tmp_path_factory.mktemp("pixels") / "labels.csv"
    write_table(table[table["frame"] != 30], path)
    return path


@pytest.fixture(scope="session")
def pixel_model(pixel_table):
    """What one device gives in one go, which other ways of training must match."""
    return train(pixel_table, pixel_table.with_name("model"), settings=TINY)


@pytest.fixture(scope="session")
def tiny_command(pixel_table):
    """Python's arguments for the training of `pixel_model`, but for the value of --out."""
    settings = [f"--set={name}={value}" for name, value in TINY.items()]
    return ["-m", "dpg_tf", "train", str(pixel_table), *settings, "--out"]
