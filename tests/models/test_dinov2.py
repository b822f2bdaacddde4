"""The port against a literal NumPy reading of the original, on the real weights."""

import keras
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

from dpg_tf.errors import DpgError, InputError
from dpg_tf.models import dinov2

PICTURE = np.random.default_rng(0).integers(0, 256, (8, 6, 3)).repeat(7, 0).repeat(7, 1)


def bicubic(size, count):
    """The (count, size) matrix of PyTorch's `interpolate`: Keys's kernel with a = -0.75."""
    matrix = np.zeros((count, size))
    for row in range(count):
        centre = (row + 0.5) * size / count - 0.5
        for tap in range(int(np.floor(centre)) - 1, int(np.floor(centre)) + 3):
            d = abs(tap - centre)
            near, far = 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d**3 - 5 * d**2 + 8 * d - 4)
            matrix[row, np.clip(tap, 0, size - 1)] += near if d <= 1 else far
    return matrix


def literal(w, picture, blocks):
    def dense(x, name):
        return x @ w[f"{name}.weight"].reshape(-1, x.shape[-1]).T + w[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    image = ((picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    rows, columns = image.shape[1] // 14, image.shape[2] // 14
    patches = [
        image[:, 14 * r : 14 * r + 14, 14 * c : 14 * c + 14].ravel()
        for r, c in np.ndindex(rows, columns)
    ]
    x = dense(np.array(patches), "embeddings.patch_embeddings.projection")
    positions = w["embeddings.position_embeddings"][0]
    grid = positions[1:].reshape(37, 37, 384)
    x += np.einsum("ri,cj,ijf->rcf", bicubic(37, rows), bicubic(37, columns), grid).reshape(x.shape)
    x = np.vstack([w["embeddings.cls_token"][0] + positions[0], x])
    for block in (f"encoder.layer.{index}" for index in range(blocks)):
        q, k, v = (
            np.split(dense(norm(x, f"{block}.norm1"), f"{block}.attention.attention.{part}"), 6, 1)
            for part in ("query", "key", "value")
        )
        heads = np.hstack([softmax(q[h] @ k[h].T / 8, axis=1) @ v[h] for h in range(6)])
        x += w[f"{block}.layer_scale1.lambda1"] * dense(heads, f"{block}.attention.output.dense")
        hidden = dense(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        hidden *= (1 + erf(hidden / np.sqrt(2))) / 2
        x += w[f"{block}.layer_scale2.lambda1"] * dense(hidden, f"{block}.mlp.fc2")
    return norm(x, "layernorm")[1:].reshape(rows, columns, 384)


@pytest.fixture
def weights():
    try:
        return dinov2.CHECKPOINT.download()
    except DpgError as error:
        pytest.skip(str(error))


def test_the_tokens_are_the_originals(weights):
    pictures = np.stack([PICTURE, PICTURE[::-1]])
    expected = [literal(load_file(weights), picture, 8) for picture in pictures]
    np.testing.assert_allclose(dinov2.build(PICTURE.shape, 8, True)(pictures), expected, atol=1e-3)


def test_bfloat16_gives_nearly_the_same_tokens(weights):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        tokens = dinov2.build(PICTURE.shape, 4, weights)(PICTURE[None]).numpy()[0]
    finally:
        keras.config.set_dtype_policy("float32")
    expected = literal(load_file(weights), PICTURE, 4)
    assert tokens.dtype == "float32"
    assert np.linalg.norm(tokens - expected) < 0.05 * np.linalg.norm(expected)


def test_random_weights_need_no_download_and_are_frozen():
    model = dinov2.build((28, 14, 3), 1, weights=False)
    assert model(PICTURE[None, :28, :14]).shape == (1, 2, 1, 384)
    assert not model.trainable_weights


def test_what_cannot_be_built_is_named(tmp_path):
    with pytest.raises(InputError, match="multiples of 14"):
        dinov2.build((28, 30, 3), 1, False)
    with pytest.raises(InputError, match="from 1 to 12"):
        dinov2.build((28, 28, 3), 13, False)
    save_file({"other": np.zeros(1)}, tmp_path / "other")
    with pytest.raises(InputError, match="other: these are not DINOv2"):
        dinov2.build((28, 28, 3), 1, tmp_path / "other")
