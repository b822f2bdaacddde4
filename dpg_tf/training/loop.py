"""The one training loop: distributed, resumable, logged, and stopped early by held-out people."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from dpg_tf.errors import DpgError, InputError
from dpg_tf.files import atomic_file
from dpg_tf.prefetch import prefetch
from dpg_tf.training.batches import Batch
from dpg_tf.training.devices import Devices
from dpg_tf.training.losses import Loss, Tensor

log = logging.getLogger(__name__)

# Training runs in rounds. Each ends with a validation and a checkpoint.
_FEWEST_ROUNDS = 8
_ROUND_STEPS = (10, 500)
# The share of all steps that may pass with no progress. Most of it shows only as the rate falls.
_PATIENCE = 0.75
# A few held-out people give a noisy loss, so later weights win unless they are clearly worse.
_TOLERANCE = 1.02
_WARM_UP = 0.08


@dataclass(frozen=True)
class Task:
    """One model to fit.

    Attributes:
        forward: A replica's inputs and state -> its predictions and next state.
        batches: Makes endless batches. All their randomness comes from the generator it is given.
        validate: Gives the loss on held-out subjects. None trains to the last step.
        anneal: Warm the learning rate up and let it fall along a cosine; otherwise it is constant.
        fine_tuning: The starting weights are kept if held-out subjects do best with them.
    """

    name: str
    model: keras.Model
    forward: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
    batches: Callable[[np.random.Generator], Iterator[Batch]]
    loss: Loss
    validate: Callable[[], float] | None
    steps: int
    rate: float
    anneal: bool = True
    fine_tuning: bool = False
    state_size: int = 0


@dataclass
class _Progress:
    step: int = 0
    lowest_loss: float = math.inf
    kept_step: int = 0


def round_length(steps: int) -> int:
    return int(np.clip(math.ceil(steps / _FEWEST_ROUNDS), *_ROUND_STEPS))


def fit(task: Task, devices: Devices, checkpoint: Path, logs: Path, seed: int) -> None:
    """Leave the best weights in `task.model`, going on from `checkpoint` if there is one.

    A round depends only on the seed and on the checkpoint before it, so a run that was killed
    and resumed ends with the same weights as one that was not.
    """
    trainer = Trainer(task, devices)
    variables = [*task.model.weights, *trainer.optimizer.variables]
    progress, best = _Progress(), task.model.get_weights()
    if devices.from_chief(checkpoint.exists):
        progress, best = _restore(checkpoint, variables), best_weights(checkpoint)
        if progress.step < task.steps:
            log.info("%s: resuming after step %d of %d.", task.name, progress.step, task.steps)
    elif task.validate and task.fine_tuning:
        progress.lowest_loss = _held_out_loss(task.validate, devices)

    with (
        closing(_open_logs(logs, devices)) as writer,
        devices.progress_bar(task.name, task.steps, "step", initial=progress.step) as bar,
    ):
        while progress.step < task.steps:
            began = time.monotonic()
            count = min(round_length(task.steps), task.steps - progress.step)
            batches = islice(task.batches(np.random.default_rng([seed, progress.step])), count)
            figures = {"loss": trainer.run(prefetch(batches), bar.update)}
            progress.step += count
            if task.validate:
                figures["held_out_loss"] = _held_out_loss(task.validate, devices)
            if devices.is_chief:
                _write_summaries(writer, figures, progress.step)
                _show(task, bar, figures, progress.step, pace=(time.monotonic() - began) / count)

            loss = figures.get("held_out_loss", 0.0)
            if loss <= progress.lowest_loss * _TOLERANCE:
                progress.lowest_loss = min(loss, progress.lowest_loss)
                progress.kept_step, best = progress.step, task.model.get_weights()
            elif progress.step - progress.kept_step >= _PATIENCE * task.steps:
                log.info("%s: stopped early; keeping step %d.", task.name, progress.kept_step)
                progress.step = task.steps
            if devices.is_chief:
                _save(checkpoint, progress, best, variables if progress.step < task.steps else [])
    task.model.set_weights(best)


def _held_out_loss(validate: Callable[[], float], devices: Devices) -> float:
    """The chief's figure, since workers that rounded differently could stop at different steps."""
    loss = validate()
    return devices.from_chief(lambda: loss)


class Trainer:
    """A task's optimizer and compiled step."""

    def __init__(self, task: Task, devices: Devices) -> None:
        self._task, self._devices = task, devices
        with devices.strategy.scope():
            self.optimizer = keras.optimizers.Adam(_learning_rate(task))
            self.optimizer.build(task.model.trainable_weights)
        self._step = tf.function(self._distributed_step, autograph=False)

    def run(self, batches: Iterator[Batch], tick: Callable[[], object] = lambda: None) -> float:
        """Take a step on each batch, carrying the state along, and return the mean loss."""
        state, losses = None, []
        for batch in batches:
            if state is None:
                state = self._zero_state(len(batch.labels))
            loss, state = self._step(self._devices.shard(batch), state)
            losses.append(float(loss))
            if not math.isfinite(losses[-1]):
                raise DpgError(f"{self._task.name}: training diverged; lower the learning rate.")
            tick()
        return float(np.mean(losses))

    def _zero_state(self, batch_size: int) -> Any:
        if batch_size < (replicas := self._devices.replicas):
            raise InputError(
                f"A batch of {batch_size} cannot be shared among {replicas} devices. "
                "Raise encoder_batch and head_batch."
            )
        return self._devices.shard(np.zeros((batch_size, self._task.state_size), "float32"))

    def _distributed_step(self, batch: Batch, state: Any) -> tuple[Tensor, Any]:
        strategy = self._devices.strategy
        share, state = strategy.run(self._replica_step, args=(batch, state))
        return strategy.reduce("SUM", share, axis=None), state

    def _replica_step(self, batch: Batch, state: Tensor) -> tuple[Tensor, Tensor]:
        context, weights = tf.distribute.get_replica_context(), self._task.model.trainable_weights
        with tf.GradientTape() as tape:
            before = tf.where(batch.continues[:, None], state, 0.0)
            predictions, after = self._task.forward(batch.inputs, before)
            # Each replica gets the whole batch's loss, and the optimizer sums their gradients.
            loss = self._task.loss(
                batch.labels, predictions, lambda x: context.all_reduce("SUM", x)
            )
            share = loss / context.num_replicas_in_sync
        self.optimizer.apply(tape.gradient(share, weights), weights)
        return share, after


def _learning_rate(task: Task) -> Any:
    if not task.anneal:
        return task.rate
    warm = math.ceil(_WARM_UP * task.steps)
    return keras.optimizers.schedules.CosineDecay(
        task.rate / (warm + 1),
        max(task.steps - warm, 1),
        warmup_target=task.rate,
        warmup_steps=warm,
    )


def _show(task: Task, bar: tqdm, figures: dict[str, float], step: int, pace: float) -> None:
    """A log file, such as a cluster job's, has no progress bar and gets a line instead."""
    losses = ", ".join(f"{label} {value:.3f}" for label, value in figures.items())
    if bar.disable:
        left = tqdm.format_interval(pace * (task.steps - step))
        log.info("%s: step %d of %d, %s, %s left", task.name, step, task.steps, losses, left)
    else:
        bar.set_postfix_str(losses)


def _open_logs(logs: Path, devices: Devices) -> tf.summary.SummaryWriter:
    """One file for all rounds: TensorBoard reads files of the same second in the wrong order."""
    if devices.is_chief:
        return tf.summary.create_file_writer(str(logs))
    return tf.summary.create_noop_writer()


def _write_summaries(
    writer: tf.summary.SummaryWriter, figures: dict[str, float], step: int
) -> None:
    with writer.as_default(step):
        for label, value in figures.items():
            tf.summary.scalar(label, value)
    writer.flush()


def _save(path: Path, progress: _Progress, best: list[np.ndarray], variables: list[Any]) -> None:
    arrays: dict[str, Any] = {f"best{index}": weight for index, weight in enumerate(best)}
    arrays |= {f"now{index}": variable.numpy() for index, variable in enumerate(variables)}
    with atomic_file(path) as draft:
        np.savez(draft, **asdict(progress), **arrays)


def _restore(path: Path, variables: list[Any]) -> _Progress:
    with np.load(path) as saved:
        if "now0" in saved:  # a finished stage keeps only its best weights
            for index, variable in enumerate(variables):
                variable.assign(saved[f"now{index}"])
        return _Progress(**{name: saved[name].item() for name in asdict(_Progress())})


def best_weights(checkpoint: Path) -> list[np.ndarray]:
    with np.load(checkpoint) as saved:
        return [saved[name] for name in saved.files if name.startswith("best")]
