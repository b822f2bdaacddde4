"""Several devices must give what one gives. Batches of five also make their shares uneven."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from dpg_tf.data.table import read_table
from dpg_tf.evaluation.run import predict_table
from dpg_tf.models.runner import open_runner
from dpg_tf.training.devices import Devices

TWO_DEVICES = """
import sys
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from dpg_tf.cli import main
from dpg_tf.training.devices import Devices
assert Devices().replicas == 2
sys.exit(main(sys.argv[1:]))
"""
# Workers listen on every interface, so they get a network of their own that has only loopback.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "sh", "-c"]
TWO_WORKERS = """
ip link set lo up || exit
first=$1 second=$2
shift 2
TF_CONFIG=$second "$@" & other=$!
TF_CONFIG=$first "$@" && wait $other
"""


def assert_same_predictions(first, second, table):
    ours, theirs = (predict_table(open_runner(m), read_table(table)) for m in (first, second))
    assert theirs.std() > 0.01
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_messages_are_summed_in_a_type_that_gpu_collectives_take(monkeypatch):
    devices, types = Devices(tf.distribute.get_strategy()), set()
    reduce = devices.strategy.reduce

    def recording(operation, value, axis):
        types.add(value.dtype)
        return reduce(operation, value, axis)

    monkeypatch.setattr(devices.strategy, "reduce", recording)
    assert devices._broadcast({"result": "José"}) == {"result": "José"}
    assert types == {tf.int64}


def test_two_logical_devices_match_one(pixel_model, pixel_table, tiny_command, tmp_path):
    command = [sys.executable, "-c", TWO_DEVICES, *tiny_command[2:], tmp_path / "model"]
    subprocess.run(command, check=True, timeout=600)
    assert_same_predictions(tmp_path / "model", pixel_model, pixel_table)


def test_two_worker_processes_match_one_device(pixel_model, pixel_table, tiny_command, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "ip link set lo up"]).returncode:
        pytest.skip("cannot make a private network")
    cluster = {"worker": ["127.0.0.1:22220", "127.0.0.1:22221"]}
    configs = [
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        for index in range(2)
    ]
    command = [sys.executable, *tiny_command, tmp_path / "model"]
    done = subprocess.run(
        [*ISOLATED, TWO_WORKERS, "sh", *configs, *command],
        timeout=600,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("DPG: step 20 of 20") == 1  # the chief alone reports
    assert_same_predictions(tmp_path / "model", pixel_model, pixel_table)
