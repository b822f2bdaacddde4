import numpy as np
import pandas as pd
import pytest

from dpg_tf.graphs.frames import LabelledFrames
from scripts.benchmarks import label_sets
from tests.graphs import oracle


def weight(labels):
    return LabelledFrames.from_labels(labels).informative()[0].effective_share()


@pytest.fixture(scope="module")
def table():
    return label_sets.expressions()


@pytest.mark.parametrize("stay", [0.5, 0.9, 0.98])
def test_weight_is_the_inverse_autocorrelation_time_of_a_markov_chain(stay):
    jumps = np.random.default_rng(0).random(100_000) > stay
    labels = oracle.chain(100_001, 3)[jumps.cumsum()]
    assert weight(labels) == pytest.approx((1 - stay) / (1 + stay), rel=0.2)


def test_slow_labels_weigh_about_a_hundredth_and_shuffled_ones_one(table):
    levels = table.filter(like="AU")
    assert 0.005 < weight(table) < 0.02
    assert weight(levels.to_numpy()) == pytest.approx(weight(table), rel=0.1)
    assert weight(levels.sample(frac=1, random_state=0)) == 1
    assert weight(levels.groupby(table["subject"]).sample(frac=1, random_state=0)) == 1


def test_the_order_comes_from_the_frame_numbers(table):
    assert weight(table.sample(frac=1, random_state=0)) == weight(table)


def test_frames_of_different_recordings_are_not_paired():
    table = pd.DataFrame(oracle.chain(500, 2).repeat(40, axis=0), columns=["AU01", "AU02"])
    assert weight(table.assign(video=table.index // 40)) == pytest.approx(1 / 40, rel=0.1)
    assert weight(table.assign(subject=table.index)) == 1


def test_coding_fewer_frames_keeps_the_effective_sample_size(table):
    assert weight(table[::5]) == pytest.approx(5 * weight(table), rel=0.1)
    holes = table.assign(AU01=table["AU01"].where(table.index % 2 == 0))
    assert weight(holes) == pytest.approx(2 * weight(table), rel=0.1)


def test_one_flickering_au_does_not_set_the_weight(table):
    blinks = np.random.default_rng(0).integers(2, size=len(table))
    assert weight(table.assign(AU45=blinks)) < 0.02
