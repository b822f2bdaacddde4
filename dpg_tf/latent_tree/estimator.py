"""The Latent Tree as an estimator in the manner of scikit-learn."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dpg_tf.aus import LEVELS
from dpg_tf.errors import InputError
from dpg_tf.evaluation.metrics import defined_mean, icc
from dpg_tf.latent_tree import queries, storage
from dpg_tf.latent_tree.arrays import as_features, as_labels, column_names
from dpg_tf.latent_tree.learn import count_levels, learn_forest
from dpg_tf.latent_tree.nodes import BLOCK, FrameBlock, Node

MAX_STATES = 100
MAX_COLUMNS = 1_000  # the search scores every pair
MAX_VALUES = 100_000_000  # of X in `fit`, which keeps about 50 bytes for each


@dataclass(eq=False)
class LatentTree:
    """A forest of discrete hidden variables over features and AU levels (Kaltwang et al., 2015).

    X is (frames, features), and y is (frames, AUs) or (frames,) of levels 0-5. NaN marks a missing
    value in either, anywhere. The fitted trees are `roots_`, on standardised features.

    Args:
        n_states: of each hidden node, the paper's K.
        seed: of the search; the same seed and data give the same model.
        supervised: each AU first collects the features that predict it. False is the paper's
            search, by likelihood alone.
        smoothing: the pseudo-count added to each estimate. 0 gives the paper's Eq. 14-17.
        sibling_tolerance: a new child may change the conditional log-likelihood of each of its
            siblings by no less than this, in nats a frame.
        min_gain: the least gain for which two trees are joined, in nats a frame.
    """

    n_states: int = 10
    seed: int | None = 0
    supervised: bool = True
    smoothing: float = 1.0
    sibling_tolerance: float = -0.1
    min_gain: float = 0.01

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the structure and the parameters. Constant columns of X are left out."""
        self.check_params()
        features = as_features(X)
        labels = as_labels(y, len(features))
        _check_training_data(features, labels, column_names(y))
        offset, scale = _column_statistics(features)
        if not scale.any():
            raise InputError("X has no column that varies; there is nothing to learn from.")
        self.roots_ = learn_forest(_standardised(features, offset, scale), labels, **asdict(self))
        self.offset_, self.scale_ = offset, scale
        self.level_counts_ = count_levels(labels).reshape(*np.shape(y)[1:], LEVELS)
        self.feature_names_, self.label_names_ = column_names(X), column_names(y)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The expected level of each AU: (frames, AUs), or (frames,) if y was."""
        return self.predict_proba(X) @ np.arange(LEVELS)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of levels 0-5: (frames, AUs, 6), or (frames, 6) if y was (frames,)."""
        posteriors = self._ask(queries.label_posteriors, *self._evidence(X, None))
        return posteriors.reshape(-1, *self.level_counts_.shape)

    def score_samples(self, X: ArrayLike, y: ArrayLike | None = None) -> np.ndarray:
        """The log density of each frame's known features, and of its known labels if given."""
        features, labels = self._evidence(X, y)
        log_scale = np.log(np.where(self.scale_ > 0, self.scale_, 1))
        stretch = np.einsum("nf,f->n", ~np.isnan(features), log_scale)
        return self._ask(queries.log_likelihood, features, labels) - stretch

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The mean ICC(3,1) over the AUs, which cross-validation maximises."""
        features, labels = self._evidence(X, y)
        return float(defined_mean(icc(labels, self.predict(features).reshape(labels.shape))))

    def impute(
        self, X: ArrayLike | None = None, y: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of every feature, given what is known of X and y."""
        features, labels = self._evidence(X, y)
        mean, spread = self._ask(queries.feature_moments, features, labels).swapaxes(0, 1)
        missing = np.isnan(features)
        filled = np.where(missing, self.offset_ + self.scale_ * mean, features)
        return filled, missing * self.scale_ * spread

    def sample(
        self, n_samples: int = 1, y: ArrayLike | None = None, seed: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw features and labels. `y` has a level, or NaN, for each AU to hold it at."""
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise InputError(f"n_samples must be a whole number from 1; received {n_samples!r}.")
        self._require_fitted()
        given = np.full(self.n_labels_, np.nan) if y is None else y
        shaped = self._evidence(None, np.reshape(given, (1, -1)))
        evidence = (np.broadcast_to(part, (n_samples, part.size)) for part in shaped)
        rng = np.random.default_rng(self.seed if seed is None else seed)
        draws = self._ask(partial(queries.draw, rng=rng), *evidence)
        features, labels = np.hsplit(draws, [self.n_features_in_])
        labels = labels.astype(int).reshape(n_samples, *self.level_counts_.shape[:-1])
        return self.offset_ + self.scale_ * features, labels

    def save(self, path: str | Path) -> None:
        """Write the model as one JSON file."""
        self._require_fitted()
        storage.save(path, vars(self))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        model = cls()
        vars(model).update(storage.load(path))
        return model

    @property
    def n_features_in_(self) -> int:
        return len(self.scale_)

    @property
    def n_labels_(self) -> int:
        return self.level_counts_.size // LEVELS

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params():
            raise InputError(
                f"LatentTree has no parameter {min(unknown)!r}; "
                f"it has {', '.join(self.get_params())}."
            )
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils  # only scikit-learn calls this, so it is no dependency

        return utils.Tags(
            estimator_type="regressor",
            target_tags=utils.TargetTags(required=True, multi_output=True),
            regressor_tags=utils.RegressorTags(),
            input_tags=utils.InputTags(allow_nan=True),
        )

    def check_params(self) -> None:
        if not isinstance(self.n_states, Integral) or not 2 <= self.n_states <= MAX_STATES:
            raise InputError(
                f"n_states must be a whole number from 2 to {MAX_STATES}; "
                f"received {self.n_states!r}."
            )
        if self.seed is not None and not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError(
                f"seed must be a whole number from 0, or None; received {self.seed!r}."
            )
        lowest = {"smoothing": 0, "min_gain": 0, "sibling_tolerance": -np.inf}
        for name, least in lowest.items():
            if not least <= (value := getattr(self, name)) < np.inf:
                raise InputError(f"{name} must be a number from {least}; received {value!r}.")

    def _require_fitted(self) -> None:
        if not hasattr(self, "roots_"):
            raise InputError("this LatentTree is not fitted; call fit or LatentTree.load first.")

    def _evidence(self, X: ArrayLike | None, y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        """Checked features and labels; whichever is None is all missing."""
        self._require_fitted()
        if X is None:
            labels = as_labels(y, None, self.n_labels_, self.label_names_)
            return np.full((len(labels), self.n_features_in_), np.nan), labels
        features = as_features(X, self.n_features_in_, self.feature_names_)
        if y is None:
            return features, np.full((len(features), self.n_labels_), np.nan)
        return features, as_labels(y, len(features), self.n_labels_, self.label_names_)

    def _ask(
        self,
        query: Callable[[Sequence[Node], FrameBlock], np.ndarray],
        features: np.ndarray,
        labels: np.ndarray,
    ) -> np.ndarray:
        answers = []
        for start in range(0, max(len(features), 1), BLOCK):
            rows = slice(start, start + BLOCK)
            standard = _standardised(features[rows], self.offset_, self.scale_)
            answers.append(query(self.roots_, FrameBlock.of(standard, labels[rows])))
        return np.concatenate(answers)


def _check_training_data(features: np.ndarray, labels: np.ndarray, names: list[str] | None) -> None:
    if features.shape[1] + labels.shape[1] > MAX_COLUMNS or features.size > MAX_VALUES:
        raise InputError(
            f"X and y may have {MAX_COLUMNS:,} columns together, and X {MAX_VALUES:,} values; "
            f"received shapes {features.shape} and {labels.shape}."
        )
    if len(features) < 2 or not labels.size:
        raise InputError(f"fit needs at least 2 frames and 1 AU; y has shape {labels.shape}.")
    for column in np.flatnonzero(np.isnan(labels).all(axis=0)):
        name = names[column] if names else f"column {column} of y"
        raise InputError(f"{name} is unknown in every frame, so it cannot be learned; remove it.")


def _column_statistics(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean (NaN if it is never seen), and its standard deviation (0 if constant)."""
    columns = np.ma.masked_invalid(features)
    mean, spread = columns.mean(axis=0).filled(np.nan), columns.std(axis=0).filled(0)
    return mean, np.where(columns.ptp(axis=0).filled(0) > 0, spread, 0)


def _standardised(features: np.ndarray, offset: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Z-scores, in which a constant column counts as missing."""
    return (features - offset) / np.where(scale > 0, scale, np.nan)
