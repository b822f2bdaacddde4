"""Pretrained weights from huggingface.co, each at a fixed revision. Imports no Keras."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from dpg_tf.errors import DpgError, InputError

_FILE = "model.safetensors"

# True to download, the path of the same safetensors file, or False for random weights.
Pretrained = bool | str | Path


@dataclass(frozen=True)
class Checkpoint:
    """A repository's weights at one commit. Once they are cached, the hub is not asked again."""

    repository: str
    revision: str

    def download(self) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.repository, _FILE, revision=self.revision))
        except Exception as error:  # the hub lets its HTTP library's errors through
            raise DpgError(
                f"Could not download the weights of {self.repository}: {error}\n"
                f"Check the connection, or fetch https://huggingface.co/{self.repository}/resolve/"
                f"{self.revision}/{_FILE} on another machine and give that file's path as the "
                "pretrained weights."
            ) from error

    def path(self, pretrained: Pretrained) -> Path:
        return self.download() if pretrained is True else Path(str(pretrained))


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: cannot be read as safetensors weights: {error}") from None
