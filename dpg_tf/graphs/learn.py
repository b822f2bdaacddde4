"""`learn_graphs`: labels in, the most probable moral graphs out."""

import logging
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dpg_tf.errors import InputError
from dpg_tf.graphs.exact import draw_exact
from dpg_tf.graphs.families import CANDIDATES, MAX_UNLIMITED_NODES, Families, members
from dpg_tf.graphs.frames import LabelledFrames
from dpg_tf.graphs.moral import edge_frequencies, identify, moralise
from dpg_tf.graphs.posterior import Diagnostics, GraphPosterior
from dpg_tf.graphs.score import MAX_AUS, parent_limit, score_families
from dpg_tf.quiet import load_tensorflow

METHODS = ("mh", "exact", "single-chain")
MAX_FRAME_WEIGHT = 1000

log = logging.getLogger(__name__)


def learn_graphs(
    labels: ArrayLike | pd.DataFrame,
    top_k: int | None = 5,
    frame_weight: float | str = "auto",
    method: str = "mh",
    seed: int = 0,
) -> GraphPosterior:
    """The posterior over moral graphs of the Bayesian networks of some AU labels (Eq. 1-4).

    Args:
        labels: (frames, M) levels 0-5 in time order, or a label table. 9 or NaN is unknown.
        top_k: how many graphs to keep; None keeps every graph that was drawn.
        frame_weight: multiplies every count. "auto" estimates how much of an independent
            observation a frame is worth; the paper has 1.
        method: "mh" is Metropolis-Hastings with replica exchange, "exact" draws independent DAGs
            (up to 16 AUs), and "single-chain" is the paper's sampler, which often gets stuck.
        seed: the same seed gives the same result.

    Raises:
        InputError: for unusable labels or arguments.
        ConvergenceError: if the runs of "mh" still disagree at the end of their budget.
    """
    _check_arguments(top_k, frame_weight, method, seed)
    given = LabelledFrames.from_labels(labels)
    frames, columns = given.informative()
    _check_size(given, len(columns), method)
    weight = frames.effective_share() if frame_weight == "auto" else float(frame_weight)

    nodes = given.levels.shape[1]
    families = score_families(frames.levels, weight)
    dags, diagnostics = _sample(families, method, np.random.default_rng(seed))
    scores = families.log_score(dags)
    parents = families.parent_masks(dags[np.argsort(-scores)])  # best first, which settles ties

    def among_all_aus(matrices: np.ndarray, dtype: Any = np.int8) -> np.ndarray:
        whole = np.zeros((*matrices.shape[:-2], nodes, nodes), dtype)
        whole[..., columns[:, None], columns] = matrices
        return whole

    graphs = moralise(parents)
    distinct, places = identify(graphs)
    counts = np.bincount(places)[:top_k]
    posterior = GraphPosterior(
        adjacencies=among_all_aus(members(distinct[:top_k], len(columns))),
        probs=counts / counts.sum(),
        coverage=float(counts.sum() / len(graphs)),
        edge_probs=among_all_aus(edge_frequencies(graphs), float),
        best_dag=among_all_aus(members(parents[0], len(columns)).T),
        best_log_score=float(scores.max()),
        aus=given.aus,
        frame_weight=weight,
        frames=int((~np.isnan(frames.levels)).any(axis=1).sum()),
        max_parents=parent_limit(len(columns)),
        method=method,
        seed=int(seed),
        diagnostics=diagnostics,
    )
    _explain(posterior, columns)
    return posterior


def _sample(
    families: Families, method: str, rng: np.random.Generator
) -> tuple[np.ndarray, Diagnostics]:
    if method == "exact" or families.nodes == 1:  # a lone node leaves a chain nowhere to go
        dags = draw_exact(families, rng)
        return dags, Diagnostics(samples=len(dags))
    load_tensorflow()  # only the chains need it
    if method == "mh":
        from dpg_tf.graphs.tempering import sample_tempered

        return sample_tempered(families, rng)
    from dpg_tf.graphs.single_chain import sample_single_chain

    return sample_single_chain(families, rng)


def _check_arguments(top_k: Any, frame_weight: Any, method: str, seed: Any) -> None:
    if top_k is not None and not (isinstance(top_k, Integral) and int(top_k) >= 1):
        raise InputError(f"top_k must be a whole number from 1, or None; received {top_k!r}.")
    in_range = isinstance(frame_weight, Real) and 0 < float(frame_weight) <= MAX_FRAME_WEIGHT
    if not in_range and frame_weight != "auto":
        raise InputError(
            f"frame_weight must be 'auto' or a number above 0, up to {MAX_FRAME_WEIGHT}; "
            f"received {frame_weight!r}."
        )
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}; received {method!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number from 0; received {seed!r}.")


def _check_size(given: LabelledFrames, varying: int, method: str) -> None:
    if given.levels.shape[1] > MAX_AUS:
        raise InputError(
            f"labels must have shape (frames, AUs) with at most {MAX_AUS} AUs; "
            f"received shape {given.levels.shape}."
        )
    if method == "exact" and varying > MAX_UNLIMITED_NODES:
        raise InputError(
            f"method 'exact' takes at most {MAX_UNLIMITED_NODES} AUs that vary; "
            f"received {varying}. Use method 'mh'."
        )


def _explain(posterior: GraphPosterior, columns: np.ndarray) -> None:
    """Say what the user would not guess from the graphs."""
    if len(columns) == 1:
        log.info("Fewer than two AUs vary, so the one graph has no edges.")
    elif idle := np.delete(posterior.names, columns).tolist():
        log.info("No edges for AUs that never vary: %s.", ", ".join(idle))
    if posterior.coverage < 0.1:
        log.info(
            "The labels single out no graph: those kept hold %.2g%% of the posterior. "
            "The edge probabilities say more.",
            100 * posterior.coverage,
        )
    if len(columns) > MAX_UNLIMITED_NODES:
        log.info(
            "With %d AUs, each has at most %d parents, out of its %d best candidates.",
            len(columns),
            posterior.max_parents,
            CANDIDATES,
        )
    if posterior.method == "single-chain":
        log.warning(
            "A single chain is not checked for convergence, and often ends on a wrong graph."
        )
