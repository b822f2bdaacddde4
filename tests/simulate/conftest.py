import tarfile

import pytest

from dpg_tf.simulate.rig import read_rig


@pytest.fixture(scope="session")
def rig_folder(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    with tarfile.open(shared / "rig" / "ICT-FaceKit.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "ICT-FaceKit"


@pytest.fixture(scope="session")
def rig(rig_folder):
    return read_rig(rig_folder)
