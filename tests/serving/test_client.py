import json
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import requests
import tensorflow as tf
from grpc import StatusCode
from PIL import Image

from dpg_tf.errors import DpgError, InputError
from dpg_tf.models.runner import LiteRunner
from dpg_tf.serving import client
from dpg_tf.serving.client import open_server
from dpg_tf.serving.transport import Address, ServerError
from tests import tiny
from tests.serving.conftest import wait_for_version

both = pytest.mark.parametrize("scheme", ["http", "grpc"])


@pytest.fixture
def closed_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def from_the_start(runner, frames):
    return runner.run(frames, runner.initial_state())[0]


@both
@pytest.mark.parametrize("kind", ["pixels", "landmarks"])
def test_equals_a_local_run(server, base, exports, kind, scheme):
    (base / "2").symlink_to(exports[kind].saved)
    remote, local = wait_for_version(server.urls[scheme], 2), LiteRunner(exports[kind].folder)
    assert (remote.info.aus, remote.info.architecture) == (tiny.AUS, local.info.architecture)
    assert remote.info.thresholds == {"AU04": 0.75, "AU12": 1.25}
    np.testing.assert_array_equal(remote.info.asymmetry, exports[kind].info.asymmetry, strict=True)
    frames = tiny.random_frames(local.info, 9)
    np.testing.assert_allclose(remote.encode(frames), local.encode(frames), atol=1e-4)
    for calibrated in (False, True):
        results = []
        for runner in (remote, local):
            neutral = runner.calibrate(frames[:2]) if calibrated else None
            first, state = runner.run(frames[:1], runner.initial_state(), neutral)
            results.append(np.concatenate([first, runner.run(frames[1:], state, neutral)[0]]))
        np.testing.assert_allclose(*results, atol=1e-4, strict=True)


@both
def test_what_0_1_0_exported_gives_its_values_and_features(server, base, scheme):
    stored = Path(__file__).parents[1] / "models" / "stored" / "format-1"
    with tarfile.open(stored / "pixels-export.tar.xz") as archive:
        archive.extractall(base / "draft", filter="data")
    (base / "draft").rename(base / "2")
    remote = wait_for_version(server.urls[scheme], 2)
    frames, intensities = np.load(stored / "pixels.npz").values()
    assert (remote.info.asymmetry, remote.info.thresholds) == (None, None)
    np.testing.assert_allclose(from_the_start(remote, frames), intensities, atol=1e-4)
    features = LiteRunner(stored / "pixels").encode(frames)
    np.testing.assert_allclose(remote.encode(frames), features, atol=1e-4)


@both
def test_keeps_to_its_version_and_says_when_it_is_gone(server, base, exports, scheme):
    url = server.urls[scheme]
    runner = open_server(url)
    frames = tiny.random_frames(runner.info, 2)
    before = from_the_start(runner, frames)
    (base / "2").symlink_to(exports["landmarks"].saved)
    wait_for_version(url, 2)
    assert open_server(url).version == 2
    (base / "3").symlink_to(exports["landmarks"].saved)
    wait_for_version(url, 3)
    np.testing.assert_allclose(from_the_start(runner, frames), before, atol=1e-6)
    (base / "1").unlink()
    with pytest.raises(ServerError, match="does not serve version 1 of model 'dpg'"):
        for _ in range(10_000):  # the real server looks at the folder once a second
            from_the_start(runner, frames)


@both
def test_wrong_names_and_versions_are_clear(server, scheme):
    with pytest.raises(ServerError, match=r"127\.0\.0\.1:\d+: does not serve model 'face'"):
        open_server(f"{server.urls[scheme]}/v1/models/face")
    with pytest.raises(ServerError, match="Ready versions: 1"):
        open_server(f"{server.urls[scheme]}/dpg/versions/7")


@both
def test_someone_elses_model_is_clear(server, base, scheme):
    other = tf.Module()
    other.double = tf.function(lambda x: 2 * x, [tf.TensorSpec([None])], autograph=False)
    tf.saved_model.save(other, str(base / "draft"), other.double)
    (base / "draft").rename(base / "2")
    with pytest.raises(ServerError, match="did `dpg export` write it"):
        for _ in range(10_000):  # until the real server has loaded it
            open_server(server.urls[scheme])


def test_the_row_format_carries_the_state(server, exports):
    model = exports["pixels"]
    frames = tiny.random_frames(model.info, 2, 3)
    rows = [
        {"crops": c.tolist(), "state": [0] * model.info.state_size, "lengths": 3} for c in frames
    ]
    with requests.Session() as session:
        session.trust_env = False
        answer = session.post(
            f"{server.urls['http']}/v1/models/dpg:predict",
            json={"signature_name": "stream", "instances": rows},
        )
    intensities = [row["intensities"][:3] for row in answer.json()["predictions"]]
    np.testing.assert_allclose(
        intensities, tiny.keras_intensities(model.network, frames), atol=1e-4
    )


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_curl_example(server, exports, tmp_path):
    model = exports["pixels"]
    frames = tiny.random_frames(model.info, 1, 1)
    Image.fromarray(frames[0, 0]).save(tmp_path / "crop.png")
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    (script,) = [block for block in re.findall(r"```sh\n(.*?)```", manual, re.S) if "curl" in block]
    script = script.replace("http://localhost:8501", server.urls["http"])
    output = subprocess.check_output(
        f"export no_proxy='*'; {script}", shell=True, cwd=tmp_path, text=True
    )
    metadata, end = json.JSONDecoder().raw_decode(output)
    assert metadata["predictions"][0]["aus"] == list(tiny.AUS)
    intensities = json.loads(output[end:])["predictions"][0][:1]
    np.testing.assert_allclose(
        [intensities], tiny.keras_intensities(model.network, frames), atol=1e-4
    )


@both
def test_long_clips_are_split_under_the_message_limit(stand_in, exports, scheme, monkeypatch):
    monkeypatch.setattr(client, "MESSAGE_BYTES", 20_000)
    noise = np.random.default_rng(0).integers(0, 256, (30, 32, 32, 3), "uint8")
    remote = from_the_start(open_server(stand_in.urls[scheme]), noise)
    assert 10_000 < max(stand_in.sizes) < 20_000
    local = from_the_start(LiteRunner(exports["pixels"].folder), noise)
    np.testing.assert_allclose(remote, local, atol=1e-4)


@both
def test_retries_are_harmless_and_bounded(stand_in, scheme):
    runner = open_server(stand_in.urls[scheme])
    frames = tiny.random_frames(runner.info, 2)
    expected = from_the_start(runner, frames)
    stand_in.outages = 2
    np.testing.assert_array_equal(from_the_start(runner, frames), expected)
    stand_in.outages = 10
    with pytest.raises(ServerError, match=r"queue is full.*tried 3 times"):
        from_the_start(runner, frames)
    assert stand_in.outages == 7


@both
def test_a_batch_that_another_client_spoilt_is_tried_again(stand_in, scheme):
    runner = open_server(stand_in.urls[scheme])
    frames = tiny.random_frames(runner.info, 2)
    expected = from_the_start(runner, frames)
    stand_in.refusal, stand_in.outages = (StatusCode.INVALID_ARGUMENT, "Incompatible shapes"), 2
    np.testing.assert_array_equal(from_the_start(runner, frames), expected)


@both
def test_a_silent_or_absent_server_is_clear(stand_in, closed_port, scheme):
    stand_in.delay = 0.3
    with pytest.raises(ServerError, match=r"no answer within 0\.05 s"):
        open_server(stand_in.urls[scheme], timeout=0.05)
    with pytest.raises(ServerError, match=f"127.0.0.1:{closed_port}: cannot be reached"):
        open_server(f"{scheme}://127.0.0.1:{closed_port}")


@both
def test_proxies_are_not_used(stand_in, closed_port, scheme, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{closed_port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert open_server(stand_in.urls[scheme]).version == 1


@pytest.mark.parametrize(("code", "message"), [(307, "HTTP 307"), (200, "not that of TF Serving")])
def test_redirects_and_other_services_are_refused(stand_in, code, message):
    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(code)
            self.send_header("Location", stand_in.urls["http"] + self.path)
            self.end_headers()
            self.wfile.write(b"<html>")

    with HTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        with pytest.raises(ServerError, match=message):
            open_server(f"http://127.0.0.1:{other.server_port}")
    assert not stand_in.sizes


def test_rest_imports_no_framework(stand_in):
    code = (
        "import sys; from dpg_tf.serving.client import open_server\n"
        f"open_server({stand_in.urls['http']!r})\n"
        "assert not {'tensorflow', 'keras', 'grpc'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_grpc_names_its_extra(monkeypatch, closed_port):
    monkeypatch.setitem(sys.modules, "dpg_tf.serving.rpc", None)
    with pytest.raises(DpgError, match=r"pip install .*\[grpc\]"):
        open_server(f"grpc://127.0.0.1:{closed_port}")


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("http://h:8501", ("http", "h:8501", "", "dpg", None)),
        ("HTTP://h:8501/", ("http", "h:8501", "", "dpg", None)),
        ("http://h/v1/models", ("http", "h", "", "dpg", None)),
        ("http://h/v1/models/a-b:predict", ("http", "h", "", "a-b", None)),
        ("https://h/ml/v1/models/a/versions/3", ("https", "h", "/ml", "a", 3)),
        ("grpc://[::1]:8500/a/versions/0", ("grpc", "[::1]:8500", "", "a", 0)),
    ],
)
def test_addresses(url, parts):
    assert Address.parse(url) == Address(*parts)


@pytest.mark.parametrize("url", ["h:8501", "ftp://h", "http://", "http://me:pw@h", "http://h/a/b"])
def test_bad_addresses_show_the_forms(url):
    with pytest.raises(InputError, match="http://HOST:8501"):
        Address.parse(url)
