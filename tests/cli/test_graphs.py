import pandas as pd
import pytest

from dpg_tf.cli import main
from dpg_tf.graphs import GraphPosterior
from tests.graphs.oracle import chain


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(chain(500, 4), columns=["AU01", "AU02", "AU06", "AU12"])
    table.to_csv("study.v2.csv", index=False)
    return table


def test_prints_saves_and_draws(tmp_path, capsys):
    assert main(["graphs", "study.v2.csv"]) == 0
    printed = capsys.readouterr().out
    assert "edges 3\n  AU01-AU02 AU02-AU06 AU06-AU12\n" in printed
    assert "3 of the FACS prior graph's 3 edges" in printed
    assert "acceptance rate" in printed and "4 independent runs agree" in printed
    assert GraphPosterior.load("study.v2_graphs.json").edges()[0] == ("AU01", "AU02")
    assert (tmp_path / "study.v2_graphs.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("out", "stem"), [("new/au.json", "au"), ("new", "study.v2_graphs")])
def test_options(tmp_path, out, stem):
    options = ["--method", "exact", "--top-k", "2", "--frame-weight", "0.02", "--seed", "3"]
    assert main(["graphs", "study.v2.csv", "-o", out, *options]) == 0
    assert {path.name for path in (tmp_path / "new").iterdir()} == {f"{stem}.json", f"{stem}.png"}
    saved = GraphPosterior.load(f"new/{stem}.json")
    assert (saved.method, len(saved.probs), saved.frame_weight, saved.seed) == ("exact", 2, 0.02, 3)


def test_a_bad_label_is_an_error_that_names_its_place(table, tmp_path, capsys):
    table.loc[3, "AU06"] = 7
    table.to_csv("study.v2.csv", index=False)
    assert main(["graphs", "study.v2.csv"]) == 1
    error = capsys.readouterr().err
    assert "study.v2.csv: column AU06" in error and "row 5 " in error
    assert [path.name for path in tmp_path.iterdir()] == ["study.v2.csv"]


@pytest.mark.parametrize("name", ["au.json", "au.png"])
def test_it_replaces_its_own_files_and_no_edited_one(tmp_path, name):
    command = ["graphs", "study.v2.csv", "-o", "au.json", "--method", "exact"]
    assert main(command) == 0 and main([*command, "--top-k", "1"]) == 0
    (tmp_path / name).write_text("mine")
    assert main(command) == 1 and (tmp_path / name).read_text() == "mine"
    assert main([*command, "--overwrite"]) == 0 and GraphPosterior.load("au.json").edges()
