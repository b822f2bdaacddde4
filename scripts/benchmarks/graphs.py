"""Graph learning on simulated labels, beside exact draws, the paper's chain and pgmpy."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.label_sets import expressions
from benchmarks.measure import Result, run_python
from dpg_tf.graphs import GraphPosterior, learn_graphs
from dpg_tf.graphs.score import score_families

FRAMES = 87_000
SEED = 2021


def run(work: Path) -> Iterator[Result]:
    table = expressions(frames=FRAMES, seed=SEED)
    yield from _command_line(table, work)
    yield from _against_exact(table, "auto", "mh")
    yield from _against_exact(table, 1, "mh", "single-chain")
    yield from _hill_climbing(table)
    yield from _more_frames(table)


def _command_line(table: pd.DataFrame, work: Path) -> Iterator[Result]:
    table.to_csv(work / "labels.csv", index=False)
    command: tuple[str | Path, ...] = ("-m", "dpg_tf", "graphs", work / "labels.csv", "-o", work)
    exact, peak = run_python(*command, "--method", "exact")
    yield Result("`dpg graphs --method exact`, 12 AUs, 87,000 frames", exact, "s", peak_mb=peak)
    default, peak = run_python(*command)
    case = "`dpg graphs`, with import and compilation"
    yield Result(case, default, "s", default / exact, "exact", peak)


def _against_exact(table: pd.DataFrame, weight: float | str, *methods: str) -> Iterator[Result]:
    exact, baseline = _timed(table, weight, "exact")
    yield Result(f"Weight {weight}, exact", baseline, "s")
    for method in methods:
        found, seconds = _timed(table, weight, method)
        case = f"Weight {weight}, {method}"
        yield Result(f"{case}, with compilation", seconds, "s", seconds / baseline, "exact")
        yield Result(f"{case}: distance to exact", _total_variation(found, exact), "TV")
        gap = exact.best_log_score - found.best_log_score
        yield Result(f"{case}: best score below exact's", gap, "nats")


def _hill_climbing(table: pd.DataFrame) -> Iterator[Result]:
    """pgmpy's search with its own K2 score; the DAG that it finds is then scored by Eq. 2."""
    from pgmpy.causal_discovery import HillClimbSearch

    labels = table.filter(like="AU")
    start = time.perf_counter()
    search = HillClimbSearch(
        scoring_method="k2", max_indegree=6, return_type="dag", show_progress=False
    )
    graph = search.fit(labels.astype(pd.CategoricalDtype(range(6)))).causal_graph_
    seconds = time.perf_counter() - start

    exact, baseline = _timed(table, 1, "exact")
    families = score_families(labels.to_numpy(float), 1)
    edges = np.array([[graph.has_edge(parent, child) for parent in labels] for child in labels])
    gap = exact.best_log_score - families.log_score((families.bits * edges).sum(axis=1))
    case = "Weight 1, pgmpy's hill climbing (at most 6 parents)"
    yield Result(case, seconds, "s", seconds / baseline, "exact")
    yield Result(f"{case}: best score below exact's", float(gap), "nats")


def _more_frames(table: pd.DataFrame) -> Iterator[Result]:
    baseline = _timed(table, "auto", "mh")[1]
    yield Result("Weight auto, mh, already compiled", baseline, "s")
    seconds = _timed(expressions(frames=10 * FRAMES, seed=SEED), "auto", "mh")[1]
    yield Result(
        "Weight auto, mh, 870,000 frames", seconds, "s", seconds / baseline, "87,000 frames"
    )


def _timed(table: pd.DataFrame, weight: float | str, method: str) -> tuple[GraphPosterior, float]:
    start = time.perf_counter()
    return learn_graphs(table, None, weight, method), time.perf_counter() - start


def _total_variation(first: GraphPosterior, second: GraphPosterior) -> float:
    p, q = (
        {graph.tobytes(): share for graph, share in zip(each.adjacencies, each.probs, strict=True)}
        for each in (first, second)
    )
    return 1 - sum(min(share, q.get(graph, 0)) for graph, share in p.items())
