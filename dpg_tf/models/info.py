"""What a model folder says about itself, in model.json. Imports no Keras."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.files import reading_json, sha256, to_json
from dpg_tf.models.encoders import Architecture, Encoder, encoder_for
from dpg_tf.models.subjects import hash_subjects

FORMAT_VERSION = 2
DEFAULT_MODEL = Path(__file__).parent / "default"

INFO_FILE = "model.json"
WEIGHTS_FILE = "model.weights.h5"
HEAD_FILE = "head.tflite"


@dataclass(frozen=True, eq=False)
class ModelInfo:
    """All that prediction needs beside the weights, and how the model came about.

    Attributes:
        aus: The M AU names, in the order of the outputs.
        adjacencies: The (K, M, M) graphs.
        probs: Their (K,) probabilities.
        versions: The libraries that wrote the folder; `save_model` fills them in.
        validation: Figures on held-out subjects, who are listed under "held_out".
        training_subjects: Whom it learnt from. Names given here or as "held_out" are replaced
            by hashes, in which `subjects.among` looks names up.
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "aus", tuple(self.aus))
        object.__setattr__(self, "training_subjects", hash_subjects(self.training_subjects))
        if "held_out" in self.validation:
            held_out = list(hash_subjects(self.validation["held_out"]))
            object.__setattr__(self, "validation", {**self.validation, "held_out": held_out})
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
        if unknown := sorted(set(self.thresholds or ()) - set(self.aus)):
            raise InputError(f"`thresholds` names AUs that the model lacks: {', '.join(unknown)}.")

    @property
    def encoder(self) -> Encoder:
        return encoder_for(self.architecture, self.mean_shape)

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

    @property
    def weight_files(self) -> list[str]:
        return sorted([*self.encoder_files, HEAD_FILE, WEIGHTS_FILE])

    def threshold(self, au: str) -> float:
        """The intensity from which an AU counts as present."""
        return (self.thresholds or {}).get(au, 1.0)

    def to_json(self, **extra: Any) -> str:
        return to_json({**asdict(self), **extra}, FORMAT_VERSION)

    @classmethod
    def from_json(cls, text: str | bytes, source: object) -> ModelInfo:
        """The inverse of `to_json`; errors name `source`.

        Format 1 needs no step of its own: the fields that it lacks take their defaults, and its
        subjects' names are hashed like any others.
        """
        with reading_json(source, FORMAT_VERSION, "a dpg_tf model", text) as fields:
            for name in ("format_version", "sha256"):
                fields.pop(name, None)
            return cls(**{**fields, "architecture": Architecture(**fields["architecture"])})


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
