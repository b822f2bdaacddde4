import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dpg_tf.errors import InputError
from dpg_tf.evaluation.published import published
from dpg_tf.evaluation.report import VariantScores, label_counts, measured
from dpg_tf.evaluation.scores import score
from dpg_tf.plots.report import draw_labels, draw_scores, write_report
from tests.evaluation.test_scores import AUS, study

HOSTILE = "=a|b $x^$"


@pytest.fixture(scope="module")
def runs():
    return [
        VariantScores(variant, score(*study(fold + 2 * seed, 3, 30, bias), AUS), fold, seed)
        for variant, bias in (("DPG", 0.2), (HOSTILE, 1))
        for fold in (1, 2)
        for seed in (0, 1)
    ]


def test_the_report_averages_folds_then_seeds_beside_the_published_figures(runs, tmp_path):
    page = write_report(tmp_path, runs, study(0)[0], HOSTILE, "FERA2015", "A *note*.").read_text()
    by_seed = np.reshape([run.scores.mean_icc for run in runs[:4]], (2, 2)).mean(0)
    six, twelve = np.mean([run.scores.icc for run in runs[:4]], 0)
    mean = f"{by_seed.mean():.3f} ± {by_seed.std(ddof=1):.3f}"
    assert f"| DPG | {six:.2f} | - | {twelve:.2f} | - | - | {mean} |" in page
    assert "| DPG (published) | 0.80 | 0.77 | 0.89 | 0.50 | 0.61 | 0.72 |" in page
    assert r"| =a\|b \$x^\$ |" in page

    rows = pd.read_csv(tmp_path / "scores.csv").groupby("source")
    assert set(rows.get_group("measured")["variant"]) == {"DPG", "'" + HOSTILE}
    assert rows.size().to_dict() == {"measured": 8 * 3, "published": 14 * 6}
    for name in ("scores.png", "labels.png"):
        assert f"]({name})" in page
        Image.open(tmp_path / name).verify()


def test_without_a_benchmark_nothing_published_appears(runs, tmp_path):
    page = write_report(tmp_path, runs[:1], study(0)[0], "Simulated")
    assert "published" not in (page.read_text() + (tmp_path / "scores.csv").read_text()).lower()
    with pytest.raises(InputError, match="same variant, fold and seed"):
        measured(runs[:1] * 2)


def test_the_bars_show_the_figures(runs):
    bars = draw_scores(measured(runs[:1]), "").axes[0].patches
    scores = runs[0].scores
    assert [bar.get_height() for bar in bars] == pytest.approx([*scores.icc, scores.mean_icc])
    counts = label_counts(pd.DataFrame({"AU01": [0, 0, 5, np.nan]}))
    assert [bar.get_height() for bar in draw_labels(counts, "").axes[0].patches] == [
        2,
        0,
        0,
        0,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("benchmark", "icc", "mae"), [("DISFA", 0.56, 0.22), ("FERA2015", 0.72, 0.57)]
)
def test_published_averages_fit_their_rows(benchmark, icc, mae):
    figures = published(benchmark).set_index(["au", "variant"])
    assert figures.loc["mean", "DPG"].tolist() == [icc, mae]
    gaps = (figures.drop("mean", level="au").groupby("variant").mean() - figures.loc["mean"]).abs()
    assert gaps.drop("BORMIR").max(axis=None) < 0.015  # its DISFA average is printed 0.04 higher
