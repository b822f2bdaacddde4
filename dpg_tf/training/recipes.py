"""Recipes: every setting of a training run, as named data."""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from dpg_tf.errors import InputError
from dpg_tf.models.info import Architecture

FEATURES = ("pixels", "landmarks")

# An epoch counts as at least this many frames, or a small table would get too few steps to learn.
_ENCODER_EPOCH, _HEAD_EPOCH = 1_200, 20_000
_SMALLEST_CROP = 32
_MAY_BE_ZERO = ("margin", "border", "concordance", "rebalance", "identity", "held_out")


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each setting. The defaults are those of `fast`."""

    name: str
    # The network; see `Architecture`.
    encoder: str = "mobilenet"
    size: int = 112
    per_au: bool = False
    feature_dim: int = 32
    units: int = 32
    blocks: int = 12
    margin: int = 0
    pretrained: bool = True
    # The first stage, on single frames.
    border: int = 8
    encoder_epochs: float = 4.0
    encoder_batch: int = 16
    encoder_rate: float = 1e-3
    # The second stage, on windows of frozen features.
    window: int = 16
    head_epochs: float = 20.0
    head_batch: int = 32
    head_rate: float = 5e-3
    # The remedies for memorising subjects, which the paper does without.
    anneal: bool = True
    concordance: float = 1.0
    rebalance: float = 0.3
    identity: float = 1.0
    mirror: bool = True
    carry_state: bool = True
    held_out: float = 0.15

    def __post_init__(self) -> None:
        for field in fields(self):
            _check_setting(field.name, getattr(self, field.name), field.type)
        if self.held_out > 0.5:
            raise InputError(f"held_out is a share of subjects, up to 0.5; got {self.held_out}.")
        if self.architecture.encoder != "landmarks" and self.size < _SMALLEST_CROP:
            raise InputError(f"size must be at least {_SMALLEST_CROP} pixels; got {self.size}.")

    @property
    def architecture(self) -> Architecture:
        return Architecture(**{key.name: getattr(self, key.name) for key in fields(Architecture)})

    @property
    def on_landmarks(self) -> bool:
        return self.encoder == "landmarks"

    @property
    def encoder_settings(self) -> dict[str, Any]:
        """What the first stage depends on, so that a change to the head does not repeat it."""
        later = ("name", "units", "carry_state", "head_epochs", "head_batch", "head_rate")
        return {name: value for name, value in asdict(self).items() if name not in later}

    def encoder_steps(self, frames: int) -> int:
        return math.ceil(self.encoder_epochs * max(frames, _ENCODER_EPOCH) / self.encoder_batch)

    def head_steps(self, frames: int) -> int:
        per_step = self.head_batch * self.window
        return math.ceil(self.head_epochs * max(frames, _HEAD_EPOCH) / per_step)


def _check_setting(name: str, value: Any, kind: Any) -> None:
    if kind in (str, bool):
        allowed, sound = ("text" if kind is str else "true or false"), isinstance(value, kind)
    else:
        zero = name in _MAY_BE_ZERO
        allowed = f"a {'whole ' * (kind is int)}number {'from' if zero else 'above'} 0"
        number = isinstance(value, int | kind) and not isinstance(value, bool)
        sound = number and (0 < value < math.inf or (zero and value == 0))
    if not sound:
        raise InputError(f"{name} must be {allowed}; got {value!r}.")


FAST = Recipe("fast")
# timm's ResNet50 has unusually large weights, which small steps would hardly move.
SHARED = replace(FAST, name="shared", encoder="resnet50", encoder_epochs=2.0, encoder_rate=2.5e-3)
PAPER = Recipe(
    "paper",
    encoder="resnet50",
    size=224,
    per_au=True,
    feature_dim=2048,
    units=256,
    border=16,
    encoder_epochs=2.0,
    encoder_batch=32,
    encoder_rate=1e-3,
    window=8,
    head_epochs=10.0,
    head_batch=90,
    head_rate=1e-3,
    anneal=False,
    concordance=0.0,
    rebalance=0.0,
    identity=0.0,
    mirror=False,
    carry_state=False,
    held_out=0.0,
)
RECIPES = {recipe.name: recipe for recipe in (PAPER, SHARED, FAST)}

_LANDMARK_NETWORK = {"encoder": "landmarks", "per_au": False, "feature_dim": 2}
_LANDMARK_REMEDIES = {"units": 16, "head_batch": 64, "concordance": 20.0, "identity": 0.5}
_FINE_TUNING_RATE = 0.2


def choose_recipe(
    name: str | None, features: str | None, start: Architecture | None, settings: dict[str, Any]
) -> Recipe:
    """The named recipe, adapted to landmarks and to a model to start from, then to `settings`.

    Whatever is None follows the model to start from, or else is `fast` on pixels.
    """
    if name not in (None, *RECIPES):
        raise InputError(f"recipe must be one of {', '.join(RECIPES)}; got {name!r}.")
    if features not in (None, *FEATURES):
        raise InputError(f"features must be one of {', '.join(FEATURES)}; got {features!r}.")
    known = [field.name for field in fields(Recipe) if field.name != "name"]
    if unknown := sorted(settings.keys() - known):
        raise InputError(f"{unknown[0]!r} is not a setting. The settings: {', '.join(known)}.")

    recipe = RECIPES[name] if name else _recipe_of(start)
    if features == "landmarks" or (not features and start and start.encoder == "landmarks"):
        changes: dict[str, Any] = _LANDMARK_NETWORK | (
            {} if recipe is PAPER else _LANDMARK_REMEDIES
        )
        recipe = replace(recipe, **changes)
    if start:
        if (name or features) and (recipe.encoder, recipe.per_au) != (start.encoder, start.per_au):
            raise InputError(
                f"The model to fine-tune has a {start.encoder} encoder and comes from another "
                "recipe or other features than those given. Leave them out, and they follow it."
            )
        rates = {
            rate: getattr(recipe, rate) * _FINE_TUNING_RATE
            for rate in ("encoder_rate", "head_rate")
        }
        recipe = replace(recipe, **asdict(start), **rates)
    recipe = replace(recipe, **settings)
    if start and recipe.architecture != start:
        raise InputError("Fine-tuning keeps the model's architecture; no setting may change it.")
    return recipe


def _recipe_of(start: Architecture | None) -> Recipe:
    if start and start.per_au:
        return PAPER
    return SHARED if start and start.encoder == "resnet50" else FAST
