import pytest

from dpg_tf.data import cache

FILES = {
    "top.py": '"""Top."""\nimport numpy\nfrom dpg_tf.inner import middle\n',
    "inner/__init__.py": "",
    "inner/middle.py": 'def f():\n    """Does."""\n    from dpg_tf.leaf import N  # late\n',
    "inner/weights/net.tflite": "1",
    "leaf.py": 'N = 1\n"""One."""\n',
    "unused.py": "M = 1\n",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "matters"),
    [
        ("leaf.py", "1", "2", True),
        ("inner/middle.py", "f()", "f(a)", True),
        ("inner/weights/net.tflite", "1", "2", True),
        ("inner/middle.py", "# late", "# later\n\n", False),
        ("inner/middle.py", '    """Does."""\n', "", False),
        ("leaf.py", "One", "Unity", False),
        ("top.py", "Top", "Summit", False),
        ("unused.py", "1", "2", False),
    ],
)
def test_the_key_follows_the_code_that_can_run(tmp_path, monkeypatch, name, old, new, matters):
    monkeypatch.setattr(cache, "_ROOT", tmp_path)
    (tmp_path / "dpg_tf/inner/weights").mkdir(parents=True)
    for file, text in FILES.items():
        (tmp_path / "dpg_tf" / file).write_text(text)
    before = cache.code_key.__wrapped__("dpg_tf.top")
    (tmp_path / "dpg_tf" / name).write_text(FILES[name].replace(old, new))
    assert (cache.code_key.__wrapped__("dpg_tf.top") != before) == matters


def test_the_key_follows_the_libraries(monkeypatch):
    before, version = cache.code_key("dpg_tf.data.crop_entry"), cache.version
    monkeypatch.setattr(cache, "version", lambda name: "0" if name == "av" else version(name))
    assert cache.code_key.__wrapped__("dpg_tf.data.crop_entry") != before
