import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dpg_tf.graphs.families import CANDIDATES, members
from dpg_tf.graphs.moral import moralise
from dpg_tf.graphs.score import parent_limit, score_families
from tests.graphs import oracle


def each_family(families):
    for child, code in np.ndindex(families.scores.shape):
        parents = families.candidates[child][members(np.array(code), families.width)]
        yield child, list(parents), families.scores[child, code]


@given(
    arrays(int, st.tuples(st.integers(1, 30), st.integers(1, 4)), elements=st.integers(0, 5)),
    st.sampled_from([1.0, 0.01, 2.5]),
)
def test_every_family_score_is_equation_2(labels, weight):
    for child, parents, score in each_family(score_families(labels.astype(float), weight)):
        assert score == pytest.approx(oracle.family_score(labels, child, parents, weight))


def test_rows_with_an_unknown_parent_count_as_if_the_child_had_none():
    labels = oracle.chain(60, 3).astype(float)
    labels[np.random.default_rng(0).random(labels.shape) < 0.3] = np.nan
    for child, parents, score in each_family(score_families(labels, 1)):
        own, whole = (
            labels[~np.isnan(labels[:, aus]).any(1)] for aus in ([child], [child, *parents])
        )
        gain = oracle.family_score(whole, child, parents) - oracle.family_score(whole, child, [])
        assert score == pytest.approx(oracle.family_score(own, child, []) + gain)


def test_many_aus_keep_their_best_candidates_and_a_parent_limit():
    labels = oracle.chain(300, 25)
    labels[:, 24] = (labels[:, 3] + labels[:, 17]) % 6  # says nothing about either parent alone
    families = score_families(labels.astype(float), 1)
    assert families.width == CANDIDATES
    sizes = np.bitwise_count(np.arange(2**CANDIDATES))
    assert (np.isfinite(families.scores) == (sizes <= 3)).all()
    assert families.parent_masks(families.scores.argmax(axis=1))[24] == 1 << 3 | 1 << 17
    assert families.scores[24].max() == pytest.approx(oracle.family_score(labels, 24, [3, 17]))


def test_parent_limits_are_as_documented():
    assert [parent_limit(aus) for aus in (2, 16, 17, 20, 21, 24, 25, 40)] == [
        1,
        15,
        5,
        5,
        4,
        4,
        3,
        3,
    ]


def test_moralising_marries_the_parents_in_all_543_dags():
    dags = oracle.all_dags(4)
    assert len(dags) == 543
    graphs = members(moralise((1 << np.arange(4)) @ dags), 4)
    np.testing.assert_array_equal(graphs, [oracle.moral(dag) for dag in dags])
