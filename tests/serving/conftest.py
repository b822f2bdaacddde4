import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dpg_tf.models.store import load_model
from dpg_tf.serving import client
from dpg_tf.serving.export import export_model
from dpg_tf.serving.transport import ServerError
from tests import tiny
from tests.serving.stand_in import StandIn

CONFIGS = Path(__file__).parents[2] / "saved_models"


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """For each kind of model: its folder, network and info, and its SavedModel."""
    root, made = tmp_path_factory.mktemp("exports"), {}
    kinds = {"pixels": tiny.NARROW, "per_au": tiny.PER_AU, "landmarks": tiny.LANDMARKS}
    for kind, architecture in kinds.items():
        folder = tiny.tiny_model(
            root / kind,
            architecture,
            training_subjects=["Ann Example"],
            asymmetry=np.random.default_rng(0).normal(size=(3, architecture.feature_dim)),
            thresholds={"AU04": 0.75, "AU12": 1.25},
        )
        network, info = load_model(folder)
        saved = export_model(folder, root / f"{kind}-served")
        made[kind] = SimpleNamespace(folder=folder, network=network, info=info, saved=saved)
    return made


@pytest.fixture
def base(tmp_path, exports):
    """A folder of versions, with the pixel model as version 1."""
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "1").symlink_to(exports["pixels"].saved)
    return tmp_path / "base"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "RETRY_PAUSES", (0.01, 0.01))


@pytest.fixture
def stand_in(base):
    with StandIn(base) as server:
        yield server


@pytest.fixture(params=["stand-in", "tensorflow_model_server"])
def server(request, base):
    """The stand-in, and the real server wherever it is installed."""
    if request.param != "stand-in" and not shutil.which(request.param):
        pytest.skip("tensorflow_model_server is not on PATH")
    with (StandIn if request.param == "stand-in" else real_server)(base) as server:
        yield server


@contextmanager
def real_server(base):
    """tensorflow_model_server with the configuration in saved_models/."""
    config = base.with_name("models.config")
    config.write_text((CONFIGS / "models.config").read_text().replace("/models/dpg", str(base)))
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        ports = {"grpc": one.getsockname()[1], "http": two.getsockname()[1]}
    command = [
        "tensorflow_model_server",
        f"--port={ports['grpc']}",
        f"--rest_api_port={ports['http']}",
        f"--model_config_file={config}",
        "--enable_batching=true",
        f"--batching_parameters_file={CONFIGS / 'batching.config'}",
    ]
    urls = {scheme: f"{scheme}://127.0.0.1:{port}" for scheme, port in ports.items()}
    with subprocess.Popen(command) as process:
        try:
            wait_for_version(urls["http"], 1)
            yield SimpleNamespace(urls=urls)
        finally:
            process.terminate()


def wait_for_version(url, version):
    deadline = time.monotonic() + 60
    while True:
        try:
            return client.open_server(f"{url}/dpg/versions/{version}")
        except ServerError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
