"""Each participant's mean course of each AU from the onset of a condition's trials."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dpg_tf.study.measures import ratio
from dpg_tf.study.participants import FaceTrial
from dpg_tf.study.statistics import interval

STEP = 0.1
"""Seconds. It is doubled until a trial has at most `MAX_STEPS`."""
MAX_STEPS = 128


def binned(
    values: np.ndarray, times: np.ndarray, start: float, step: float, steps: int
) -> np.ndarray:
    """(2, AUs, steps): the sum and the count of the measured values in each step."""
    edges = times.searchsorted(start + step * np.arange(steps + 1) - 1e-6)
    own, filled = values[:, edges[0] : edges[-1]], np.flatnonzero(np.diff(edges))
    totals = np.zeros((2, len(values), steps))
    if len(filled):
        known, firsts = ~np.isnan(own), edges[filled] - edges[0]
        totals[0][:, filled] = np.add.reduceat(np.where(known, own, 0), firsts, axis=1)
        totals[1][:, filled] = np.add.reduceat(known, firsts, axis=1, dtype=np.int32)
    return totals


class TimeCourses:
    """Keeps sums, so that memory does not grow with the number of trials."""

    def __init__(self) -> None:
        self._totals: dict[str, dict[str, tuple[int, np.ndarray]]] = defaultdict(dict)

    def add(self, own: FaceTrial, condition: str, span: Sequence[float], kept: np.ndarray) -> None:
        """`span` is the trial's start and end, and `kept` says which AUs count."""
        steps = (span[1] - span[0]) / STEP - 1e-6
        if not steps > 1:  # a photo has no course
            return
        factor = 2 ** max(math.ceil(math.log2(steps / MAX_STEPS)), 0)
        values, times = own.face.values[:, own.rows], own.face.times[own.rows]
        totals = binned(values, times, span[0], STEP * factor, math.ceil(steps / factor))
        courses = [(factor, totals * kept[:, None])]
        if earlier := self._totals[condition].get(own.person):
            courses.append(earlier)
        factor, alike = _on_one_scale(courses)
        self._totals[condition][own.person] = factor, np.add.reduce(alike).astype(np.float32)

    def table(self, aus: Sequence[str], baselines: Mapping[str, np.ndarray] | None) -> pd.DataFrame:
        """Means over participants, less any baselines, at the times that half of them reach."""
        parts = []
        for condition, by_person in self._totals.items():
            factor, totals = _on_one_scale(list(by_person.values()))
            unknown = np.full(len(aus), 0 if baselines is None else np.nan)
            rests = np.array([(baselines or {}).get(person, unknown) for person in by_person])
            for row, au in enumerate(aus):
                means = ratio(*np.array([own[:, row] for own in totals], float).swapaxes(0, 1))
                figures = interval(means - rests[:, [row]])
                times = (np.arange(means.shape[1]) + 0.5) * STEP * factor
                part = pd.DataFrame({"condition": condition, "au": au, "time": times, **figures})
                enough = max(figures["participants"].max() / 2, 1)
                parts.append(part[figures["participants"] >= enough])
        names = ["condition", "au", "time", "participants", "mean", "low", "high"]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=names)


def _on_one_scale(courses: Sequence[tuple[int, np.ndarray]]) -> tuple[int, list[np.ndarray]]:
    """With the longest step among them, and all of one length."""
    coarsest = max(factor for factor, _ in courses)
    merged = [
        np.add.reduceat(own, range(0, own.shape[2], coarsest // factor), axis=2)
        if factor < coarsest
        else own
        for factor, own in courses
    ]
    steps = max(own.shape[2] for own in merged)
    return coarsest, [
        np.pad(own, [(0, 0), (0, 0), (0, steps - own.shape[2])]) if own.shape[2] < steps else own
        for own in merged
    ]
