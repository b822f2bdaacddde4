import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from dpg_tf.errors import DpgError, InputError
from dpg_tf.models import runner as runners
from dpg_tf.models.encoders import MobileNet
from dpg_tf.models.info import DEFAULT_MODEL
from dpg_tf.models.keras_runner import KerasRunner
from dpg_tf.models.runner import LiteRunner, open_runner
from dpg_tf.models.store import save_model
from tests import tiny

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.mark.parametrize("kind", [LiteRunner, KerasRunner])
def test_runner_equals_the_network_however_the_clip_is_cut(saved, kind):
    folder, network, info = saved
    runner = kind(folder)
    frames = tiny.random_frames(info, 70)
    expected = tiny.keras_intensities(network, frames[None])[0]
    assert expected.std(axis=0).min() > 0.01

    @given(st.lists(st.integers(0, 70), max_size=3))
    def check(cuts):
        state, parts = runner.initial_state(), []
        for chunk in np.split(frames, sorted(cuts)):
            intensities, state = runner.run(chunk, state)
            parts.append(intensities)
        np.testing.assert_allclose(np.concatenate(parts), expected, atol=1e-4)

    check()


def test_threads_change_nothing_and_states_stay_the_callers(saved):
    folder, _, info = saved
    one, two = LiteRunner(folder, threads=1), LiteRunner(folder, threads=2)
    frames = tiny.random_frames(info, 4)
    _, state = one.run(frames, one.initial_state())
    kept = state.copy()
    np.testing.assert_allclose(one.run(frames, state)[0], two.run(frames, state)[0], atol=1e-6)
    np.testing.assert_array_equal(state, kept)


def test_a_calibrated_neutral_face_reads_as_the_neutral_training_faces(saved):
    folder, network, info = saved
    runner = open_runner(folder)
    face = tiny.random_frames(info, 1)
    intensities, _ = runner.run(face, runner.initial_state(), runner.calibrate(face))
    expected = network.head(info.neutral_features[None, None])[0]
    np.testing.assert_allclose(intensities, expected, atol=1e-4)


def test_intensities_are_clipped_and_unusable_calls_refused(tmp_path):
    network, info = tiny.tiny_network(tiny.LANDMARKS, neutral_features=None)
    network.head.get_layer("readout").bias.assign([-50.0, 50.0, 2.5])
    save_model(tmp_path, network, info)
    runner, frames = open_runner(tmp_path), tiny.random_frames(info, 2)
    assert runner.run(frames, runner.initial_state())[0][:, :2].tolist() == [[0, 5], [0, 5]]
    with pytest.raises(InputError, match="neutral"):
        runner.calibrate(frames)
    with pytest.raises(InputError, match=r"shape \(7, 2\). Received \(1, 2\)"):
        runner.encode(frames[:, :1])


def test_cpu_prediction_imports_no_framework():
    code = (
        "import sys, numpy; from dpg_tf.models.runner import open_runner\n"
        f"runner = open_runner({str(STORED / 'pixels')!r})\n"
        "runner.run(numpy.zeros((1, 32, 32, 3), 'uint8'), runner.initial_state())\n"
        "assert not {'tensorflow', 'keras', 'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with a GPU driver. Tests may change `gpus`, and read which may `grow`."""
    state = SimpleNamespace(gpus=["GPU:0", "GPU:1"], grow={})
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(runners, "_DEVICE_FILES", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: list(state.gpus))
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", state.grow.__setitem__)
    return state


@pytest.mark.parametrize(
    ("device", "large", "kind"),
    [
        ("auto", False, LiteRunner),
        ("auto", True, KerasRunner),
        ("cpu", True, LiteRunner),
        ("gpu", False, KerasRunner),
    ],
)
def test_only_large_models_take_a_gpu_unasked_and_its_memory_grows(
    machine, monkeypatch, device, large, kind
):
    monkeypatch.setattr(MobileNet, "large", large)
    assert type(open_runner(STORED / "pixels", device=device)) is kind
    assert machine.grow == dict.fromkeys(machine.gpus if kind is KerasRunner else [], True)


def test_a_gpu_that_tensorflow_cannot_use_is_an_error_only_when_asked_for(machine, monkeypatch):
    monkeypatch.setattr(MobileNet, "large", True)
    machine.gpus = []
    assert type(open_runner(STORED / "pixels")) is LiteRunner
    with pytest.raises(DpgError, match="finds no GPU"):
        open_runner(STORED / "pixels", device="gpu")
    with pytest.raises(InputError, match=r"`device` must be one of.*'tpu'"):
        open_runner(STORED / "pixels", device="tpu")


def test_the_default_model_is_small_and_runs_wholly_in_xnnpack():
    assert sum(path.stat().st_size for path in DEFAULT_MODEL.iterdir()) < 15e6
    operations = LiteRunner()._encoders[0]._interpreter._get_ops_details()
    names = [operation["op_name"] for operation in operations]
    assert names.count("DELEGATE") == 1
    assert "HARD_SWISH" in names
    assert not {"RSQRT", "SUB", "READ_VARIABLE"} & set(names)
