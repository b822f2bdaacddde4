import html
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import dpg_tf
from dpg_tf import InputError, summarize
from dpg_tf.cli import main
from dpg_tf.study.methods import methods_of
from tests import clips
from tests.study.tables import face, log, lose, together, write

MARKUP = "<script>$x_$</script>"


def test_the_command_writes_tables_figures_and_a_page_that_needs_nothing_else(tmp_path, capsys):
    rng, out = np.random.default_rng(0), tmp_path / "out"
    for name in "abc":
        faces = [face(30, n, AU12=rng.uniform(0, 3, 600), AU45=0) for n in (0, 1)]
        write(tmp_path / "results" / f"{name}.csv", together(*faces))
    spans = [(0, 2, "-1"), (2, 16, "=1+1"), (16, 30, MARKUP)]
    trials = log(
        *[(name, *span) for name in "abc" for span in spans], columns="video start end condition"
    )
    trials.to_csv(tmp_path / "log.csv", index=False)
    options = "--trials", tmp_path / "log.csv", "--baseline=-1", "--aus", "12", "--out", out
    assert main(["summarize", *map(str, [tmp_path / "results", *options])]) == 0
    assert capsys.readouterr().out == f"{out / 'report.html'}\n"

    written, summary = (
        pd.read_csv(out / "trials.csv"),
        summarize(tmp_path / "results", trials, "-1", aus=12),
    )
    assert list(written) == list(summary.trials)
    assert np.allclose(written.mean_change, summary.trials.mean_change, atol=1e-6)
    assert list(written.condition.unique()) == ["-1", "'=1+1", MARKUP]
    page = (out / "report.html").read_text(encoding="utf-8")
    headings = ["Quality", "Conditions", "Time courses", "Synchrony", "Methods"]
    assert re.findall("<h2>(.*)</h2>", page) == headings
    assert not re.search(r"<script|<img|<image|<link|https?:|\bnan\b", page)
    assert str(tmp_path) not in page and page.count("<svg") == 4
    for part in (
        f"dpg_tf {dpg_tf.__version__}",
        "a" * 12,
        "Song, T.",
        "Boker, S.",
        "(N = 6)",
        MARKUP,
    ):
        assert part in html.unescape(page)
    for name in ("conditions", "time_courses", "synchrony"):
        assert MARKUP in ElementTree.parse(out / "figures" / f"{name}.svg").getroot().itertext()


def test_only_an_earlier_summary_is_replaced_and_never_the_log(tmp_path):
    results, trials = lose(face(2, AU12=1), 0, 2), tmp_path / "trials.csv"
    summarize(face(2, AU12=1), baseline="auto", out=tmp_path)
    summarize(results, out=tmp_path)
    assert not (tmp_path / "baselines.csv").exists() and not list(tmp_path.rglob("*.svg"))
    trials.write_text("video,start,end\na,0,1\n")
    with pytest.raises(InputError, match=r"trials\.csv: has changed"):
        summarize(results, out=tmp_path)
    with pytest.raises(InputError, match="is an input"):
        summarize(results, trials, out=tmp_path, overwrite=True)
    summarize(results, out=tmp_path, overwrite=True)
    assert pd.read_csv(trials).coverage.item() == 0


def test_a_prediction_is_summarized_alike_from_its_file_and_its_dataframe(tmp_path):
    video = clips.write_video(tmp_path / "clip.mp4", clips.person(0))
    dpg_tf.predict_to_files(video, tmp_path / "clip.csv", pose=True, box=True)
    table = dpg_tf.predict(video, pose=True, box=True)
    stored, direct = summarize(tmp_path / "clip.csv"), summarize(table)
    assert np.allclose(stored.trials["mean"], table.filter(regex="_r$").mean())
    pd.testing.assert_frame_equal(stored.quality.iloc[:, 1:], direct.quality.iloc[:, 1:])
    assert stored.quality.verdict.item() == "good" and methods_of(stored) == methods_of(direct)


def test_a_table_of_the_first_release_is_summarized_without_tensorflow():
    table = Path(__file__).parents[1] / "stored" / "format-1" / "clip.csv"
    script = (
        "import sys, dpg_tf.study.report; from dpg_tf.study.methods import methods_of\n"
        "summary = dpg_tf.summarize(sys.argv[1])\n"
        "assert 'dpg_tf 0.1.0' in methods_of(summary)[0] and 'tensorflow' not in sys.modules\n"
        "assert abs(summary.trials['mean'][0] - (2.2987 + 2.167) / 2) < 1e-9"
    )
    subprocess.run([sys.executable, "-c", script, table], check=True)
