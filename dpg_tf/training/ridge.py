"""Ridge regression that does not learn who the subject is, tuned by leaving subjects out."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import linalg, sparse

_PENALTIES = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 10.0)
# All frames of a subject share the errors of their build and of their coder, so a subject's mean
# says less than its frame count suggests. These are the weights tried for it.
_BETWEEN_WEIGHTS = (0.05, 0.3, 1.0)
_IDENTITY_VARIANCES = (0.0, 1.5)  # relative to that between the subjects' neutral faces
_AVERAGED = 6  # the best few settings: among twenty people, the very best is mostly luck


@dataclass(frozen=True)
class Design:
    """The rows of a regression.

    Attributes:
        basis: (N, D) inputs, centred.
        subjects: (N,) codes from 0.
        folds: (N,) codes from 0. Each fold is left out in turn.
        neutral: (N,) marks neutral faces, on which all subjects should read alike.
    """

    basis: np.ndarray
    subjects: np.ndarray
    folds: np.ndarray
    neutral: np.ndarray


def fit_ridge(
    design: Design, labels: np.ndarray, start: np.ndarray, n_folds: int, identity: bool
) -> np.ndarray:
    """(n_folds, D) weights that add to the predictions `start`; row k has not seen fold k.

    With `identity`, some settings add the expected loss of identity augmentation, in which a
    random mix of the differences between subjects' neutral faces is added to each input.
    """
    width = design.basis.shape[1]
    residuals = labels - start
    joined = np.column_stack([design.basis, residuals - residuals.mean()])
    grams = [rows.T @ rows for rows in (joined[design.folds == k] for k in range(n_folds))]
    settings = list(product(_BETWEEN_WEIGHTS, _IDENTITY_VARIANCES if identity else [0], _PENALTIES))
    weights = np.zeros((n_folds, width, len(settings)))
    predictions = np.tile(start[:, None], len(settings)).astype(float)
    for fold in range(n_folds):
        if not (kept := design.folds != fold).any():
            continue
        total = (sum(grams) - grams[fold]) / kept.sum()
        means, counts = _subject_means(joined, design.subjects, kept)
        between = means.T * (counts / kept.sum()) @ means
        faces, _ = _subject_means(joined, design.subjects, kept & design.neutral)
        spread = np.cov(faces[:, :width].T) if len(faces) > 1 else 0.0
        for index, (share, noise, penalty) in enumerate(settings):
            moments = total - (1 - share) * between
            system = moments[:width, :width] + noise * spread + penalty * np.eye(width)
            weights[fold, :, index] = linalg.cho_solve(
                linalg.cho_factor(system), moments[:width, -1]
            )
        predictions[~kept] += design.basis[~kept] @ weights[fold]

    # Correlation, since the head sets the scale.
    centred = predictions - predictions.mean(axis=0)
    merit = (labels - labels.mean()) @ centred / (np.linalg.norm(centred, axis=0) + 1e-9)
    return weights[..., np.argsort(-merit, kind="stable")[:_AVERAGED]].mean(axis=-1)


def _subject_means(
    values: np.ndarray, subjects: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each subject's kept rows, and their number, for the subjects who have some."""
    rows = np.flatnonzero(kept)
    _, codes, counts = np.unique(subjects[rows], return_inverse=True, return_counts=True)
    averaging = sparse.csr_array((1 / counts[codes], (codes, rows)), (len(counts), len(values)))
    return averaging @ values, counts
