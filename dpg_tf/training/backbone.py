"""One backbone under a linear readout, which is how the encoder learns from single frames."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile

import keras
import numpy as np
from keras import ops

from dpg_tf.layers.dense import Readout
from dpg_tf.models.hub import Pretrained
from dpg_tf.models.network import backbones, batch_norms, build_encoder
from dpg_tf.prefetch import prefetch
from dpg_tf.training.devices import Devices
from dpg_tf.training.examples import thinned
from dpg_tf.training.frames import CropSource, LabelledFaces, frame_batches
from dpg_tf.training.loop import Task, round_length
from dpg_tf.training.losses import IntensityLoss, Tensor, level_weights, with_asymmetry
from dpg_tf.training.recipes import Recipe

_CHUNK = 32  # crops per device, when only predicting
_VALIDATION_FRAMES = 2000
_PROBE_FRAMES, _PROBE_PENALTY = 512, 0.01


class FrameModel:
    """Crops -> each AU's features -> its level, and with `recipe.splice` its asymmetry."""

    def __init__(
        self,
        recipe: Recipe,
        aus: Sequence[str],
        devices: Devices,
        seeds: list[int],
        pretrained: Pretrained,
    ) -> None:
        self._recipe, self._aus, self._devices = recipe, aus, devices
        with devices.building(seeds, devices.backbone_policy):
            self.encoder = build_encoder(recipe.architecture, len(aus), pretrained)
            flat = keras.layers.Flatten()(self.encoder.output)
            self.readouts = [Readout(len(aus), dtype="float32") for _ in range(self._outputs)]
            outputs = ops.concatenate([readout(flat) for readout in self.readouts], axis=-1)
            self.model = keras.Model(self.encoder.input, outputs)
        for readout in self.readouts[1:]:
            readout.bias.trainable = False  # a model folder stores the kernel alone
        for norm in batch_norms(self.encoder):
            norm.synchronized = devices.replicas > 1
        [backbone] = backbones(self.encoder)
        if recipe.frozen_backbone:
            backbone.trainable = False
        elif recipe.frozen_stages:
            first = f"blocks-{recipe.frozen_stages}-"
            for layer in takewhile(lambda layer: not layer.name.startswith(first), backbone.layers):
                layer.trainable = False
        self._encode = devices.spread(
            lambda crops: ops.cast(self.encoder(ops.cast(crops, "float32")), "float32")
        )

    @property
    def _outputs(self) -> int:
        return 2 if self._recipe.splice else 1

    def features(self, crops: CropSource, rows: np.ndarray, views: int) -> Iterator[np.ndarray]:
        """Chunks of (n, views, M, F), from the crops' centres, which are what prediction sees."""
        centre, step = self._recipe.centre, _CHUNK * self._devices.replicas
        blocks = (
            crops[rows[at : at + step]][:, centre, centre] for at in range(0, len(rows), step)
        )
        for block in prefetch(blocks):
            yield np.stack([self._encode(view) for view in (block, block[:, :, ::-1])[:views]], 1)

    def predict(self, crops: CropSource, rows: np.ndarray, views: int = 1) -> np.ndarray:
        """(rows, views, outputs, M): levels, and then any asymmetry."""
        readouts = [readout.get_weights() for readout in self.readouts]
        return np.concatenate(
            [
                np.stack([read_out(chunk, *readout) for readout in readouts], axis=2)
                for chunk in self.features(crops, rows, views)
            ]
        )

    def probe(self, faces: LabelledFaces, asymmetry: np.ndarray) -> None:
        """Fit the readout alone: a random one's first gradients would spoil trained features."""
        faces = faces.take(thinned(np.arange(len(faces.rows)), _PROBE_FRAMES))
        features = np.concatenate([*self.features(faces.crops, faces.rows, 1)])[:, 0]
        self.readouts[0].set_weights(_linear_probe(features, faces.levels))
        for readout in self.readouts[1:]:
            readout.kernel.assign(asymmetry)

    def task(
        self,
        name: str,
        sources: Sequence[LabelledFaces],
        held_out: LabelledFaces,
        steps: int,
        fine_tuning: bool,
    ) -> Task:
        """The first of `sources` has the true labels."""
        recipe = self._recipe
        weights = level_weights(sources[0].levels, recipe.rebalance)
        loss = IntensityLoss(weights, recipe.concordance, recipe.traces)
        most = min(round_length(steps) * recipe.encoder_batch, _VALIDATION_FRAMES)
        checked = held_out.take(thinned(np.arange(len(held_out.rows)), most))

        def validate() -> float:
            return float(loss(checked.levels, self.predict(checked.crops, checked.rows)[:, 0, 0]))

        def forward(crops: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            # A few new faces would only skew the batch statistics of a trained model.
            return self.model(ops.cast(crops, "float32"), training=not fine_tuning), state

        return Task(
            name,
            self.model,
            forward,
            partial(frame_batches, sources, self._aus, recipe),
            with_asymmetry(loss) if recipe.splice else loss,
            validate if len(checked.rows) and recipe.stops_early(fine_tuning) else None,
            steps,
            recipe.encoder_rate,
            recipe.anneal,
            fine_tuning,
        )


def read_out(features: np.ndarray, kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return np.einsum("...mf,mf->...m", features, kernel) + bias


def _linear_probe(features: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The readout's kernel and bias, by ridge regression for each AU."""
    kernel, bias = np.zeros(features.shape[1:]), np.zeros(features.shape[1])
    for au, known in enumerate(~np.isnan(labels.T)):
        if known.any():
            x, y = features[known, au].astype(float), labels[known, au]
            centred = x - x.mean(axis=0)
            gram = centred.T @ centred
            penalty = _PROBE_PENALTY * np.trace(gram) / len(gram) + 1e-6
            kernel[au] = np.linalg.solve(gram + penalty * np.eye(len(gram)), centred.T @ y)
            bias[au] = y.mean() - x.mean(axis=0) @ kernel[au]
    return [kernel, bias]
