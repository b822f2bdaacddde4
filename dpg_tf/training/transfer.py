"""Fine-tuning: a trained model's weights and outputs, for a network that may have more AUs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from dpg_tf.inference.sequences import state_ids
from dpg_tf.models.info import ModelInfo
from dpg_tf.models.network import Network, backbones
from dpg_tf.models.runner import open_runner
from dpg_tf.models.store import load_model

_CHUNK = 256


class BaseModel:
    """The model to start from. Its weights are copied by AU; None leaves an AU's as they are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._network, self.info = load_model(folder)

    def predict(
        self, table: pd.DataFrame, inputs: Callable[[np.ndarray], np.ndarray]
    ) -> pd.DataFrame:
        """Its intensities for rows that each show a face. `inputs` gives the encoder's, by row."""
        runner, parts = open_runner(self._folder), []
        for rows in table.groupby(state_ids(table)).indices.values():
            state = runner.initial_state()
            for at in range(0, len(rows), _CHUNK):
                intensities, state = runner.run(inputs(rows[at : at + _CHUNK]), state)
                parts.append(intensities)
        return pd.DataFrame(np.concatenate(parts), table.index, self.info.aus)

    def graphs(self, aus: Sequence[str]) -> np.ndarray:
        """Its (K, M, M) graphs, in which a new AU has no neighbours."""
        places = [aus.index(au) for au in self.info.aus]
        graphs = np.zeros((len(self.info.probs), len(aus), len(aus)), int)
        graphs[np.ix_(range(len(graphs)), places, places)] = self.info.adjacencies
        return graphs

    def fill_encoder(self, encoder: keras.Model, aus: Sequence[str | None]) -> None:
        """`encoder` has one backbone: that of all `aus`, or that of the only one."""
        theirs = self._network.encoder
        if not self.info.architecture.per_au:
            self._copy(theirs, encoder, aus, theirs.get_layer("heads").weights)
        elif aus[0]:
            encoder.set_weights(backbones(theirs)[self.info.aus.index(aus[0])].get_weights())

    def fill_head(self, head: keras.Model, aus: Sequence[str | None]) -> None:
        theirs = self._network.head
        common = theirs.get_layer("lstm").cell.graph_conv.kernel
        self._copy(theirs, head, aus, [weight for weight in theirs.weights if weight is not common])

    def restore(self, network: Network, aus: Sequence[str], kept: Sequence[str]) -> None:
        """Give the `kept` of a network's `aus` their starting weights back."""
        chosen = [au if au in kept else None for au in aus]
        self.fill_head(network.head, chosen)
        if self.info.architecture.per_au:
            for backbone, au in zip(backbones(network.encoder), chosen, strict=True):
                self.fill_encoder(backbone, [au])
        else:
            self.fill_encoder(network.encoder, chosen)

    def by_au(self, name: str, aus: Sequence[str]) -> np.ndarray:
        """An (M, F) field of its `info`, for `aus`; zeros where it has none."""
        values = getattr(self.info, name)
        known = {} if values is None else dict(zip(self.info.aus, values, strict=True))
        return np.array([known.get(au, np.zeros(self.info.feature_shape[1])) for au in aus])

    def merged_info(self, tuned: ModelInfo, kept: Sequence[str], coded: Sequence[str]) -> ModelInfo:
        """`tuned`, with this model's entries for the AUs that are `kept` or were not `coded`."""
        start, aus = self.info, tuned.aus
        own = [au for au in start.aus if au in kept or au not in coded]
        fields: dict[str, Any] = {}
        for name in ("asymmetry", "neutral_features"):
            if getattr(start, name) is not None:
                fields[name], new = self.by_au(name, aus), getattr(tuned, name)
                if new is not None:
                    fields[name] = np.where(np.isin(aus, kept)[:, None], fields[name], new)
        levels = {au: ((start if au in own else tuned).thresholds or {}).get(au) for au in aus}
        if start.intervals and tuned.intervals:
            radii = tuned.intervals["radii"] | {au: start.intervals["radii"][au] for au in own}
            fields["intervals"] = tuned.intervals | {"radii": radii}
        return replace(
            tuned,
            description=f"{tuned.description} Fine-tuned from: {start.description}",
            training_subjects=(*start.training_subjects, *tuned.training_subjects),
            thresholds={au: level for au, level in levels.items() if level} or None,
            **fields,
        )

    def _copy(
        self, source: keras.Model, target: keras.Model, aus: Sequence[str | None], by_au: list
    ) -> None:
        """Copy all weights; those of `by_au` have the AU on their first axis."""
        ours = [place for place, au in enumerate(aus) if au]
        theirs = [self.info.aus.index(aus[place]) for place in ours]
        values = target.get_weights()
        for value, weight in zip(values, source.weights, strict=True):
            if any(weight is other for other in by_au):
                value[ours] = weight.numpy()[theirs]
            else:
                value[:] = weight.numpy()
        target.set_weights(values)
