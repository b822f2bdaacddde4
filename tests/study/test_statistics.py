import numpy as np
import pandas as pd
import pingouin
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.ndimage import gaussian_filter1d

from dpg_tf import summarize
from tests.study.tables import during, face, log, lose, study, together


@pytest.mark.parametrize("is_paired", [True, False])
def test_conditions_are_compared_over_participants_as_scipy_does(is_paired):
    levels = np.random.default_rng(0).uniform(0, 5, (2, 7, 4))  # AUs, people, trials
    frames = levels.repeat(20, axis=2)
    results = study(**{f"p{n}": face(4, AU04=frames[0, n], AU12=frames[1, n]) for n in range(7)})
    conditions = np.array([list("aaab") if is_paired else ["ab"[n > 3]] * 4 for n in range(7)])
    rows = [(f"p{n}", t, t + 1, f"p{n}", conditions[n, t]) for n in range(7) for t in range(4)]
    summary = summarize(results, log(*rows))
    for own, row in zip(levels, summary.differences.itertuples(), strict=True):
        a, b = (pd.DataFrame(own).where(conditions == c).mean(axis=1).dropna() for c in "ab")
        test = stats.ttest_rel(b, a) if is_paired else stats.ttest_ind(b, a, equal_var=False)
        expected = test.statistic, test.df, test.pvalue, *test.confidence_interval()
        assert_allclose([row.t, row.df, row.p, row.low, row.high], expected)
        [mean] = summary.conditions.query(
            "condition == 'a' and measure == @row.measure"
        ).itertuples()
        assert_allclose([mean.low, mean.high], stats.ttest_1samp(a, 0).confidence_interval())
    holm = pingouin.multicomp(summary.differences.p.to_numpy(), method="holm")[1]
    assert_allclose(summary.differences.p_holm, holm)


def test_a_barely_measured_trial_is_listed_but_not_compared():
    table = lose(face(4, AU12=during(0, 2, 1, rest=5)), 2.5, 4)
    summary = summarize(table, log(("a", 0, 2), ("a", 2, 4)))
    assert list(summary.trials["mean"]) == [1, 5] and set(summary.time_courses["mean"]) == {1}
    assert summary.conditions["mean"].item() == 1 and summary.conditions.low.isna().all()


def test_time_courses_run_from_each_onset_and_weigh_participants_alike():
    ramp = face(60, AU12=lambda t: (t % 20) / 10)
    results = study(a=ramp, b=face(60, AU12=lambda t: (t % 20) / 10 + 1))
    trials = log(("a", 0, 20, "A"), ("a", 20, 30, "A"), ("a", 40, 60, "A"), ("b", 20, 40, "B"))
    course = summarize(results, trials).time_courses
    assert_allclose(course.time, np.arange(0.1, 20, 0.2))
    assert_allclose(course["mean"], (course.time - 0.025) / 10 + 0.5, atol=1e-6)
    assert_allclose(course.high - course["mean"], stats.t.ppf(0.975, 1) / 2, atol=1e-4)


def wander(rng, steps):
    return (2 + 2 * gaussian_filter1d(rng.normal(size=steps), 4)).clip(0, 5)


def pair(first, second, rate=10):
    seconds = len(next(iter(first.values()))) / rate
    return together(face(seconds, rate=rate, **first), face(seconds, 1, rate=rate, **second))


def test_synchrony_is_the_mean_peak_of_plain_correlations():
    rng = np.random.default_rng(0)
    a, b = wander(rng, 300), wander(rng, 300)
    a[60:100], a[150:170], b[222:224] = 1, np.nan, np.nan  # flat, hidden, and briefly hidden
    [row] = summarize(pair({"AU12": a}, {"AU12": b})).synchrony.itertuples()
    b, starts, lags = pd.Series(b).interpolate().to_numpy(), range(20, 241, 40), range(-20, 21)
    r = {
        (i, j): [np.corrcoef(a[i : i + 40], b[j + lag : j + lag + 40])[0, 1] for lag in lags]
        for i in set(starts) - {60, 140}
        for j in starts
    }
    same, apart = ([own for (i, j), own in r.items() if (i == j) == s] for s in (True, False))
    expected = np.max(same, 1).mean(), np.max(apart, 1).mean(), lags[np.mean(same, 0).argmax()] / 10
    assert_allclose([row.r, row.r_shuffled, row.lag], expected)
    assert row.windows == 4


def test_mimicry_is_found_with_its_lag_and_a_flat_face_has_no_synchrony():
    rng = np.random.default_rng(0)
    leader = wander(rng, 3015)
    first, second = {"AU04": leader[15:], "AU12": leader[15:]}, {"AU04": 0, "AU12": leader[:-15]}
    flat, smile = summarize(pair(first, second, rate=30)).synchrony.itertuples()
    assert_allclose([smile.r, smile.lag, smile.p], [1, 0.5, 0.001])
    assert smile.r_shuffled < 0.7 and np.isnan([flat.r, flat.lag, flat.r_shuffled, flat.p]).all()


def test_strangers_are_rarely_in_synchrony_even_if_both_drift():
    rng, aus = np.random.default_rng(0), [f"AU{n:02d}" for n in range(1, 21)]
    drift = np.linspace(0, 1, 9000) ** 2
    faces = [{au: (wander(rng, 9000) + drift).clip(0, 5) for au in aus} for _ in "ab"]
    trials = log(*[("a", start, start + 90) for start in range(0, 900, 90)])
    rows = summarize(pair(*faces), trials).synchrony
    assert len(rows) == 200 and 0.01 <= (rows.p <= 0.05).mean() <= 0.09
    assert abs((rows.r - rows.r_shuffled).mean()) < 0.01


def test_a_row_for_each_person_makes_one_trial_of_the_pair():
    rng = np.random.default_rng(0)
    rows = [("a", 0, 20, "A", 0), ("a", 0, 20, "B", 1)]
    results = pair({"AU12": wander(rng, 200)}, {"AU12": wander(rng, 200)})
    summary = summarize(results, log(*rows, columns="video start end subject face_id"))
    assert list(summary.synchrony.pair) == ["A and B"] == list(summary.pairs.pair)


def test_many_conditions_are_pooled_but_not_with_the_baseline():
    trials = log(*[("a", n, n + 1, "A", f"picture {n}") for n in range(20)])
    summary = summarize(face(20, AU12=during(0, 1, 1, rest=3)), trials, "picture 0")
    assert summary.participants.values.tolist() == [["picture 0", "A", 0], ["all trials", "A", 2]]
