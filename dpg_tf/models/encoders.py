"""A network's shape, and its encoder: what that is fed, how it is built and what it costs.

Prediction imports this module, so Keras, pandas and SciPy are imported only where they are used.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.picture import Picture
from dpg_tf.models.hub import Checkpoint, Pretrained

if TYPE_CHECKING:
    import keras
    import pandas as pd

    from dpg_tf.data.crops import Crops


@dataclass(frozen=True)
class Architecture:
    """The network's shape.

    Attributes:
        encoder: A name in `ENCODERS`.
        size: Side of the aligned face crop in pixels, or the number of landmarks.
        per_au: A backbone for each AU, as in the paper, or one with a feature head for each.
        feature_dim: Length of each AU's features.
        units: Length of each AU's hidden state.
        blocks: How many of MobileNet's blocks to keep.
        margin: Columns at each side of the crop that the backbone leaves out.
    """

    encoder: str
    size: int
    per_au: bool = False
    feature_dim: int = 32
    units: int = 32
    blocks: int = 12
    margin: int = 0

    def __post_init__(self) -> None:
        if self.encoder not in ENCODERS:
            raise InputError(
                f"`encoder` must be one of {tuple(ENCODERS)}. Received {self.encoder!r}."
            )
        encoder_for(self).check()

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one frame."""
        return encoder_for(self).input_shape


@dataclass(frozen=True, eq=False)
class Encoder(ABC):
    """The part of a model that turns one frame's face into features for each AU."""

    architecture: Architecture
    mean_shape: np.ndarray | None = None

    title: ClassVar[str]
    reads_pixels: ClassVar[bool]
    input_dtype: ClassVar[str]
    large: ClassVar[bool] = False  # whether prediction gains from more threads or from a GPU

    @property
    @abstractmethod
    def input_shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def check(self) -> None:
        """Refuse an architecture that this encoder cannot have."""

    @abstractmethod
    def build(self, n_aus: int, pretrained: Pretrained) -> keras.Model:
        """Inputs (N, *input_shape) -> features (N, M, F)."""

    @abstractmethod
    def face_input(self, image: Picture, mesh: np.ndarray) -> np.ndarray:
        """The input for a tracked face."""

    @abstractmethod
    def table_inputs(
        self, table: pd.DataFrame, cache: str | Path | None = None
    ) -> tuple[Crops | np.ndarray, np.ndarray]:
        """The input for each row of a clean label table, and whether the row shows a face."""

    @property
    def cpu_seconds(self) -> tuple[float, float]:
        """Roughly what a frame costs one server core: to train a backbone on, and to encode."""
        return 0.0, 0.0


class CropEncoder(Encoder):
    """An ImageNet backbone on aligned RGB crops."""

    reads_pixels, input_dtype = True, "uint8"
    checkpoint: ClassVar[Checkpoint]
    seconds_at_112: ClassVar[tuple[float, float]]  # `cpu_seconds` for 112 x 112 pixels

    @abstractmethod
    def _backbone(self, shape: tuple[int, int, int], weights: Path | None) -> keras.Model: ...

    def backbone(self, pretrained: Pretrained) -> keras.Model:
        """Crops less their margins, valued 0-255 -> pooled features (N, width)."""
        weights = None if pretrained is False else self.checkpoint.path(pretrained)
        return self._backbone((self.architecture.size, self._width, 3), weights)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.architecture.size, self.architecture.size, 3

    @property
    def _width(self) -> int:
        return self.architecture.size - 2 * self.architecture.margin

    def check(self) -> None:
        size, margin = self.architecture.size, self.architecture.margin
        if not isinstance(margin, int | np.integer) or not 0 <= margin <= size // 4:
            raise InputError(
                f"`margin` must be a whole number from 0 to {size // 4}, since the eyes span the "
                f"middle half of a crop of {size} pixels. Received {margin!r}."
            )

    def build(self, n_aus: int, pretrained: Pretrained) -> keras.Model:
        from dpg_tf.models import crop_encoder

        shape = self.architecture
        backbones = [self.backbone(pretrained) for _ in range(n_aus if shape.per_au else 1)]
        if shape.per_au:
            return crop_encoder.build_per_au(backbones, shape.margin, shape.feature_dim)
        return crop_encoder.build_shared(backbones[0], shape.margin, n_aus, shape.feature_dim)

    def face_input(self, image: Picture, mesh: np.ndarray) -> np.ndarray:
        return crop_face(image, mesh, self.architecture.size)

    def table_inputs(
        self, table: pd.DataFrame, cache: str | Path | None = None
    ) -> tuple[Crops, np.ndarray]:
        from dpg_tf.data.crops import load_crops

        crops = load_crops(table, self.architecture.size, cache=cache)
        return crops, crops.found

    @property
    def cpu_seconds(self) -> tuple[float, float]:
        area = self.architecture.size * self._width / 112**2
        return area * self.seconds_at_112[0], area * self.seconds_at_112[1]


class ResNet50(CropEncoder):
    title, seconds_at_112, large = "ResNet50", (0.2, 0.033), True
    checkpoint = Checkpoint("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef")

    def _backbone(self, shape: tuple[int, int, int], weights: Path | None) -> keras.Model:
        from dpg_tf.models import resnet

        return resnet.build(shape, weights)


class MobileNet(CropEncoder):
    title, seconds_at_112 = "MobileNet", (0.03, 0.005)
    checkpoint = Checkpoint(
        "timm/mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7"
    )

    def _backbone(self, shape: tuple[int, int, int], weights: Path | None) -> keras.Model:
        from dpg_tf.models import mobilenet

        return mobilenet.build(shape, self.architecture.blocks, weights)


class LandmarkEncoder(Encoder):
    """A small dense network on 2-D landmarks that are aligned to `mean_shape`."""

    title, reads_pixels, input_dtype = "landmarks", False, "float32"

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.architecture.size, 2

    def check(self) -> None:
        for name in ("per_au", "margin"):
            if getattr(self.architecture, name):
                raise InputError(f"`{name}` needs a backbone, and the landmarks encoder has none.")

    def build(self, n_aus: int, pretrained: Pretrained) -> keras.Model:
        from dpg_tf.models import landmark_encoder

        return landmark_encoder.build(self.architecture.size, n_aus, self.architecture.feature_dim)

    def face_input(self, image: Picture, mesh: np.ndarray) -> np.ndarray:
        return self._aligned(ibug68(mesh)[None])[0][0]

    def table_inputs(
        self, table: pd.DataFrame, cache: str | Path | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        from dpg_tf.data.table import landmarks

        return self._aligned(landmarks(table))

    def _aligned(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from dpg_tf.data.shapes import encoder_inputs

        if self.mean_shape is None:
            raise InputError("the model has no mean shape to align landmarks to.")
        return encoder_inputs(shapes, self.mean_shape)


ENCODERS: dict[str, type[Encoder]] = {
    "resnet50": ResNet50,
    "mobilenet": MobileNet,
    "landmarks": LandmarkEncoder,
}


def encoder_for(architecture: Architecture, mean_shape: np.ndarray | None = None) -> Encoder:
    return ENCODERS[architecture.encoder](architecture, mean_shape)
