import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from dpg_tf.cli import main
from dpg_tf.serving import docker, export
from tests.serving.conftest import CONFIGS

# Exports to a small file system of its own, and lists what is left there.
ON_SMALL_DISK = """
disk=$1 size=$2
shift 2
mount -t tmpfs -o "size=$size" none "$disk" || exit 77
"$@" --out "$disk"
status=$?
ls -A "$disk"
exit $status
"""


def served_model(text):
    (model,) = text_format.Parse(text, ModelServerConfig()).model_config_list.config
    assert model.model_version_policy.HasField("all")
    return model


def test_the_command_adds_a_whole_version_and_alters_no_other(
    exports, tmp_path, capsys, monkeypatch
):
    for name in ("9", "notes"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "saved_model.pb").write_text("old")
    (tmp_path / "models.config").write_text("mine")
    command = ["export", str(exports["landmarks"].folder), "--out"]
    assert main([*command, str(tmp_path)]) == 0
    assert capsys.readouterr().out == f"{tmp_path / '10'}\n"
    assert main([*command, str(tmp_path / "9")]) == 1

    def disk_full(*_):
        raise OSError("disk full")

    monkeypatch.setattr(export, "_write_warmup", disk_full)
    assert main([*command, str(tmp_path)]) == 1
    assert {path.name for path in tmp_path.iterdir()} == {"9", "10", "notes", "models.config"}
    assert (tmp_path / "models.config").read_text() == "mine"
    assert [path.read_text() for path in (tmp_path / "9").iterdir()] == ["old"]


def test_an_export_that_loses_a_race_takes_the_next_number(tmp_path, monkeypatch):
    (tmp_path / "draft").mkdir()
    rename = Path.rename

    def after_a_rival(source, target):
        (tmp_path / "1" / "rival").mkdir(parents=True, exist_ok=True)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", after_a_rival)
    assert export._publish(tmp_path / "draft", tmp_path) == tmp_path / "2"


def test_the_configuration_fits_together_and_stays_on_loopback():
    (service,) = yaml.safe_load((CONFIGS / "compose.yaml").read_text())["services"].values()
    assert service["ports"] == ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]
    assert service["image"].replace("${SERVING_TAG:-", "").rstrip("}") == docker.IMAGE
    assert service["platform"] == docker.PLATFORM
    *files, versions = service["volumes"]
    mounted = {target: CONFIGS / source for source, target, _ in (v.split(":") for v in files)}
    flags = dict(flag.split("=") for flag in service["command"])
    text = mounted[flags["--model_config_file"]].read_text()
    model = served_model(text)
    assert (model.name, model.base_path) == ("dpg", versions["target"])
    batching = mounted[flags["--batching_parameters_file"]].read_text()
    assert "pad_variable_length_inputs: true" in batching


def test_the_printed_command_serves_every_version_with_the_pinned_image(exports, tmp_path, capsys):
    base = tmp_path / "my models"
    assert main(["export", str(exports["landmarks"].folder), "--out", str(base)]) == 0
    *options, image, flag = shlex.split(capsys.readouterr().err.splitlines()[-1])
    source, target, _ = options[options.index("-v") + 1].rsplit(":", 2)
    assert (Path(source), image) == (base, docker.IMAGE)
    assert options[options.index("--platform") + 1] == "linux/amd64"
    config = base / Path(flag.removeprefix("--model_config_file=")).relative_to(target)
    model = served_model(config.read_text())
    assert (model.name, model.base_path) == ("dpg", target)


@pytest.mark.parametrize("size", ["4k", "200k"])  # full at the weights, and at the graph
def test_a_full_disk_is_named_and_left_empty(exports, tmp_path, size):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("cannot mount a small file system")
    command = [sys.executable, "-m", "dpg_tf", "export", exports["pixels"].folder]
    done = subprocess.run(
        [*private, "sh", "-c", ON_SMALL_DISK, "sh", tmp_path, size, *command],
        capture_output=True,
        text=True,
    )
    if done.returncode == 77:
        pytest.skip("cannot mount a small file system")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"error: {tmp_path}: No space left on device.\n"
