"""Write timm_reference.npz: what PyTorch and timm give for a seeded image.

Run it in an environment of its own, with `pip install timm`; it does not need dpg_tf.
"""

from pathlib import Path

import numpy as np
import timm
import torch

RESNET = "timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef"
MOBILENET = "timm/mobilenetv3_large_100.ra_in1k@96f46a1c52932f27492dff66c72378eb99b443a7"
IMAGE = np.random.default_rng(0).integers(0, 256, (1, 14, 14, 3)).repeat(8, 1).repeat(8, 2)


def load(name):
    """The model, and IMAGE as its input."""
    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    scores = (IMAGE / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    return model, torch.tensor(scores.transpose(0, 3, 1, 2), dtype=torch.float32)


def mobilenet_features(count):
    """The pooled 1x1 expansion of the block that follows the first `count`."""
    model, x = load(MOBILENET)
    blocks = [block for stage in model.blocks for block in stage]
    x = torch.nn.Sequential(model.conv_stem, model.bn1, *blocks[:count])(x)
    return blocks[count].bn1(blocks[count].conv_pw(x)).mean((2, 3))[0]


if __name__ == "__main__":
    with torch.no_grad():
        resnet, x = load(RESNET)
        np.savez_compressed(
            Path(__file__).with_name("timm_reference.npz"),
            resnet50_logits=resnet(x)[0],
            **{f"mobilenet_{count}": mobilenet_features(count) for count in (12, 14)},
        )
