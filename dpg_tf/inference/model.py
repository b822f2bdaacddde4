"""The model as prediction sees it: local or served, and how a side file tells it from others."""

import hashlib
from pathlib import Path
from typing import Any

from dpg_tf.errors import InputError
from dpg_tf.files import sha256
from dpg_tf.models.info import INFO_FILE, model_folder, read_info
from dpg_tf.models.runner import open_runner

_TRACKER_POINTS = 68


class Model:
    """`cores` limits those of a large encoder.

    Attributes:
        is_parallel: Whether it keeps a GPU or all cores busy, so that more processes would only
            take more memory.
    """

    def __init__(
        self, folder: str | Path | None, server: str | None, device: str, cores: int | None = None
    ) -> None:
        self.name: str | Path
        self.is_parallel = False
        if server is None:
            large = read_info(folder).encoder.large
            self.runner = open_runner(folder, cores if large else None, device)
            self.is_parallel = large or device == "gpu"
            self.name = "default" if folder is None else Path(folder).resolve()
            self._version = {"version": sha256(model_folder(folder) / INFO_FILE)}
        elif folder is not None:
            raise InputError("Give a model folder or a server, not both.")
        elif device != "auto":
            raise InputError("`device` is for a local model; a server chooses its own.")
        else:
            from dpg_tf.serving.client import open_server

            self.runner = served = open_server(server)
            checksum = hashlib.sha256(served.info.to_json().encode()).hexdigest()
            self.name, self._version = (
                server,
                {"version": str(served.version), "checksum": checksum},
            )
        self.info = self.runner.info

    def describe(self) -> dict[str, Any]:
        about = {"description": self.info.description, "aus": list(self.info.aus)}
        return {"name": self.name, **self._version, **about}

    def check_reads_images(self) -> None:
        points = self.info.architecture.size
        if not self.info.encoder.reads_pixels and points != _TRACKER_POINTS:
            raise InputError(
                f"{self.name}: takes {points} landmarks, and the face tracker gives "
                f"{_TRACKER_POINTS}; give it a table of landmarks, not pictures."
            )
