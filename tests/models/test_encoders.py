import numpy as np
import pytest

from dpg_tf.errors import InputError
from dpg_tf.models.encoders import ENCODERS, Architecture, encoder_for
from dpg_tf.models.network import backbones, build_backbone, build_encoder
from tests import tiny


@pytest.mark.parametrize("name", ENCODERS)
def test_each_encoder_takes_what_it_makes_of_a_face(name):
    rng = np.random.default_rng(0)
    encoder = encoder_for(Architecture(name, 68, blocks=1), mean_shape=rng.normal(size=(68, 2)))
    image, mesh = rng.integers(0, 256, (90, 90, 3), "uint8"), rng.uniform(30, 60, (468, 3))
    face = encoder.face_input(image, mesh)
    assert (face.shape, face.dtype) == (encoder.input_shape, encoder.input_dtype)
    model = encoder.build(3, pretrained=False)
    assert (model.input_shape[1:], model.output_shape) == (face.shape, (None, 3, 32))
    assert [part.name for part in backbones(model)] == [name] * encoder.reads_pixels


def test_the_margins_are_not_seen_and_the_next_columns_are():
    encoder = build_encoder(tiny.NARROW, 3, pretrained=False)
    crops = np.full((4, 32, 32, 3), 100, "uint8")
    crops[1, :, :4] = crops[1, :, -4:] = crops[2, :, 4] = crops[3, :, -5] = 255
    features = encoder(crops).numpy()
    change = np.abs(features[1:] - features[0]).max(axis=(1, 2))
    assert change[0] < change[1:].min() / 1000


def test_cost_follows_the_pixels_that_the_backbone_sees():
    whole, narrow = (encoder_for(Architecture("mobilenet", 224, margin=m)) for m in (0, 56))
    assert whole.cpu_seconds == pytest.approx(4 * np.array(whole.seconds_at_112))
    assert narrow.cpu_seconds == pytest.approx(np.array(whole.cpu_seconds) / 2)


def test_landmarks_have_no_backbone_and_need_a_mean_shape():
    with pytest.raises(InputError, match="no backbone"):
        build_backbone(tiny.LANDMARKS, pretrained=False)
    with pytest.raises(InputError, match="no mean shape"):
        encoder_for(tiny.LANDMARKS).face_input(None, np.zeros((468, 3)))
