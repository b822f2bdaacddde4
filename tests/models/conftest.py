import pytest

from dpg_tf.models.store import save_model
from tests import tiny

ARCHITECTURES = {"shared": tiny.NARROW, "per_au": tiny.PER_AU, "landmarks": tiny.LANDMARKS}


@pytest.fixture(scope="session", params=ARCHITECTURES)
def saved(request, tmp_path_factory):
    """A folder, and the network and info that were saved there."""
    network, info = tiny.tiny_network(ARCHITECTURES[request.param])
    folder = tmp_path_factory.mktemp("models") / request.param
    save_model(folder, network, info)
    return folder, network, info
