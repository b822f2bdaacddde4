"""The examples run, the commands parse, and the links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from dpg_tf.cli import parse
from dpg_tf.data.table import write_table
from tests import clips
from tests.training.tables import landmark_table, sample_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clips.write_video(tmp_path / "clip.mp4", clips.person(0))
    write_table(sample_table(), "labels.csv")
    write_table(landmark_table(3), "points.csv")
    write_table(landmark_table(2, seed=1, prefix="T"), "new-points.csv")
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert names.keys() - {"__builtins__"}


@pages_with("sh")
def test_commands_exist_and_take_their_options(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith(("dpg ", ".venv/bin/dpg ")):
            assert parse(shlex.split(line, comments=True)[1:]).run
        for script in re.findall(r"scripts/\w+\.py", line):
            assert (ROOT / script).is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
