"""Timing for jobs whose speeds differ by a few percent."""

from collections.abc import Callable

import numpy as np

from benchmarks.measure import seconds


def in_turns(*jobs: Callable[[], object], rounds: int = 21) -> np.ndarray:
    """Seconds (rounds, jobs), after a round that warms up. Drift in the machine's speed cancels."""
    return np.array([[seconds(job) for job in jobs] for _ in range(rounds + 1)])[1:]
