import keras
import numpy as np
import pytest
import tensorflow as tf

from dpg_tf import InputError, ProbGraphConvLSTMCell
from dpg_tf.layers import ProbGraphConvLSTM
from tests.layers import literal

BATCH, TIME, AUS, FEATURES, UNITS = 2, 5, 3, 6, 4
GRAPHS = literal.random_graphs(np.random.default_rng(1), 3, AUS)
X = np.random.default_rng(2).normal(size=(BATCH, TIME, AUS, FEATURES)).astype("float32")

pytestmark = pytest.mark.parametrize("kind", [keras.layers.RNN, ProbGraphConvLSTM])


def make(kind, dtype=None, **options):
    cell = ProbGraphConvLSTMCell(UNITS, *GRAPHS, dtype=dtype)
    cell.build((None, AUS, FEATURES))
    literal.randomise(cell, np.random.default_rng(3))
    return kind(cell, return_sequences=True, dtype=dtype, **options)


@pytest.mark.parametrize("mode", ["eager", "graph", "xla"])
def test_outputs_and_gradients_equal_equation_9(kind, mode):
    layer = make(kind)
    spec = tf.TensorSpec((None, None, AUS, FEATURES))
    compile = {
        "eager": lambda function: function,
        "graph": lambda function: tf.function(function, [spec], autograph=False),
        "xla": lambda function: tf.function(function, jit_compile=True, autograph=False),
    }[mode]
    literal.assert_same_with_gradients(
        layer,
        lambda x: literal.lstm(layer.cell, x, *GRAPHS),
        tf.constant(X),
        layer.weights,
        compile,
    )


@pytest.mark.parametrize("steps", [1, TIME])
def test_starts_from_the_given_state(kind, steps):
    layer = make(kind)
    state = np.random.default_rng(4).normal(size=(2, BATCH, AUS * UNITS)).astype("float32")
    expected = literal.lstm(layer.cell, tf.constant(X[:, :steps]), *GRAPHS, state)
    np.testing.assert_allclose(layer(X[:, :steps], initial_state=list(state)), expected, atol=1e-5)


# Keras warns that its own RNN drops masks, though it does not.
@pytest.mark.filterwarnings("ignore:Layer 'rnn.*does not support masking")
@pytest.mark.parametrize("source", ["argument", "Masking"])
def test_masked_steps_are_skipped(kind, source):
    layer = make(kind, return_state=True)
    mask = np.array([[1, 0, 1, 1, 0], [0, 1, 1, 1, 1]], bool)
    x = X * mask[:, :, None, None]
    if source == "argument":
        outputs, *states = layer(x, mask=mask)
    else:
        x = x.reshape(BATCH, TIME, -1) if kind is keras.layers.RNN else x
        inputs = keras.Input((None, *x.shape[2:]))
        model = keras.Model(inputs, layer(keras.layers.Masking()(inputs)))
        outputs, *states = model.predict(x, verbose=0)
    for row, kept in enumerate(mask):
        expected, *final = layer(x[row : row + 1, kept])
        np.testing.assert_allclose(np.array(outputs)[row, kept], expected[0], atol=1e-6)
        np.testing.assert_allclose(np.array(states)[:, row], np.array(final)[:, 0], atol=1e-6)


@pytest.mark.parametrize("option", ["go_backwards", "zero_output_for_mask", "unroll", "stateful"])
@pytest.mark.filterwarnings("ignore:Layer 'rnn.*does not support masking")
def test_keras_options_follow_the_equations(kind, option):
    layer, x = make(kind, **{option: True}), X[:, ::-1] if option == "go_backwards" else X
    expected = literal.lstm(layer.cell, tf.constant(x), *GRAPHS).numpy()
    if option == "stateful":
        outputs = np.concatenate([layer(X[:, :1]), layer(X[:, 1:3]), layer(X[:, 3:])], axis=1)
    elif option == "zero_output_for_mask":
        outputs, expected[0, 3:] = layer(X, mask=np.arange(TIME) < [[3], [TIME]]), 0
    else:
        outputs = layer(X)
    np.testing.assert_allclose(outputs, expected, atol=1e-5)


@pytest.mark.parametrize("steps", [1, TIME])
def test_gives_the_last_output_alone_by_default(kind, steps):
    layer = make(kind)
    np.testing.assert_allclose(kind(layer.cell)(X[:, :steps]), layer(X)[:, steps - 1], atol=1e-6)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_mixed_precision(kind, dtype):
    layer = make(kind, f"mixed_{dtype}")
    outputs = layer(X)
    assert outputs.dtype == dtype
    assert {weight.dtype for weight in layer.weights} == {"float32"}
    np.testing.assert_allclose(tf.cast(outputs, "float32"), make(kind)(X), atol=0.03)


def test_saves_with_its_graphs(kind, tmp_path):
    model = keras.Sequential([keras.Input((None, AUS, FEATURES)), make(kind)])
    model.save(tmp_path / "cell.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "cell.keras")(X), model(X))


@pytest.mark.parametrize("step", [(AUS + 1, FEATURES), (AUS * FEATURES + 1,)])
def test_inputs_must_fit_the_graphs(kind, step):
    with pytest.raises(InputError, match="3 nodes"):
        kind(ProbGraphConvLSTMCell(UNITS, *GRAPHS))(np.zeros((1, 2, *step)))
