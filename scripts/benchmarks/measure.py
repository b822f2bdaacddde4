"""Timing, peak memory, and the row that a measurement becomes."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

# A child inherits its parent's peak memory, so a small launcher stands between them.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[2:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {peak}")
"""


@dataclass(frozen=True)
class Result:
    """One figure, and its ratio to a baseline that was measured in the same run."""

    case: str
    value: float
    unit: str
    ratio: float | None = None
    baseline: str = ""
    peak_mb: float | None = None
    more_ratios: dict[str, float] = field(default_factory=dict)
    """By baseline."""


def best_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of `repeats` runs, after one that warms up."""
    job()
    return min(seconds(job) for _ in range(repeats))


def in_turns(*jobs: Callable[[], object], rounds: int = 21) -> np.ndarray:
    """Seconds (rounds, jobs), after a round that warms up. Drift in the machine's speed cancels."""
    return np.array([[seconds(job) for job in jobs] for _ in range(rounds + 1)])[1:]


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def run_python(*args: str | Path, folder: Path | None = None) -> tuple[float, float]:
    """Seconds and peak megabytes of a new Python process, such as `-m dpg_tf predict ...`.

    The peak is that of its largest process. It runs in `folder`, and imports from there first.
    A checkout with a `.venv` runs in that, since another version needs other libraries.
    """
    own = folder and folder.absolute() / ".venv/bin/python"
    python = str(own) if own and own.exists() else sys.executable
    with tempfile.NamedTemporaryFile("r") as report:
        launch = [sys.executable, "-c", _LAUNCHER, report.name, python, *map(str, args)]
        done = subprocess.run(launch, capture_output=True, text=True, cwd=folder)
        if done.returncode:
            raise RuntimeError(done.stderr)
        elapsed, peak = map(float, report.read().split())
    return elapsed, peak / (2**20 if sys.platform == "darwin" else 2**10)
