import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from dpg_tf import learn_graphs
from dpg_tf.graphs import single_chain, tempering
from dpg_tf.graphs.convergence import ConvergenceError, disagreement
from dpg_tf.graphs.exact import draw_exact
from dpg_tf.graphs.families import Families
from scripts.benchmarks import label_sets
from tests.graphs import oracle


def on_four_nodes(scores):
    """Families with the (4, 16) scores by parent mask, and the enumerated DAG posterior."""
    sets = np.arange(16)
    scores = np.where(sets >> np.arange(4)[:, None] & 1, -np.inf, scores)
    masks = (1 << np.arange(4)) @ oracle.all_dags(4)
    shares = softmax(scores[np.arange(4), masks].sum(axis=1))
    return Families.from_scores(sets, scores), dict(zip(map(tuple, masks), shares, strict=True))


def frequencies(families, dags):
    return pd.DataFrame(families.parent_masks(dags)).value_counts(normalize=True).to_dict()


def draw_many(method, families):
    rng = np.random.default_rng(0)
    if method == "exact":
        return draw_exact(families, rng, 100_000)
    if method == "mh":
        return np.vstack([tempering.sample_tempered(families, rng)[0] for _ in range(2)])
    return single_chain.sample_single_chain(families, rng)[0]


SCORES = {
    "flat": np.zeros((4, 16)),  # a prior over orders, or a missing correction, fails here
    "rough": np.random.default_rng(0).normal(size=(4, 16)) - 1e5,
    "two parents at most": np.where(np.bitwise_count(np.arange(16)) > 2, -np.inf, np.zeros((4, 1))),
}


@pytest.mark.parametrize("method", ["exact", "mh", "single-chain"])
@pytest.mark.parametrize("name", SCORES)
def test_dags_follow_the_enumerated_posterior(method, name):
    families, expected = on_four_nodes(SCORES[name])
    found = frequencies(families, draw_many(method, families))
    assert all(expected[dag] > 0 for dag in found)
    assert oracle.total_variation(found, expected) < 0.06

    def mean_edges(posterior):
        return sum(share * np.bitwise_count(dag).sum() for dag, share in posterior.items())

    assert mean_edges(found) == pytest.approx(mean_edges(expected), abs=0.02)


@pytest.mark.parametrize("method", ["exact", "mh", "single-chain"])
def test_moral_graphs_follow_the_enumerated_posterior(method):
    labels = oracle.chain(40, 4, fidelity=0.4)
    result = learn_graphs(labels, None, 1, method)
    assert result.probs[0] < 0.5
    assert oracle.total_variation(oracle.by_graph(result), oracle.moral_posterior(labels)) < 0.03
    scores = oracle.dag_scores(labels)
    assert result.best_log_score == pytest.approx(scores.max())
    (best,) = np.flatnonzero((oracle.all_dags(4) == result.best_dag).all(axis=(1, 2)))
    assert scores[best] == pytest.approx(scores.max())


def test_the_single_chain_has_the_neighbours_of_equation_3():
    families, _ = on_four_nodes(SCORES["flat"])
    target = single_chain.Dags(families.bits, families.scores)
    dags = oracle.all_dags(4)
    for dag in dags[::9]:
        changed = np.abs(dags - dag).sum(axis=(1, 2))
        same_pairs = (dags + dags.transpose(0, 2, 1) == dag + dag.T).all(axis=(1, 2))
        codes = (families.bits * dag.T).sum(axis=1, dtype=np.int32)
        counts = target.neighbours(codes).numpy().sum(axis=(1, 2))
        assert list(counts) == [(changed == 1).sum(), ((changed == 2) & same_pairs).sum()]


def test_exact_draws_survive_scores_that_differ_by_thousands():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        families, expected = on_four_nodes(3000 * rng.integers(3, size=(4, 16)) + SCORES["rough"])
        found = frequencies(families, draw_exact(families, rng))
        assert oracle.total_variation(found, expected) < 0.03


@pytest.mark.parametrize(
    ("label_set", "weight"),
    [(label_sets.expressions, 0.01), (label_sets.expressions, 1), (label_sets.network, 0.01)],
)
def test_the_sampler_matches_exact_draws_on_twelve_aus(label_set, weight):
    labels = label_set(seed=3)
    sampled, exact = (learn_graphs(labels, None, weight, method) for method in ("mh", "exact"))
    assert oracle.total_variation(oracle.by_graph(sampled), oracle.by_graph(exact)) < 0.05
    assert sampled.best_log_score == pytest.approx(exact.best_log_score)


@pytest.mark.parametrize("method", ["mh", "exact"])
@pytest.mark.parametrize("weight", ["0.01", "1"])
def test_the_reference_posterior(shared, method, weight):
    table = pd.read_csv(shared / "labels/synthetic_12au.csv.gz")
    answer = json.loads((shared / "labels/synthetic_12au_posterior.json").read_text())[weight]
    result = learn_graphs(table, None, float(weight), method)
    found = {
        " ".join(f"{int(a[2:])}-{int(b[2:])}" for a, b in result.edges(k)): share
        for k, share in enumerate(result.probs)
    }
    expected = {graph["edges"]: graph["probability"] for graph in answer["graphs"]}
    assert oracle.total_variation(found, expected) < 0.03
    assert result.best_log_score == pytest.approx(answer["best_log_score_drawn"], abs=0.01)


def test_a_diffuse_posterior_converges_on_its_edges():
    labels = label_sets.expressions(frames=2400)
    sampled, exact = (learn_graphs(labels, method=method) for method in ("mh", "exact"))
    assert sampled.coverage < 0.1
    np.testing.assert_allclose(sampled.edge_probs, exact.edge_probs, atol=0.04)


def test_thirty_aus():
    result = learn_graphs(oracle.chain(2000, 30))
    np.testing.assert_array_equal(result.adjacencies[0], oracle.chain_graph(30))
    assert result.max_parents == 3


def test_diagnostics_and_seeds():
    labels = oracle.chain(40, 4, fidelity=0.4)
    first, again, other = (learn_graphs(labels, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.edge_probs, again.edge_probs)
    assert (first.edge_probs != other.edge_probs).any()
    figures = first.diagnostics
    assert 0.2 < figures.acceptance_rate < 1
    assert len(figures.swap_rates) == 3 and min(figures.swap_rates) > 0.2
    assert 0 < figures.graph_disagreement <= 0.03 and 0 < figures.edge_disagreement <= 0.03


def test_runs_that_disagree_sample_on_and_then_fail(monkeypatch):
    labels = oracle.chain(40, 4, fidelity=0.4)
    monkeypatch.setattr(tempering, "CHECKS", {2: 0.0, 4: 1.0})
    assert learn_graphs(labels).diagnostics.steps == 600
    monkeypatch.setattr(tempering, "CHECKS", {2: 0.0, 4: 0.0})
    with pytest.raises(ConvergenceError, match=r"did not converge: after 600 steps .* 'exact'"):
        learn_graphs(labels)


def test_one_stuck_run_is_a_disagreement():
    graphs = np.zeros((4, 100, 2), int)
    assert disagreement(graphs, 10) == (0, 0)
    graphs[0] = [0b10, 0b01]
    assert disagreement(graphs, 10) == (0.75, 0.75)
