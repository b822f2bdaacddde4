"""A graph posterior as text."""

import textwrap
from collections.abc import Iterator

import numpy as np

from dpg_tf.graphs.posterior import Diagnostics, GraphPosterior
from dpg_tf.graphs.prior import facs_prior


def summarise(posterior: GraphPosterior) -> str:
    lines = [
        f"{len(posterior.names)} AUs, {posterior.frames:,} frames, "
        f"frame weight {posterior.frame_weight:.3g}, at most {posterior.max_parents} parents",
        "",
    ]
    for k, probability in enumerate(posterior.probs):
        edges = [f"{a}-{b}" for a, b in posterior.edges(k)]
        lines.append(f"Graph {k + 1}: probability {probability:.3f}, edges {len(edges)}")
        lines += textwrap.wrap(
            " ".join(edges), 92, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )
    lines += ["", f"Before normalising, these hold {posterior.coverage:.1%} of the posterior."]
    if posterior.aus:
        prior = np.triu(facs_prior(posterior.aus))
        shared = (prior & posterior.adjacencies[0]).sum()
        lines.append(f"Graph 1 has {shared} of the FACS prior graph's {prior.sum()} edges.")
    lines.append(f"Best log score: {posterior.best_log_score:.2f}")
    return "\n".join([*lines, *_sampling(posterior.method, posterior.diagnostics)])


def _sampling(method: str, figures: Diagnostics) -> Iterator[str]:
    yield f"Method {method}: {figures.samples:,} samples"
    if figures.steps:
        yield f"  {figures.steps:,} steps a chain, acceptance rate {figures.acceptance_rate:.3f}"
    if rates := figures.swap_rates:
        yield f"  {len(rates) + 1} temperatures, swap rates {min(rates):.2f} to {max(rates):.2f}"
        yield (
            f"  {figures.runs} independent runs agree within {figures.graph_disagreement:.3f} "
            f"on graphs and {figures.edge_disagreement:.3f} on edges"
        )
