from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from dpg_tf.training import ridge
from dpg_tf.training.ridge import Design, fit_ridge


@pytest.fixture
def problem():
    """Input 0 is the movement. Input 1 is the person's build, which also predicts their coder."""
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(12), 50)
    movement, bias = rng.normal(size=600), rng.normal(size=12)
    basis = np.column_stack([movement, rng.normal(size=(12, 8))[subjects]])
    design = Design(basis - basis.mean(0), subjects, subjects % 4, np.abs(movement) < 0.3)
    return design, movement + bias[subjects]


def only(monkeypatch, penalty, between):
    monkeypatch.setattr(ridge, "_PENALTIES", (penalty,))
    monkeypatch.setattr(ridge, "_BETWEEN_WEIGHTS", (between,))


def test_each_fold_is_scikit_learns_ridge_on_the_other_folds(problem, monkeypatch):
    design, labels = problem
    only(monkeypatch, 0.1, 1.0)
    start = design.basis[:, 0] * 0.5
    weights = fit_ridge(design, labels, start, 4, identity=False)
    for fold in range(4):
        kept, target = design.folds != fold, labels - start - np.mean(labels - start)
        oracle = Ridge(0.1 * kept.sum(), fit_intercept=False).fit(design.basis[kept], target[kept])
        np.testing.assert_allclose(weights[fold], oracle.coef_, atol=1e-8)


def test_the_identity_term_equals_sampled_identity_augmentation(problem, monkeypatch):
    design, labels = problem
    only(monkeypatch, 0.1, 1.0)
    monkeypatch.setattr(ridge, "_IDENTITY_VARIANCES", (1.0,))
    weights = fit_ridge(design, labels, np.zeros(600), 4, identity=True)[0]

    kept = design.folds != 0
    people = np.unique(design.subjects[kept])
    faces = np.array(
        [design.basis[design.neutral & (design.subjects == s)].mean(0) for s in people]
    )
    copies = np.tile(np.flatnonzero(kept), 400)
    mixes = (
        np.random.default_rng(0).normal(size=(len(copies), len(faces))) / (len(faces) - 1) ** 0.5
    )
    augmented = design.basis[copies] + mixes @ (faces - faces.mean(0))
    oracle = Ridge(0.1 * len(copies), fit_intercept=False)
    oracle.fit(augmented, (labels - labels.mean())[copies])
    np.testing.assert_allclose(weights, oracle.coef_, atol=0.01)


def test_it_learns_the_movement_and_not_who_is_coded_high(problem):
    design, labels = problem
    weights = fit_ridge(design, labels, np.zeros(600), 4, identity=True).mean(axis=0)
    plain = Ridge().fit(design.basis, labels).coef_
    assert np.linalg.norm(weights[1:]) / weights[0] < 0.3 * np.linalg.norm(plain[1:]) / plain[0]


def test_constant_labels_in_a_single_fold_give_zero_weights(problem):
    design = replace(problem[0], folds=np.zeros(600, int))
    assert not fit_ridge(design, np.ones(600), np.zeros(600), 3, identity=True).any()
