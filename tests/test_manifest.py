import json
import shutil

import pytest

from dpg_tf.errors import InputError
from dpg_tf.manifest import open_manifest


@pytest.fixture
def write(tmp_path):
    def write(*names, manifest="m.json", overwrite=False, keep=(), meanwhile=lambda: None):
        paths, kept = ([tmp_path / name for name in group] for group in (names, keep))
        with (
            open_manifest(tmp_path / manifest, overwrite) as opened,
            opened.replacing(paths, {"seed": 1}, 1, kept) as drafts,
        ):
            for draft in drafts.values():
                draft.write_text("ours")
            meanwhile()
        return sorted(p.relative_to(tmp_path).as_posix() for p in tmp_path.rglob("*.*"))

    return write


def test_own_files_are_replaced_and_those_no_longer_made_are_removed(write):
    assert write("a.csv", "b.png", "deep/c.png") == ["a.csv", "b.png", "deep/c.png", "m.json"]
    assert write("a.csv", keep=["b.png"]) == ["a.csv", "b.png", "m.json"]
    assert write("a.csv") == ["a.csv", "m.json"]


@pytest.mark.parametrize("name", ["a.csv", "b.png", "m.json", "new.csv"])
def test_an_edited_or_foreign_file_is_replaced_only_on_request(write, tmp_path, name):
    write("a.csv", "b.png")
    edited = json.dumps(json.loads((tmp_path / "m.json").read_text()) | {"note": "mine"})
    (tmp_path / name).write_text(edited)
    with pytest.raises(InputError, match=rf"{name}: (has changed|is no known).*--overwrite"):
        write("a.csv", "new.csv")
    assert (tmp_path / name).read_text() == edited
    assert write("a.csv", "new.csv", overwrite=True) == ["a.csv", "m.json", "new.csv"]


def test_an_edit_during_the_work_is_kept(write, tmp_path):
    write("a.csv")
    with pytest.raises(InputError, match="has changed"):
        write("a.csv", meanwhile=lambda: (tmp_path / "a.csv").write_text("mine"))
    assert (tmp_path / "a.csv").read_text() == "mine"


def test_a_renamed_copy_does_not_own_the_files_of_the_original(write, tmp_path):
    write("a.csv")
    shutil.copy(tmp_path / "m.json", tmp_path / "copy.json")
    assert "a.csv" in write("b.csv", manifest="copy.json", overwrite=True)
