"""The model as prediction sees it: local or served, what it is fed, and its error bounds."""

from pathlib import Path

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.evaluation.intervals import bounds, require_intervals
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.track import Face
from dpg_tf.models.info import INFO_FILE, model_folder, sha256
from dpg_tf.models.runner import open_runner

_TRACKER_POINTS = 68


class Model:
    def __init__(self, folder: str | Path | None, server: str | None, intervals: bool) -> None:
        if server is None:
            self.runner = open_runner(folder)
            self.name = str(model_folder(folder).resolve())
            self.version = sha256(model_folder(folder) / INFO_FILE)
        elif folder is None:
            from dpg_tf.serving.client import open_server

            self.runner = served = open_server(server)
            self.name, self.version = server, str(served.version)
        else:
            raise InputError("Give a model folder or a server, not both.")
        self.info = self.runner.info
        self.intervals = intervals
        if intervals:
            require_intervals(self.info.intervals)

    @property
    def reads_landmarks(self) -> bool:
        return self.info.architecture.encoder == "landmarks"

    def check_reads_images(self) -> None:
        points = self.info.architecture.size
        if self.reads_landmarks and points != _TRACKER_POINTS:
            raise InputError(
                f"{self.name}: takes {points} landmarks, and the face tracker gives "
                f"{_TRACKER_POINTS}; give it a table of landmarks, not pictures."
            )

    def input_for(self, image: np.ndarray, face: Face) -> np.ndarray:
        """The aligned crop, or the aligned landmarks, as in training."""
        if not self.reads_landmarks:
            return crop_face(image, face.mesh, self.info.architecture.size)
        from dpg_tf.data.shapes import encoder_inputs  # SciPy would slow every start

        return encoder_inputs(ibug68(face.mesh)[None], np.asarray(self.info.mean_shape))[0][0]

    def with_bounds(self, intensities: np.ndarray) -> np.ndarray:
        """(N, M) intensities, followed by their lower and upper bounds if those were asked for."""
        if not self.intervals:
            return intensities
        return np.hstack([intensities, *bounds(self.info.intervals, intensities, self.info.aus)])
