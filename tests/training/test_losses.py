import keras
import numpy as np
import pytest
import tensorflow as tf

from dpg_tf.training.losses import IntensityLoss, level_weights


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 6, (5, 8, 3)).astype("float32")
    return labels, labels + rng.normal(0.3, 1, labels.shape).astype("float32")


def test_the_default_is_equation_10(batch):
    y, p = batch
    n_windows, n_steps, n_aus = y.shape
    literal = sum(
        sum((y[n, t, m] - p[n, t, m]) ** 2 for t in range(n_steps) for m in range(n_aus)) / n_steps
        for n in range(n_windows)
    )
    assert float(IntensityLoss()(y, p)) == pytest.approx(literal / n_windows, rel=1e-5)


def test_the_concordance_term_is_one_minus_lins_coefficient(batch):
    y, p = (values.reshape(-1, 3) for values in batch)
    covariance = ((y - y.mean(0)) * (p - p.mean(0))).mean(0)
    lin = 2 * covariance / (y.var(0) + p.var(0) + (y.mean(0) - p.mean(0)) ** 2)
    term = IntensityLoss(concordance=2.0)(y, p) - IntensityLoss()(y, p)
    assert float(term) == pytest.approx(2 * (1 - lin).sum(), abs=0.01)  # the variance floor


def test_unknown_labels_count_for_nothing_in_their_au_only(batch):
    y, p = (values.reshape(-1, 3) for values in batch)
    y[:25, 0] = y[:, 2] = np.nan
    loss, variable = IntensityLoss(concordance=1.0), tf.Variable(p)
    with tf.GradientTape() as tape:
        value = loss(y, variable)
    gradient = tape.gradient(value, variable).numpy()
    apart = loss(y[25:, :1], p[25:, :1]) + loss(y[:, 1:2], p[:, 1:2])
    assert float(value) == pytest.approx(float(apart), rel=1e-5)
    np.testing.assert_array_equal(gradient == 0, np.isnan(y))


def test_level_weights_favour_rare_levels_within_a_bound_and_average_one():
    column = np.repeat([0, 1, 5, np.nan], [9000, 1000, 1, 50])
    labels = np.stack([column, np.zeros_like(column), np.full_like(column, np.nan)], axis=1)
    weights = level_weights(labels, 0.5)
    np.testing.assert_allclose(weights[0, [1, 5]] / weights[0, 0], [3, 10], rtol=1e-5)
    assert weights[0, column[:-50].astype(int)].mean() == pytest.approx(1)
    assert weights[1, 0] == 1 and (weights[2] == 1).all()


def test_each_label_takes_the_weight_of_its_level_and_au():
    weights = np.arange(12, dtype="float32").reshape(2, 6)
    y = np.array([[1, 4]], "float32")
    assert float(IntensityLoss(weights)(y, y + 1)) == pytest.approx(1 + 10)


def test_keras_fit_takes_it(batch):
    y, p = batch
    model = keras.Sequential([keras.Input((8, 3)), keras.layers.Dense(3)])
    loss = IntensityLoss(level_weights(y.reshape(-1, 3), 0.5), concordance=1.0)
    model.compile(keras.optimizers.Adam(0.05), loss)
    history = model.fit(p, y, epochs=5, verbose=0).history["loss"]
    assert history[-1] < history[0]
