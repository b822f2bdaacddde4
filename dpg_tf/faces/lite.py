"""Runs LiteRT networks, quietly."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from dpg_tf.quiet import silenced

_WEIGHTS = Path(__file__).parent / "weights"


@cache
def swallow_banner() -> None:
    """LiteRT announces its CPU delegate once per process."""
    with silenced():
        Interpreter(str(_WEIGHTS / "face_detection_short_range.tflite")).allocate_tensors()


class _Network:
    def __init__(self, name: str) -> None:
        swallow_banner()
        self.interpreter = Interpreter(str(_WEIGHTS / f"{name}.tflite"), num_threads=1)
        self.interpreter.allocate_tensors()
        self.input = self.interpreter.tensor(self.interpreter.get_input_details()[0]["index"])
        self.outputs = [output["index"] for output in self.interpreter.get_output_details()]


# An interpreter serves one caller at a time, so each call borrows one.
_idle: defaultdict[str, list[_Network]] = defaultdict(list)


def run_network(name: str, image: np.ndarray, black: float) -> list[np.ndarray]:
    """The outputs of a bundled face network whose input runs from `black` to 1."""
    try:
        network = _idle[name].pop()
    except IndexError:
        network = _Network(name)
    np.multiply(image, np.float32((1 - black) / 255), out=network.input()[0])
    if black:
        network.input()[0] += black
    network.interpreter.invoke()
    outputs = [network.interpreter.get_tensor(index) for index in network.outputs]
    _idle[name].append(network)
    return outputs
