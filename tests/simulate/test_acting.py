import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpg_tf.aus import DEFAULT_AUS
from dpg_tf.simulate.acting import performance, still


def as_table(moments):
    return pd.DataFrame(moments).reindex(columns=[*DEFAULT_AUS, "yaw"]).fillna(0)


@given(st.integers(0, 2**32), st.integers(1, 120), st.integers(0, 20))
def test_a_performance_stays_on_the_scale_and_rests_through_its_lead_in(seed, frames, lead_in):
    table = as_table(performance(np.random.default_rng(seed), frames, 20, 2.0, lead_in))
    levels = table[list(DEFAULT_AUS)].to_numpy()
    assert len(table) == frames
    assert levels.min() >= 0 and levels.max() <= 5
    assert not levels[:lead_in].any()
    assert table["yaw"].abs().max() <= 55


@pytest.fixture(scope="module")
def long_performance():
    return as_table(performance(np.random.default_rng(0), 20_000, 20))


def test_levels_rise_and_fall_gradually(long_performance):
    changes = long_performance[["AU01", "AU04", "AU12"]].round().diff().abs().stack().dropna()
    assert (changes[changes > 0] == 1).mean() > 0.9


def test_aus_occur_in_their_usual_groups(long_performance):
    correlation = long_performance.corr()
    assert correlation["AU01"]["AU02"] > 0.4
    assert correlation["AU06"]["AU12"] > 0.3
    assert correlation["AU02"]["AU12"] < 0.05


def test_stills_show_neutral_faces_and_every_au_alone():
    rng = np.random.default_rng(0)
    active = as_table([still(rng) for _ in range(3000)])[list(DEFAULT_AUS)] > 0
    assert (active.sum(axis=1) == 0).mean() > 0.2
    assert active[active.sum(axis=1) == 1].any().all()
