import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dpg_tf.cli.guard import guarded
from dpg_tf.errors import DpgError, InputError
from dpg_tf.files import atomic_file, atomic_folder, locked, reading_json, write_json


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(path) as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_appears_only_when_whole_and_is_replaced_only_on_request(tmp_path):
    folder = tmp_path / "model"
    with atomic_folder(folder) as draft:
        (draft / "first").touch()
        assert not folder.exists()
    with pytest.raises(InputError, match="already exists"), atomic_folder(folder):
        pass
    with atomic_folder(folder, overwrite=True) as draft:
        (draft / "second").touch()
    assert [path.name for path in folder.iterdir()] == ["second"]


@pytest.fixture
def windows(monkeypatch):
    """There, no folder can be renamed onto another."""
    rename = os.rename

    def refusing(source, target, **options):
        if Path(target).is_dir():
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        rename(source, target, **options)

    monkeypatch.setattr(os, "rename", refusing)
    monkeypatch.setattr(os, "replace", refusing)


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_existing_empty_folder_is_filled_on_windows(windows, tmp_path, overwrite):
    (tmp_path / "model").mkdir()
    with atomic_folder(tmp_path / "model", overwrite) as draft:
        (draft / "weights").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "weights"]


def test_finished_work_is_kept_if_its_place_was_taken_meanwhile(tmp_path):
    folder = tmp_path / "model"
    with (
        pytest.raises(DpgError, match="finished work is in") as error,
        atomic_folder(folder) as new,
    ):
        (new / "weights").touch()
        folder.mkdir()
        (folder / "notes").touch()
    [weights] = tmp_path.glob("*/weights")
    assert str(weights.parent) in str(error.value) and (folder / "notes").exists()


@pytest.mark.parametrize("writer", [atomic_file, atomic_folder])
@pytest.mark.parametrize("names_draft", [False, True])
def test_a_full_disk_names_the_output(tmp_path, capsys, writer, names_draft):
    def job():
        with writer(tmp_path / "out") as draft:
            raise OSError(errno.ENOSPC, "No space left on device", *[draft] * names_draft)

    assert guarded(job) == 1
    assert capsys.readouterr().err == f"error: {tmp_path / 'out'}: No space left on device.\n"


def test_writers_of_one_file_take_turns_and_leave_no_lock(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def add(_):
        with locked(counter):
            before = int(counter.read_text())
            time.sleep(0.001)
            counter.write_text(str(before + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(40)))
    assert counter.read_text() == "40" and list(tmp_path.iterdir()) == [counter]


def test_json_is_standard_and_knows_its_version(tmp_path):
    path = tmp_path / "a.json"
    write_json(path, {"values": np.array([1, np.nan]), "place": Path("a/b")}, 2)
    with reading_json(path, 2, "a test file") as fields:
        assert fields == {"values": [1, None], "place": "a/b", "format_version": 2}
    with pytest.raises(InputError, match=r"version 2, .* Upgrade"), reading_json(path, 1, ""):
        pass
    damaged = pytest.raises(InputError, match="not a test file: 'other' is missing")
    with damaged, reading_json(path, 2, "a test file") as fields:
        fields["other"]
