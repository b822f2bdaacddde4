import pytest

from dpg_tf.errors import InputError
from dpg_tf.files import atomic_file, atomic_folder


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
