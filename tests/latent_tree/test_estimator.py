import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dpg_tf import InputError, LatentTree
from tests.latent_tree.planted import planted_groups

X, Y = planted_groups(600, groups=2, size=3)


@pytest.fixture(scope="module")
def model():
    return LatentTree(n_states=3).fit(X, Y)


def test_the_prediction_is_the_expectation_of_the_distribution(model):
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (600, 2, 6)
    assert_allclose(probabilities.sum(axis=2), 1)
    assert_allclose(model.predict(X), probabilities @ range(6))
    assert model.score(X, Y) > 0.95


def test_the_number_of_frames_changes_no_answer(model):
    assert_allclose(model.predict(np.tile(X, (8, 1)))[-600:], model.predict(X))
    assert_allclose(model.predict(X[:1]), model.predict(X)[:1])
    assert model.predict(X[:0]).shape == (0, 2)


def test_with_no_features_it_predicts_the_mean_level(model):
    nothing = np.full((1, 6), np.nan)
    assert_allclose(model.predict(nothing)[0], Y.mean(axis=0), atol=0.02)
    assert_allclose(model.score_samples(nothing), 0, atol=1e-12)


def test_the_density_integrates_to_one_in_the_features_own_units(model):
    grid, step = np.linspace(-15, 20, 701, retstep=True)
    frames = np.full((701, 6), np.nan)
    frames[:, 2] = grid
    assert np.exp(model.score_samples(frames)).sum() * step == pytest.approx(1)


def test_labels_add_their_log_probability_to_the_score(model):
    labels = np.column_stack([Y[:, 0], np.full(600, np.nan)])
    chosen = model.predict_proba(X)[np.arange(600), 0, Y[:, 0].astype(int)]
    assert_allclose(model.score_samples(X, labels), model.score_samples(X) + np.log(chosen))


def test_units_do_not_matter(model):
    moved = LatentTree(n_states=3).fit(1e6 + X / 100, Y)
    assert_allclose(moved.predict(1e6 + X / 100), model.predict(X), atol=1e-4)


def test_samples_resemble_the_data(model):
    features, labels = model.sample(20_000)
    drawn, real = np.hstack([features, labels]), np.hstack([X, Y])
    assert_allclose(drawn.mean(axis=0), real.mean(axis=0), atol=0.1)
    assert_allclose(np.corrcoef(drawn.T), np.corrcoef(real.T), atol=0.15)
    assert_array_equal(model.sample(5)[0], model.sample(5)[0])
    assert not np.allclose(model.sample(5)[0], model.sample(5, seed=1)[0])


def test_samples_and_imputation_can_hold_an_au_at_a_level(model):
    features, labels = model.sample(5000, y=[2, np.nan])
    mean, spread = model.impute(y=[[2, np.nan]])
    assert (labels[:, 0] == 2).all()
    assert_allclose(mean[0, ::2], X[Y[:, 0] == 2, ::2].mean(axis=0), atol=0.1)
    assert_allclose([features.mean(axis=0), features.std(axis=0)], [mean[0], spread[0]], atol=0.15)


def test_imputation_fills_only_the_gaps(model):
    mean, spread = model.impute(np.where(np.arange(6) == 0, np.nan, X))
    assert_array_equal(mean[:, 1:], X[:, 1:])
    assert not spread[:, 1:].any()
    assert np.std((mean - X)[:, 0] / spread[:, 0]) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("supervised", [True, False])
def test_it_learns_with_gaps_in_features_and_labels(supervised):
    rng = np.random.default_rng(0)
    features = np.where(rng.random(X.shape) < 0.3, np.nan, X)
    labels = np.where(rng.random(Y.shape) < 0.3, rng.choice([9, np.nan], Y.shape), Y)
    assert LatentTree(3, supervised=supervised).fit(features, labels).score(X, Y) > 0.95


def test_constant_and_empty_columns_are_ignored(model):
    padded = np.column_stack([X, np.full(600, 0.1), np.full(600, np.nan)])
    fitted = LatentTree(n_states=3).fit(padded, Y)
    assert_allclose(fitted.sample(1)[0][0, 6:], [0.1, np.nan])
    changed = np.column_stack([X, np.full((600, 2), 1e3)])
    assert_array_equal(fitted.predict(changed), fitted.predict(padded))
    assert_array_equal(fitted.score_samples(changed), fitted.score_samples(padded))
    assert fitted.score(changed, Y) == pytest.approx(model.score(X, Y), abs=0.01)


def test_an_unseen_level_is_possible_but_unlikely_even_for_strange_frames(model):
    strange = np.random.default_rng(0).normal(3, 10, (500, 6))
    unseen = model.predict_proba(np.vstack([X, strange]))[..., 3:]
    assert unseen.min() > 0
    assert unseen.max() < 0.01
    assert np.isfinite(model.score_samples(X, np.full(Y.shape, 5))).all()


def test_an_au_that_never_occurs_is_predicted_absent():
    model = LatentTree(3).fit(X, np.column_stack([Y, np.zeros(600)]))
    assert model.predict(X)[:, 2].max() < 0.05


@settings(max_examples=20)
@given(
    arrays(float, (9, 3), elements=st.sampled_from([0, 1, -2.5, 1e-9, 1e9, np.nan])),
    arrays(float, (9, 2), elements=st.sampled_from([0, 1, 5, np.nan])),
    st.booleans(),
    st.sampled_from([0, 1]),
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_distributions(features, labels, supervised, smoothing):
    features[:2, 0], labels[0] = (0, 1), 0
    model = LatentTree(supervised=supervised, smoothing=smoothing).fit(features, labels)
    assert_allclose(model.predict_proba(features).sum(axis=2), 1)
    assert np.isfinite(model.score_samples(features, labels)).all()


def test_the_seed_decides_the_model_and_the_inputs_are_left_alone(model):
    features, labels = X.copy(), Y.copy()
    assert_array_equal(clone(model).fit(features, labels).predict(X), model.predict(X))
    assert_array_equal(np.hstack([features, labels]), np.hstack([X, Y]))


def test_scikit_learn_can_search_it_in_a_pipeline():
    features, labels = planted_groups(300, groups=1, states=6)
    pipeline = make_pipeline(StandardScaler(), LatentTree(supervised=False))
    search = GridSearchCV(pipeline, {"latenttree__n_states": [2, 8]}, cv=2, error_score="raise")
    assert search.fit(features, labels).best_params_ == {"latenttree__n_states": 8}
    assert search.score(features, labels) > 0.9


def test_one_dimensional_labels_give_one_dimensional_answers():
    model = LatentTree(3).fit(X.tolist(), pd.Series(Y[:, 0]))
    assert model.predict(X).shape == (600,)
    assert model.predict_proba(X).shape == (600, 6)
    assert model.sample(4, y=1)[1].tolist() == [1, 1, 1, 1]


def test_data_frames_are_read_by_column_name():
    features = pd.DataFrame(X, columns=list("abcdef"))
    labels = pd.DataFrame(Y, columns=["AU06", "AU12"]).astype("Int64")
    labels.iloc[0, 0] = pd.NA
    model = LatentTree(3).fit(features, labels)
    assert_array_equal(model.predict(features.iloc[:, ::-1]), model.predict(X))
    assert model.score(features, labels.iloc[:, ::-1]) > 0.95
    with pytest.raises(InputError, match="lacks columns that fit had: c"):
        model.predict(features.drop(columns="c"))


@pytest.mark.parametrize(
    ("params", "features", "labels", "message"),
    [
        ({}, X[:, 0], Y, r"X must have shape \(frames, features\)"),
        ({}, X, Y[1:], r"y must have shape \(600, AUs\)"),
        ({}, np.where(X[3, 4] == X, np.inf, X), Y, "row 3, column 4 is inf"),
        ({}, X, Y + 0.5, "whole numbers 0-5"),
        ({}, X, Y - 1, "is -1"),
        ({}, [["a"], ["b"]], [0, 1], "X must hold only numbers"),
        ({}, X, Y * [1, np.nan], "column 1 of y is unknown in every frame"),
        ({}, 0 * X, Y, "no column that varies"),
        ({}, X[:1], Y[:1], "at least 2 frames"),
        ({}, np.zeros((2, 1001)), Y[:2], "1,000 columns"),
        ({"n_states": 1}, X, Y, "n_states must be a whole number from 2"),
        ({"seed": -1}, X, Y, "seed must be"),
        ({"smoothing": -1}, X, Y, "smoothing must be"),
    ],
)
def test_bad_training_input_is_refused(params, features, labels, message):
    with pytest.raises(InputError, match=message):
        LatentTree(**params).fit(features, labels)


def test_bad_use_is_refused(model):
    with pytest.raises(InputError, match="not fitted"):
        LatentTree().predict(X)
    with pytest.raises(InputError, match=r"shape \(frames, 6\); received shape \(600, 5\)"):
        model.predict(X[:, :5])
    with pytest.raises(InputError, match="no parameter 'k'"):
        LatentTree().set_params(k=3)
    with pytest.raises(InputError, match="n_samples"):
        model.sample(0)


def test_a_saved_model_is_strict_json_and_answers_the_same(tmp_path):
    padded = np.column_stack([X, np.full(600, np.nan)])
    model = LatentTree(np.int64(3), seed=4, supervised=False).fit(padded, Y)
    model.save(tmp_path / "tree.json")
    json.loads((tmp_path / "tree.json").read_text(), parse_constant=pytest.fail)
    loaded = LatentTree.load(tmp_path / "tree.json")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict_proba(padded), model.predict_proba(padded))
    assert_array_equal(loaded.sample(3)[0], model.sample(3)[0])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "damaged, or not a Latent"),
        (lambda text: "[1, 2]", "damaged, or not a Latent"),
        (lambda text: text.replace('"label": 1', '"label": 7'), "damaged, or not a Latent"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "Upgrade dpg_tf"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(model, tmp_path, damage, message):
    path = tmp_path / "tree.json"
    model.save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=f"tree.json: .*{message}"):
        LatentTree.load(path)


def test_it_needs_no_heavy_library():
    code = """
import sys, dpg_tf
dpg_tf.LatentTree().fit([[0], [1], [2]], [0, 1, 1]).predict([[1]])
assert not {"tensorflow", "keras", "sklearn", "pandas", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
