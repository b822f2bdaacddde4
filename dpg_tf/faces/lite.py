"""Runs LiteRT models: the bundled face networks, and those of a model folder."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

_WEIGHTS = Path(__file__).parent / "weights"


class LiteModel:
    """A LiteRT file with a batch of one, as a function of single items. Use it from one thread."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        # Given a path, LiteRT cannot open one with letters outside ASCII on Windows.
        self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=threads)
        self._interpreter.allocate_tensors()
        self._inputs, self._outputs = (
            [self._interpreter.tensor(tensor["index"]) for tensor in details]
            for details in (
                self._interpreter.get_input_details(),
                self._interpreter.get_output_details(),
            )
        )

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        for tensor, value in zip(self._inputs, inputs, strict=True):
            tensor()[0] = value
        return self._invoke()

    def on_image(self, image: np.ndarray, black: float) -> list[np.ndarray]:
        """For a network that takes one image, valued from `black` to 1."""
        scaled = self._inputs[0]()[0]
        np.copyto(scaled, image)
        scaled *= np.float32((1 - black) / 255)
        if black:
            scaled += black
        del scaled  # LiteRT refuses to run while a view of its memory exists
        return self._invoke()

    def _invoke(self) -> list[np.ndarray]:
        self._interpreter.invoke()
        return [tensor()[0].copy() for tensor in self._outputs]


# An interpreter serves one caller at a time, so each call borrows one.
_idle: defaultdict[str, list[LiteModel]] = defaultdict(list)


def run_network(name: str, image: np.ndarray, black: float) -> list[np.ndarray]:
    """The outputs, each a batch of one, of a bundled network whose input is from `black` to 1."""
    try:
        network = _idle[name].pop()
    except IndexError:
        network = LiteModel(_WEIGHTS / f"{name}.tflite")
    outputs = network.on_image(image, black)
    _idle[name].append(network)
    return [output[None] for output in outputs]


def start_litert() -> None:
    """Have LiteRT print its one banner now, so that a command can hide it."""
    LiteModel(_WEIGHTS / "face_detection_short_range.tflite")
