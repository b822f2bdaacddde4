import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dpg_tf import InputError, learn_graphs
from dpg_tf.aus import ALL_AUS, BP4D_AUS, DISFA_AUS
from dpg_tf.graphs import GraphPosterior
from dpg_tf.graphs.prior import facs_prior
from tests.graphs import oracle


def exact(labels, **options):
    return learn_graphs(labels, **{"method": "exact", **options})


@given(
    arrays(
        int,
        st.tuples(st.integers(1, 20), st.integers(1, 5)),
        elements=st.sampled_from([0, 1, 5, 9]),
    ).filter(lambda labels: (labels != 9).any())
)
def test_any_labels_give_well_formed_graphs(labels):
    result = exact(labels)
    graphs, aus = result.adjacencies, labels.shape[1]
    assert graphs.shape == (len(result.probs), aus, aus) and 1 <= len(graphs) <= 5
    assert set(graphs.flat) <= {0, 1} and not graphs.diagonal(axis1=1, axis2=2).any()
    assert (graphs == graphs.transpose(0, 2, 1)).all()
    assert len(np.unique(graphs, axis=0)) == len(graphs)
    assert result.probs.sum() == pytest.approx(1) and (np.diff(result.probs) <= 0).all()
    assert 0 < result.frame_weight <= 1 and oracle.is_acyclic(result.best_dag)


def test_top_k_is_the_normalised_head_of_the_whole_posterior():
    labels = oracle.chain(40, 4, fidelity=0.4)
    whole, top = exact(labels, top_k=None), exact(labels, top_k=3)
    assert whole.coverage == 1 and top.coverage == pytest.approx(whole.probs[:3].sum())
    np.testing.assert_array_equal(top.adjacencies, whole.adjacencies[:3])
    np.testing.assert_allclose(top.probs * top.coverage, whole.probs[:3])
    np.testing.assert_allclose(top.edge_probs, np.tensordot(whole.probs, whole.adjacencies, 1))


def test_two_aus():
    labels = oracle.chain(25, 2, fidelity=0.3)
    found = oracle.by_graph(learn_graphs(labels, frame_weight=1))
    assert len(found) == 2
    assert oracle.total_variation(found, oracle.moral_posterior(labels)) < 0.02


@pytest.mark.parametrize("value", [0, 3, 9])
def test_an_au_that_never_varies_has_no_edges_and_changes_nothing(value):
    labels = oracle.chain(40, 3)
    result, without = exact(np.insert(labels, 1, value, axis=1)), exact(labels)
    assert not result.edge_probs[1].any() and not result.edge_probs[:, 1].any()
    np.testing.assert_array_equal(
        result.adjacencies[:, [0, 2, 3]][..., [0, 2, 3]], without.adjacencies
    )
    np.testing.assert_array_equal(result.probs, without.probs)


def test_blank_labels_give_the_empty_graph():
    result = learn_graphs(np.zeros((10, 3)))
    assert result.probs.tolist() == [1] and not result.adjacencies.any()


@pytest.mark.parametrize("unknown", [9, np.nan])
def test_a_few_rows_with_unknowns_are_left_out(unknown):
    labels = oracle.chain(80, 3).astype(float)
    labels[60:70, 0] = labels[70:, 2] = unknown
    result, clean = exact(labels, frame_weight=1), exact(labels[:60], frame_weight=1)
    assert result.frames == 60
    np.testing.assert_array_equal(result.edge_probs, clean.edge_probs)


def test_mostly_incomplete_rows_still_give_the_graph():
    labels = oracle.chain(4000, 8)
    labels[np.random.default_rng(0).random(labels.shape) < 0.3] = 9
    np.testing.assert_allclose(exact(labels).edge_probs, oracle.chain_graph(8), atol=0.01)


def test_data_sets_with_different_aus_can_be_joined():
    labels = oracle.chain(4000, 5)
    labels[:2000, :2] = labels[2000:, 3:] = 9
    np.testing.assert_allclose(exact(labels).edge_probs, oracle.chain_graph(5), atol=0.01)


def test_a_million_rows_are_a_thousand_rows_at_a_thousand_times_the_weight():
    labels = oracle.chain(1000, 4)
    result = exact(np.tile(labels, (1000, 1)), frame_weight=0.001)
    assert result.best_log_score == pytest.approx(exact(labels, frame_weight=1).best_log_score)


def test_a_table_names_the_nodes_in_its_own_order():
    table = pd.DataFrame(oracle.chain(500, 3), columns=["au12", "AU06_r", "AU01"]).assign(x_0=0.5)
    assert exact(table).edges() == [("AU12", "AU06"), ("AU06", "AU01")]


@pytest.mark.parametrize("value", [6, -1, 2.5, np.inf])
def test_a_bad_label_is_named_by_row_and_column(value):
    labels = oracle.chain(20, 3).astype(float)
    labels[7, 2] = value
    with pytest.raises(InputError, match=r"column 2: .* row 7 "):
        exact(labels)
    with pytest.raises(InputError, match=r"column AU04: .* row 7 "):
        exact(pd.DataFrame(labels, columns=["AU01", "AU02", "AU04"]))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.zeros(5), "shape"),
        (np.zeros((0, 3)), "shape"),
        (np.zeros((12, 500)), "at most 40 AUs"),
        (oracle.chain(20, 17), "at most 16 AUs"),
        (np.full((5, 2), 9), "every label is unknown"),
        (pd.DataFrame({"smile": [1]}), "one column per AU"),
        (pd.DataFrame({"AU01": [1], "au1": [2]}), "one column per AU"),
    ],
)
def test_unusable_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        exact(labels)


@pytest.mark.parametrize(
    ("name", "value"),
    [("top_k", 0), ("top_k", 1.5), ("method", "gibbs"), ("seed", -1), ("seed", None)]
    + [("frame_weight", value) for value in (0, -1, np.nan, np.inf, "half", None)],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        exact(oracle.chain(20, 2), **{name: value})


def test_exact_needs_no_tensorflow():
    code = (
        "import sys, dpg_tf; dpg_tf.learn_graphs([[0, 1], [1, 0]], method='exact');"
        "assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("aus", [None, ["AU01", "AU02", "AU04"]])
def test_a_saved_posterior_loads_unchanged(tmp_path, aus):
    labels = oracle.chain(30, 3)
    result = exact(pd.DataFrame(labels, columns=aus) if aus else labels)
    result.save(tmp_path / "graphs.json")
    np.testing.assert_equal(vars(GraphPosterior.load(tmp_path / "graphs.json")), vars(result))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a graphs file"),
        ("[]", "not a graphs file"),
        (json.dumps({"format_version": 2}), "Upgrade dpg_tf"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, text, message):
    (tmp_path / "graphs.json").write_text(text)
    with pytest.raises(InputError, match=rf"graphs\.json: .*{message}"):
        GraphPosterior.load(tmp_path / "graphs.json")


@pytest.mark.parametrize(("aus", "edges"), [(ALL_AUS, 24), (DISFA_AUS, 20), (BP4D_AUS, 5)])
def test_the_facs_prior_leaves_no_au_isolated(aus, edges):
    prior = facs_prior(aus)
    assert (prior == prior.T).all() and not prior.diagonal().any()
    assert prior.any(axis=0).all() and prior.sum() == 2 * edges


def test_the_facs_prior_follows_the_order_of_its_aus():
    assert facs_prior(["AU12", "AU45", "au6"]).tolist() == [[0, 0, 1], [0, 0, 0], [1, 0, 0]]
    with pytest.raises(InputError, match="smile"):
        facs_prior(["smile"])
