"""Recipes: every setting of a training run, as named data."""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from dpg_tf.errors import InputError
from dpg_tf.models.encoders import Architecture, encoder_for

FEATURES = ("pixels", "landmarks")

# An epoch counts as at least this many frames, or a small table would get too few steps to learn.
_ENCODER_EPOCH, _HEAD_EPOCH = 1_200, 20_000
_SMALLEST_CROP = 32
_SHARES = ("shift", "occlusion", "splice", "eye_swap")
_MAY_BE_ZERO = (
    *("margin", "border", "concordance", "rebalance", "identity", "held_out"),
    *("distortion", "traces", "jitter", "frozen_stages", *_SHARES),
)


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
    shift: float = 1.0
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
    # The remedies for the gap between rendered and real faces, and for covered ones.
    distortion: float = 0.0
    occlusion: float = 0.0
    splice: float = 0.0
    eye_swap: float = 0.0
    traces: float = 0.0
    jitter: float = 0.0
    slow_motion: float = 1.0
    frozen_stages: int = 0
    frozen_backbone: bool = False
    # Learning from unlabelled footage.
    teacher_epochs: float = 5.0
    student_epochs: float = 8.0
    rounds: int = 1

    def __post_init__(self) -> None:
        for field in fields(self):
            _check_setting(field.name, getattr(self, field.name), field.type)
        for name in _SHARES:
            if getattr(self, name) > 1:
                raise InputError(f"{name} is a share, up to 1; got {getattr(self, name)}.")
        if self.slow_motion < 1:
            raise InputError(f"slow_motion must be at least 1; got {self.slow_motion}.")
        if self.frozen_stages and (self.encoder != "mobilenet" or self.frozen_stages > 4):
            raise InputError(
                f"frozen_stages counts up to 4 of MobileNet's; got {self.frozen_stages}."
            )
        if self.held_out > 0.5:
            raise InputError(f"held_out is a share of subjects, up to 0.5; got {self.held_out}.")
        if not self.on_landmarks and self.size < _SMALLEST_CROP:
            raise InputError(f"size must be at least {_SMALLEST_CROP} pixels; got {self.size}.")

    @property
    def architecture(self) -> Architecture:
        return Architecture(**{key.name: getattr(self, key.name) for key in fields(Architecture)})

    @property
    def centre(self) -> slice:
        """The rows and columns of a bordered crop that prediction sees."""
        return slice(self.border, self.border + self.size)

    @property
    def on_landmarks(self) -> bool:
        return not encoder_for(self.architecture).reads_pixels

    @property
    def trains_aus_apart(self) -> bool:
        """Whether one AU's features can be trained without changing another's."""
        return self.frozen_backbone or self.per_au or self.on_landmarks

    @property
    def encoder_settings(self) -> dict[str, Any]:
        """What the first stage depends on, so that a change to the head does not repeat it."""
        later = ("name", "units", "carry_state", "jitter", "slow_motion")
        return {
            name: value
            for name, value in asdict(self).items()
            if name not in later and not name.startswith("head_")
        }

    def stops_early(self, fine_tuning: bool) -> bool:
        """Not where each AU is judged on its own afterwards: one's loss would stop the others."""
        return not (fine_tuning and self.trains_aus_apart)

    def encoder_steps(self, frames: int, epochs: float | None = None) -> int:
        epochs = epochs or self.encoder_epochs
        return math.ceil(epochs * max(frames, _ENCODER_EPOCH) / self.encoder_batch)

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
DEFAULT = replace(
    FAST,
    name="default",
    margin=16,
    shift=0.4,
    encoder_batch=32,
    encoder_rate=1.5e-3,
    head_batch=48,
    concordance=0.4,
    rebalance=0.0,
    identity=0.0,
    distortion=1.0,
    occlusion=0.1,
    splice=0.08,
    eye_swap=0.12,
    traces=2.0,
    jitter=0.5,
    slow_motion=8.0,
    frozen_stages=2,
)
RECIPES = {recipe.name: recipe for recipe in (PAPER, SHARED, FAST, DEFAULT)}

_LANDMARK_NETWORK = {"encoder": "landmarks", "per_au": False, "feature_dim": 2}
_LANDMARK_NETWORK |= {"margin": 0, "frozen_stages": 0}
_LANDMARK_REMEDIES = {"units": 16, "head_batch": 64, "concordance": 20.0, "identity": 0.5}
_FINE_TUNING = {"encoder_rate": 0.2, "head_rate": 0.2, "head_epochs": 0.25}  # shares
_FINE_TUNING_HELD_OUT = 0.25


def choose_recipe(
    name: str | None,
    features: str | None,
    start: Architecture | None,
    settings: dict[str, Any],
    made_with: str | None = None,
) -> Recipe:
    """The named recipe, adapted to landmarks and to a model to start from, then to `settings`.

    Whatever is None follows the model to start from and the recipe that it was `made_with`, or
    else is `fast` on pixels.
    """
    if name not in (None, *RECIPES):
        raise InputError(f"recipe must be one of {', '.join(RECIPES)}; got {name!r}.")
    if features not in (None, *FEATURES):
        raise InputError(f"features must be one of {', '.join(FEATURES)}; got {features!r}.")
    known = [field.name for field in fields(Recipe) if field.name != "name"]
    if unknown := sorted(settings.keys() - known):
        raise InputError(f"{unknown[0]!r} is not a setting. The settings: {', '.join(known)}.")

    recipe = RECIPES.get(name or made_with or "") or _recipe_of(start)
    if features == "landmarks" or (not features and start and not encoder_for(start).reads_pixels):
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
        gentler = {name: getattr(recipe, name) * share for name, share in _FINE_TUNING.items()}
        recipe = replace(recipe, **asdict(start), **gentler)
        recipe = replace(recipe, frozen_backbone=not start.per_au, held_out=_FINE_TUNING_HELD_OUT)
    recipe = replace(recipe, **settings)
    if start and recipe.architecture != start:
        raise InputError("Fine-tuning keeps the model's architecture; no setting may change it.")
    return recipe


def _recipe_of(start: Architecture | None) -> Recipe:
    if start and start.per_au:
        return PAPER
    return SHARED if start and encoder_for(start).large else FAST
