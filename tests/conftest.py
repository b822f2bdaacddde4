import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

from dpg_tf.simulate.rig import read_rig

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """Third-party evaluation material, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no evaluation material in ../shared")
    return folder


@pytest.fixture(scope="session")
def rig_folder(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    with tarfile.open(shared / "rig" / "ICT-FaceKit.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "ICT-FaceKit"


@pytest.fixture(scope="session")
def rig(rig_folder):
    return read_rig(rig_folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DPG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
