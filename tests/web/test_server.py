"""Who is answered, and how the command starts and ends."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests

import dpg_tf
from dpg_tf.cli import main
from tests.web.studies import unpack


@pytest.mark.parametrize("path", ["", "static/main.js", "api/study", "api/videos/0/frames/1"])
def test_only_the_page_itself_is_answered(client, path):
    def status(token="token", **headers):
        return client.http.get(f"/{token}/{path}", headers=headers, buffered=True).status_code

    assert status() == status(Host="127.0.0.1:9000", Origin="http://127.0.0.1:9000") == 200
    assert status("tokem") == status("tökén") == 403
    assert status(Host="other.test") == status(Host="localhost.other.test") == 403
    assert status(Origin="http://localhost:9000") == status(Origin="null") == 403


@pytest.mark.parametrize(
    "path",
    ["static/../server.py", "static/..%2fserver.py", "api/videos/2", "api/videos/0/faces/60"],
)
def test_nothing_but_the_study_is_served(client, path):
    assert client.http.get(f"/token/{path}").status_code == 404


def test_a_moved_video_cannot_be_swapped_for_just_any_file(client, results):
    (results.parent / "footage/alone.mp4").unlink()
    assert "is no video or photo" in client.send("videos/0/location", path="pair.csv").text


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("videos/0/edits", {"edit": {"action": "drop", "colour": 1}}),
        ("videos/0/edits", {"edit": {"action": "name", "face_id": 0, "name": "a\nb"}}),
        ("videos/0/edits", {"edit": []}),
        ("videos/0/codes", {"face_id": 0, "au": "AU12", "runs": [[0, 1, 6]]}),
        ("videos/0/codes", {"face_id": 0, "au": "AU12", "runs": [[0]]}),
        ("videos/0/codes", {"face_id": 0, "au": "subject", "runs": [[0, 1, 1]]}),
        ("sample", {"aus": [], "frames": 10}),
        ("sample", {"aus": ["AU12"], "frames": 5001}),
        ("sample/none", {"au": "AU12", "level": 1}),
    ],
)
def test_a_faulty_request_changes_nothing(client, results, path, fields):
    before = set(results.iterdir())
    response = client.send(path, **fields)
    assert (response.status_code, response.mimetype) == (400, "text/plain")
    assert set(results.iterdir()) == before


def test_an_edit_survives_a_killed_server_which_never_loads_tensorflow(results):
    script = "import sys; sys.modules['tensorflow'] = None; import dpg_tf.__main__"
    command = [sys.executable, "-c", script, "review", results, "--no-browser"]
    root = Path(dpg_tf.__file__).parents[1]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) as server:
        try:
            address = server.stdout.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            session = requests.Session()
            session.trust_env = False  # no proxy
            version = unpack(session.get(f"{address}api/videos/1").content)["version"]
            edit = {"version": version, "edit": {"action": "drop", "face_id": 1}}
            assert session.post(f"{address}api/videos/1/edits", json=edit).ok
        finally:
            server.kill()
    assert set(dpg_tf.read_results(results / "pair.csv")["face_id"]) == {0, 2}


def test_errors_at_the_start_name_their_cause(results, tmp_path, capsys):
    (tmp_path / "log.csv").write_text("video,start,end\nother,0,1\n")
    (tmp_path / "mine.csv").write_text("subject,video,frame,AU12,notes\na,b,1,2,keep me\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            ([tmp_path / "footage"], "holds no prediction table"),
            ([results, "--port", taken.getsockname()[1]], "Choose another"),
            ([results, "--port", 70000], "0 to 65535"),
            ([results, "--trials", tmp_path / "log.csv"], "names none of these videos"),
            ([results, "--labels", tmp_path / "mine.csv"], "'notes', which saving"),
        ]:
            assert main(["review", *map(str, arguments), "--no-browser"]) == 1
            assert cause in capsys.readouterr().err
