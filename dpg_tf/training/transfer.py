"""Fine-tuning: a trained model's weights, moved into a network that may have other AUs."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from dpg_tf.models.network import backbones
from dpg_tf.models.store import load_model


class BaseModel:
    """The model to start from. An AU that it lacks keeps its fresh weights."""

    def __init__(self, folder: Path) -> None:
        self._network, self.info = load_model(folder)

    def has_backbone(self, aus: Sequence[str]) -> bool:
        return not self.info.architecture.per_au or aus[0] in self.info.aus

    def fill_encoder(self, encoder: keras.Model, aus: Sequence[str]) -> None:
        """`encoder` has one backbone: that of all `aus`, or that of the only one."""
        theirs = self._network.encoder
        if not self.info.architecture.per_au:
            self._copy(theirs, encoder, aus, theirs.get_layer("heads").weights)
        elif self.has_backbone(aus):
            encoder.set_weights(backbones(theirs)[self.info.aus.index(aus[0])].get_weights())

    def fill_head(self, head: keras.Model, aus: Sequence[str]) -> None:
        theirs = self._network.head
        common = theirs.get_layer("lstm").cell.graph_conv.kernel
        self._copy(theirs, head, aus, [weight for weight in theirs.weights if weight is not common])

    def asymmetry(self, aus: Sequence[str]) -> np.ndarray:
        """The (M, F) kernel of each AU's sides; zeros where the model has none."""
        known = (
            {}
            if self.info.asymmetry is None
            else dict(zip(self.info.aus, self.info.asymmetry, strict=True))
        )
        return np.array([known.get(au, np.zeros(self.info.feature_shape[1])) for au in aus])

    def _copy(
        self, source: keras.Model, target: keras.Model, aus: Sequence[str], by_au: list
    ) -> None:
        """Copy all weights; those of `by_au` have the AU on their first axis."""
        ours = [place for place, au in enumerate(aus) if au in self.info.aus]
        theirs = [self.info.aus.index(aus[place]) for place in ours]
        values = target.get_weights()
        for value, weight in zip(values, source.weights, strict=True):
            if any(weight is other for other in by_au):
                value[ours] = weight.numpy()[theirs]
            else:
                value[:] = weight.numpy()
        target.set_weights(values)
