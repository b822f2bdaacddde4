"""The one rule for when a recurrent state starts afresh, and the runner that follows it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import ASSUMED_FPS
from dpg_tf.models.base_runner import Runner
from dpg_tf.results.schema import Estimates

if TYPE_CHECKING:
    import pandas as pd

STATE_SECONDS = 1.0


def state_survives(pause: Any) -> Any:
    """Whether a face keeps its state over a pause, in seconds, between two of its frames."""
    return pause <= STATE_SECONDS + 1e-6


def state_ids(table: pd.DataFrame, window: int | None = None) -> np.ndarray:
    """For rows of a clean table that each show a face, an id that rises where the state restarts.

    That is at each recording, after a long pause, and with `window` after so many rows.
    """
    check_window(window)
    starts = np.ones(len(table), bool)
    recordings = table.groupby(["subject", "video"], sort=False).ngroup().to_numpy()
    pauses = np.diff(table["frame"].to_numpy()) / ASSUMED_FPS
    starts[1:] = (np.diff(recordings) != 0) | ~state_survives(pauses)
    if window:
        ids = np.cumsum(starts)
        starts = (np.arange(len(ids)) - ids.searchsorted(ids)) % window == 0
    return np.cumsum(starts) - 1


def check_window(window: int | None) -> None:
    if window is not None and window < 1:
        raise InputError(f"`window` must be at least 1; received {window}.")


class Step(NamedTuple):
    """One face in one frame."""

    track: int
    timestamp: float
    offset: np.ndarray | None = None
    """From `Runner.calibrate`, if the face has a neutral one."""


@dataclass(eq=False)
class _FaceSequence:
    state: np.ndarray
    offset: np.ndarray | None
    last_seen: float
    length: int = 0


class SequenceRunner:
    """Runs a model through one recording, with a recurrent state for each face.

    A state also restarts when its face is calibrated anew, and after each `window` frames.
    """

    def __init__(self, runner: Runner, window: int | None = None) -> None:
        check_window(window)
        self._runner, self._window = runner, window
        self._sequences: dict[int, _FaceSequence] = {}

    def run(self, steps: Sequence[Step], features: np.ndarray) -> Estimates:
        """The estimates for the next steps, which come in order of time, from their features."""
        info, rows_of = self._runner.info, defaultdict(list)
        for row, step in enumerate(steps):
            rows_of[self._sequence_of(step)].append(row)
        intensities = np.empty((len(steps), len(info.aus)), np.float32)
        for sequence, rows in rows_of.items():
            if sequence.offset is not None:
                features[rows] -= sequence.offset
            intensities[rows], sequence.state = self._runner.advance(features[rows], sequence.state)
        sided = info.asymmetry is not None
        return Estimates(intensities, (features * info.asymmetry).sum(-1) if sided else None)

    def _sequence_of(self, step: Step) -> _FaceSequence:
        self._sequences = {
            track: sequence
            for track, sequence in self._sequences.items()
            if state_survives(step.timestamp - sequence.last_seen)
        }
        sequence = self._sequences.get(step.track)
        if not sequence or sequence.offset is not step.offset or sequence.length == self._window:
            sequence = _FaceSequence(self._runner.initial_state(), step.offset, step.timestamp)
            self._sequences[step.track] = sequence
        sequence.last_seen = step.timestamp
        sequence.length += 1
        return sequence
