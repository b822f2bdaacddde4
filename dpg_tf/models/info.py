"""What a model folder says about itself, in model.json. Imports no Keras."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dpg_tf.errors import InputError

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parent / "default"
ENCODERS = ("resnet50", "mobilenet", "landmarks")

INFO_FILE = "model.json"
WEIGHTS_FILE = "model.weights.h5"
HEAD_FILE = "head.tflite"


@dataclass(frozen=True)
class Architecture:
    """The network's shape.

    Attributes:
        encoder: One of `ENCODERS`.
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
            raise InputError(f"`encoder` must be one of {ENCODERS}. Received {self.encoder!r}.")
        if self.per_au and self.encoder == "landmarks":
            raise InputError("`per_au` needs a backbone, and the landmarks encoder has none.")

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one frame."""
        return (self.size, 2) if self.encoder == "landmarks" else (self.size, self.size, 3)

    @property
    def input_dtype(self) -> str:
        return "float32" if self.encoder == "landmarks" else "uint8"


@dataclass(frozen=True, eq=False)
class ModelInfo:
    """All that prediction needs beside the weights, and how the model came about.

    Attributes:
        aus: The M AU names, in the order of the outputs.
        adjacencies: The (K, M, M) graphs.
        probs: Their (K,) probabilities.
        versions: The libraries that wrote the folder; `save_model` fills them in.
        intervals: What `evaluation` needs to give prediction intervals.
        neutral_features: The (M, F) mean features of neutral training faces.
        mean_shape: The (P, 2) shape to which landmarks are aligned.
        asymmetry: (M, F) weights on each AU's features, which give its left side minus its right.
        thresholds: The intensity from which each AU counts as present.
    """

    aus: tuple[str, ...]
    architecture: Architecture
    adjacencies: np.ndarray
    probs: np.ndarray
    description: str = ""
    recipe: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    validation: dict[str, Any] = field(default_factory=dict)
    training_subjects: tuple[str, ...] = ()
    intervals: dict[str, Any] | None = None
    neutral_features: np.ndarray | None = None
    mean_shape: np.ndarray | None = None
    asymmetry: np.ndarray | None = None
    thresholds: dict[str, float] | None = None
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        for name in ("aus", "training_subjects"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        aus, graphs = len(self.aus), len(self.probs)
        for name, dtype, shape in (
            ("adjacencies", "int64", (graphs, aus, aus)),
            ("probs", "float64", (graphs,)),
            ("neutral_features", "float32", self.feature_shape),
            ("asymmetry", "float32", self.feature_shape),
            ("mean_shape", "float64", (self.architecture.size, 2)),
        ):
            if (value := getattr(self, name)) is not None:
                if np.shape(value) != shape:
                    raise InputError(f"`{name}` must have shape {shape}, not {np.shape(value)}.")
                object.__setattr__(self, name, np.asarray(value, dtype))

    @property
    def feature_shape(self) -> tuple[int, int]:
        return len(self.aus), self.architecture.feature_dim

    @property
    def state_size(self) -> int:
        """Length of one sequence's recurrent state: h and c of every AU."""
        return 2 * len(self.aus) * self.architecture.units

    @property
    def encoder_files(self) -> list[str]:
        """A file per backbone, since one LiteRT file holds at most 2 GB."""
        if self.architecture.per_au:
            return [f"encoder-{index}.tflite" for index in range(len(self.aus))]
        return ["encoder.tflite"]

    def to_json(self, **extra: Any) -> str:
        """Standard JSON with a line per field; a figure that is NaN becomes null."""
        loose = json.dumps({**asdict(self), **extra}, default=_plain)
        fields = json.loads(loose, parse_constant=lambda _: None)
        lines = [f" {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items()]
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_json(cls, text: str | bytes, source: object) -> "ModelInfo":
        """The inverse of `to_json`; errors name `source`."""
        try:
            fields = json.loads(text)
            if (version := fields["format_version"]) <= FORMAT_VERSION:
                fields.pop("sha256", None)
                return cls(**{**fields, "architecture": Architecture(**fields["architecture"])})
        except (KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{source}: damaged, or not a dpg_tf model: {cause}") from None
        raise InputError(
            f"{source}: has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade dpg_tf."
        )


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value.tolist()


def model_folder(folder: str | Path | None) -> Path:
    """`folder`, or the default model's for None."""
    return DEFAULT_MODEL if folder is None else Path(folder)


def read_info(folder: str | Path | None = None) -> ModelInfo:
    """Read a model folder's description; None means the default model."""
    folder = model_folder(folder)
    if not (path := folder / INFO_FILE).is_file():
        cause = f"it has no {INFO_FILE}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder}: is not a model folder: {cause}.")
    return ModelInfo.from_json(path.read_bytes(), path)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verified(folder: Path, name: str) -> Path:
    """A file of the model folder, checked: damaged weights would load and predict nonsense."""
    if not (path := folder / name).is_file():
        raise InputError(f"{folder}: the model folder is incomplete: {name} is missing.")
    if sha256(path) != json.loads((folder / INFO_FILE).read_bytes()).get("sha256", {}).get(name):
        raise InputError(
            f"{path}: is damaged or belongs to another model: its checksum is not the one in "
            f"{INFO_FILE}. Copy the model folder again."
        )
    return path
