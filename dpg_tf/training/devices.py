"""The devices that train: a CPU, a machine's GPUs, or the cluster that TF_CONFIG describes."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from dpg_tf.errors import DpgError, InputError

_FIRST_WITH_BFLOAT16 = (8, 0)  # compute capability


class Devices:
    """A tf.distribute strategy, used so that the result does not depend on it.

    Every worker makes the same whole batch, and each replica takes its slice. Only the chief
    writes files, and the others read them, so a cluster needs a shared file system.
    """

    def __init__(self, strategy: tf.distribute.Strategy | None = None) -> None:
        self.strategy = strategy or _best_strategy()
        self.replicas = self.strategy.num_replicas_in_sync
        self.is_chief = bool(self.strategy.extended.should_checkpoint)
        self.gpus = tf.config.get_visible_devices("GPU")
        self._clustered = isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy)

    def shard(self, batch: Any) -> Any:
        """Each replica's slice of a nest of arrays. The slices may differ in length."""

        def piece(context: tf.distribute.experimental.ValueContext) -> Any:
            index = context.replica_id_in_sync_group
            return tf.nest.map_structure(
                lambda array: tf.constant(np.array_split(array, self.replicas)[index]), batch
            )

        return self.strategy.experimental_distribute_values_from_function(piece)

    def spread(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` from NumPy batches to NumPy batches, with the rows shared among replicas."""

        @tf.function(reduce_retracing=True, autograph=False)
        def everywhere(shards: Any) -> Any:
            results = self.strategy.run(function, args=shards)
            return tf.nest.map_structure(lambda part: self.strategy.gather(part, axis=0), results)

        def call(*arrays: np.ndarray) -> Any:
            count = len(arrays[0])
            if spare := -count % self.replicas:  # no replica may be left with nothing
                arrays = tuple(np.concatenate([array, array[[0] * spare]]) for array in arrays)
            results = everywhere(self.shard(arrays))
            return tf.nest.map_structure(lambda result: result.numpy()[:count], results)

        return call

    def from_chief(self, job: Callable[[], Any]) -> Any:
        """Run `job` on the chief alone. All workers wait, and get its JSON result or its error."""
        if not self._clustered:
            return job()
        if not self.is_chief:
            outcome = self._broadcast(None)
            if "error" in outcome:
                raise DpgError(f"The chief worker stopped: {outcome['error']}")
            return outcome["result"]
        try:
            result = job()
        except Exception as error:
            self._broadcast({"error": str(error)})
            raise
        return self._broadcast({"result": result})["result"]

    def _broadcast(self, message: Any) -> Any:
        """The chief's `message`, as a sum in which every other replica adds zeros."""

        def first_replicas(values: np.ndarray) -> np.ndarray:
            shares = np.zeros((self.replicas, len(values)), "int64")  # GPUs reduce no int32
            shares[0] = values
            return self.strategy.reduce("SUM", self.shard(shares), axis=None).numpy()[0]

        text = np.frombuffer(json.dumps(message).encode(), "uint8")
        length = first_replicas(np.array([len(text)]))[0]
        return json.loads(first_replicas(np.resize(text, length)).astype("uint8").tobytes())

    def progress_bar(self, name: str, total: int, unit: str, initial: int = 0) -> tqdm:
        hidden = None if self.is_chief else True
        return tqdm(desc=name, total=total, unit=unit, initial=initial, disable=hidden)

    @property
    def backbone_policy(self) -> str:
        """bfloat16 has the range of float32, so it needs no loss scaling that replicas agree on."""
        details = [tf.config.experimental.get_device_details(gpu) for gpu in self.gpus]
        able = [gpu.get("compute_capability", (0, 0)) >= _FIRST_WITH_BFLOAT16 for gpu in details]
        return "mixed_bfloat16" if able and all(able) else "float32"

    @contextmanager
    def building(self, seeds: list[int], policy: str = "float32") -> Iterator[None]:
        """The scope in which to make a model: seeded, and mirrored on every replica."""
        before = keras.config.dtype_policy()
        keras.utils.set_random_seed(int(np.random.default_rng(seeds).integers(2**31)))
        keras.config.set_dtype_policy(policy)
        try:
            with self.strategy.scope():
                yield
        finally:
            keras.config.set_dtype_policy(before)


@cache  # a process can join a cluster only once
def _best_strategy() -> tf.distribute.Strategy:
    if _cluster_size() > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    local = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(local) if len(local) > 1 else tf.distribute.get_strategy()


def _cluster_size() -> int:
    if (text := os.environ.get("TF_CONFIG") or "{}") == "{}":
        return 1
    try:
        config = json.loads(text)
        cluster, task = config["cluster"], config["task"]
        cluster[task["type"]][int(task["index"])]
    except ValueError, LookupError, TypeError:
        raise InputError(
            'TF_CONFIG must be JSON such as {"cluster": {"worker": ["a:2222", "b:2222"]}, '
            f'"task": {{"type": "worker", "index": 0}}}}. Received: {text}'
        ) from None
    return sum(map(len, cluster.values()))
