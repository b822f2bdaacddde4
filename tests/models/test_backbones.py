"""timm_reference.npz, from write_timm_reference.py, is the oracle: wrong ports look plausible."""

import socket
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from dpg_tf.errors import DpgError, InputError
from dpg_tf.models.dinov2 import CHECKPOINT
from dpg_tf.models.encoders import Architecture, MobileNet, ResNet50
from dpg_tf.models.network import backbones, batch_norms, build_backbone, build_encoder
from tests import tiny

IMAGE = np.random.default_rng(0).integers(0, 256, (1, 14, 14, 3)).repeat(8, 1).repeat(8, 2)
TIMM = np.load(Path(__file__).with_name("timm_reference.npz"))


def downloaded(family):
    try:
        return family.checkpoint.download()
    except DpgError as error:
        pytest.skip(str(error))


def test_resnet_gives_timms_logits():
    classifier = load_file(downloaded(ResNet50))
    pooled = build_backbone(Architecture("resnet50", 112), pretrained=True)(IMAGE).numpy()[0]
    logits = classifier["fc.weight"] @ pooled + classifier["fc.bias"]
    np.testing.assert_allclose(logits, TIMM["resnet50_logits"], atol=1e-4)


@pytest.mark.parametrize("blocks", [12, 14])
def test_mobilenet_gives_timms_features(blocks):
    backbone = build_backbone(Architecture("mobilenet", 112, blocks=blocks), downloaded(MobileNet))
    np.testing.assert_allclose(backbone(IMAGE)[0], TIMM[f"mobilenet_{blocks}"], atol=1e-4)


def test_a_failed_download_says_what_to_do(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(DpgError, match=r"(?s)no route.*huggingface.co/timm/mobilenet.*path"):
        build_backbone(tiny.PIXELS, pretrained=True)


@pytest.mark.parametrize("checkpoint", [ResNet50.checkpoint, MobileNet.checkpoint, CHECKPOINT])
def test_cached_weights_open_without_the_network(checkpoint, tmp_path, monkeypatch):
    def offline(*_, **__):
        pytest.fail("the hub was asked")

    repository = tmp_path / f"models--{checkpoint.repository.replace('/', '--')}"
    cached = repository / "snapshots" / checkpoint.revision / "model.safetensors"
    cached.parent.mkdir(parents=True)
    cached.touch()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(socket, "getaddrinfo", offline)
    monkeypatch.setattr(socket.socket, "connect", offline)
    assert checkpoint.download() == cached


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
        ({"encoder": "landmarks", "margin": 2}, "needs a backbone"),
        *(({"encoder": "mobilenet", "margin": m}, "from 0 to 8") for m in (-1, 9, 1.5, "2")),
    ],
)
def test_impossible_architectures_are_named(fields, message):
    with pytest.raises(InputError, match=message):
        build_encoder(Architecture(size=32, **fields), 2, pretrained=False)
