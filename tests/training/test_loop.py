from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from dpg_tf.errors import DpgError, InputError
from dpg_tf.training import devices as devices_module
from dpg_tf.training.batches import Batch
from dpg_tf.training.devices import Devices
from dpg_tf.training.loop import Task, Trainer, fit
from dpg_tf.training.losses import IntensityLoss


def line_task(**changes):
    """Learn y = 2x in 8 rounds of 10 steps."""
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])

    def batches(rng):
        while True:
            x = rng.normal(size=(8, 1)).astype("float32")
            yield Batch(x, 2 * x, np.zeros(8, bool))

    def forward(x, state):
        return model(x), state

    task = Task("line", model, forward, batches, IntensityLoss(), None, 80, 0.2, False, False)
    return replace(task, **changes)


def slope(task):
    return task.model.get_weights()[0].item()


def fitted(task, folder):
    fit(task, Devices(), folder / "line.npz", folder / "logs", seed=0)
    return slope(task)


def test_it_learns_and_writes_tensorboard_logs(tmp_path):
    assert fitted(line_task(validate=lambda: 1.0), tmp_path) == pytest.approx(2, abs=0.05)
    events = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert len(list((tmp_path / "logs").iterdir())) == 1
    for tag in ("loss", "held_out_loss"):
        assert [event.step for event in events.Tensors(tag)] == list(range(10, 81, 10))


@pytest.mark.parametrize(("fine_tuning", "kept"), [(False, 1), (True, 0)])
def test_it_stops_early_with_the_best_weights(tmp_path, fine_tuning, kept):
    seen, losses = [], iter([0.5, 3, 2, 4, 4, 4, 4, 4, 4][1 - fine_tuning :])

    def validate():
        seen.append(slope(task))
        return next(losses)

    task = line_task(validate=validate, fine_tuning=fine_tuning)
    assert fitted(task, tmp_path) == seen[kept]
    assert len(seen) == kept + 7  # six of the eight rounds may pass with no progress


def test_state_is_carried_where_a_batch_continues_and_reset_elsewhere():
    task, states = line_task(state_size=1), tf.Variable(tf.zeros((2, 1)))

    def forward(x, state):
        states.assign(state)
        return task.model(x), state + 1

    ones = np.ones((2, 1), "float32")
    flags = [[False, False], [True, True], [True, False], [True, True]]
    batches = (Batch(ones, ones, np.array(continues)) for continues in flags)
    Trainer(replace(task, forward=forward), Devices()).run(batches)
    assert states.numpy().ravel().tolist() == [3, 1]


def test_divergence_is_an_error_and_leaves_no_checkpoint(tmp_path):
    with pytest.raises(DpgError, match="diverged"):
        fitted(line_task(rate=1e30), tmp_path)
    assert not (tmp_path / "line.npz").exists()


@pytest.mark.parametrize("text", ["nonsense", "[]", '{"cluster": {"worker": ["a:1"]}}'])
def test_a_malformed_tf_config_is_explained(monkeypatch, text):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(InputError, match="TF_CONFIG must be"):
        devices_module._cluster_size()
