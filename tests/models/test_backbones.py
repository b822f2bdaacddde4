"""timm_reference.npz holds what PyTorch and timm give for IMAGE: wrong ports look plausible."""

from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from dpg_tf.errors import DpgError, InputError
from dpg_tf.models import imagenet, mobilenet, resnet
from dpg_tf.models.info import Architecture
from dpg_tf.models.network import backbones, batch_norms, build_backbone, build_encoder
from tests import tiny

IMAGE = np.random.default_rng(0).integers(0, 256, (1, 14, 14, 3)).repeat(8, 1).repeat(8, 2)
TIMM = np.load(Path(__file__).with_name("timm_reference.npz"))


def downloaded(family):
    try:
        return imagenet.download(family.REPOSITORY)
    except DpgError as error:
        pytest.skip(str(error))


def test_resnet_gives_timms_logits():
    classifier = load_file(downloaded(resnet))
    pooled = build_backbone(Architecture("resnet50", 112), pretrained=True)(IMAGE).numpy()[0]
    logits = classifier["fc.weight"] @ pooled + classifier["fc.bias"]
    np.testing.assert_allclose(logits, TIMM["resnet50_logits"], atol=1e-4)


@pytest.mark.parametrize("blocks", [12, 14])
def test_mobilenet_gives_timms_features(blocks):
    backbone = build_backbone(Architecture("mobilenet", 112, blocks=blocks), downloaded(mobilenet))
    np.testing.assert_allclose(backbone(IMAGE)[0], TIMM[f"mobilenet_{blocks}"], atol=1e-4)


def test_a_failed_download_says_what_to_do(monkeypatch):
    def offline(*_):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(DpgError, match=r"(?s)no route.*huggingface.co/timm/mobilenet.*path"):
        build_backbone(tiny.PIXELS, pretrained=True)


def test_unusable_weight_files_are_named(tmp_path):
    save_file({"conv_stem.weight": np.zeros((1, 1, 1, 1), "float32")}, tmp_path / "other")
    (tmp_path / "text").write_text("hello")
    for name, cause in [("other", "not timm's"), ("text", "cannot be read"), ("no", "cannot be")]:
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            build_backbone(tiny.PIXELS, tmp_path / name)


def test_each_au_has_its_own_backbone_in_order():
    architecture = Architecture("mobilenet", 16, per_au=True, feature_dim=64, blocks=1)
    encoder = build_encoder(architecture, 11, pretrained=False)
    crops = IMAGE[:, :16, :16]
    separately = np.stack([backbone(crops) for backbone in backbones(encoder)], axis=1)
    np.testing.assert_array_equal(encoder(crops), separately)
    assert len(np.unique(separately, axis=1)[0]) == 11
    assert len(batch_norms(encoder)) == 11 * 4


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"encoder": "vgg"}, "`encoder` must be one of"),
        ({"encoder": "landmarks", "per_au": True}, "needs a backbone"),
        ({"encoder": "mobilenet", "blocks": 15}, "from 1 to 14"),
        ({"encoder": "mobilenet", "blocks": 1, "per_au": True}, "the backbone's 64"),
    ],
)
def test_impossible_architectures_are_named(fields, message):
    with pytest.raises(InputError, match=message):
        build_encoder(Architecture(size=32, **fields), 2, pretrained=False)
