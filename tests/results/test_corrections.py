import numpy as np
import pandas as pd
import pytest

from dpg_tf.errors import InputError
from dpg_tf.files import sha256
from dpg_tf.results.corrections import (
    Corrections,
    Edit,
    apply_edits,
    corrections_file_of,
    read_edits,
)


def table_of(*frames):
    """Each frame is the ids seen in it, a second apart; "-1" is an absent person's row."""
    rows = [
        (number, abs(int(face)), number - 1.0, int(face[0] != "-"))
        for number, faces in enumerate(frames, 1)
        for face in faces.split() or ["-0"]
    ]
    table = pd.DataFrame(rows, columns=["frame", "face_id", "timestamp", "success"])
    return table.assign(AU12_r=np.where(table.success, table.face_id + table.frame / 10, np.nan))


def frames_of(table, *edits):
    table = apply_edits(table, edits, ["AU12_r"])
    assert (table.AU12_r.notna() == (table.success == 1)).all()
    marks = np.where(table.success, "", "-") + table.face_id.astype(str)
    return marks.groupby(table.frame).agg(" ".join).tolist()


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        (["0", "", "1"], Edit("merge", 1, into=0), ["0", "-0", "0"]),
        (["0 -1", "-0 -1", "-0 1"], Edit("merge", 1, into=0), ["0", "-0", "0"]),
        (["0", "0", "0"], Edit("split", 0, into=1, start=1), ["0", "1", "1"]),
        (["0", "0", "0"], Edit("split", 0, into=1, start=1, end=2), ["0", "1", "0"]),
        (["0 1", "0", "", "1"], Edit("drop", 0), ["1", "-1", "-1", "1"]),
        (["0 1", "0 -1"], Edit("drop", 0), ["1", "-1"]),
        (["0", "0"], Edit("drop", 0), ["-0", "-0"]),
        (["0 1", "0 1", "0 1"], Edit("exclude", 1, start=1, end=2), ["0 1", "0 -1", "0 1"]),
        (["0 1", "0 1", "0 1"], Edit("exclude", start=1), ["0 1", "-0 -1", "-0 -1"]),
    ],
)
def test_each_edit(before, edit, after):
    assert frames_of(table_of(*before), edit) == after


def test_faces_seen_together_merge_only_once_one_is_excluded_there():
    table, merge = table_of("0", "0 1", "1"), Edit("merge", 1, into=0)
    with pytest.raises(InputError, match="seen together, first in frame 2"):
        apply_edits(table, [merge], [])
    merged = apply_edits(table, [Edit("exclude", 0, start=1, end=2), merge], ["AU12_r"])
    assert merged.AU12_r.tolist() == [0.1, 1.2, 1.3]


def test_names_follow_merges_and_not_splits():
    edits = [
        Edit("name", 1, name="P07"),
        Edit("merge", 1, into=0),
        Edit("split", 0, into=2, start=2),
        Edit("baseline", 0, start=1),
    ]
    table = apply_edits(table_of("0", "1", "1"), edits, [])
    assert table.face_name.tolist() == ["P07", "P07", ""]
    assert table.baseline.tolist() == [0, 1, 0]


def test_an_edit_touches_only_its_own_input():
    both = pd.concat([table_of("0 1").assign(source=name) for name in "ab"], ignore_index=True)
    table = apply_edits(both, [Edit("drop", 0, source="b")], ["AU12_r"])
    assert table[["source", "face_id"]].to_numpy().tolist() == [["a", 0], ["a", 1], ["b", 1]]


def test_an_edit_of_a_face_that_is_gone_is_refused():
    with pytest.raises(InputError, match="no face 1 to name"):
        apply_edits(table_of("0 1"), [Edit("drop", 1), Edit("name", 1, name="x")], [])


def test_the_file_is_read_back_until_the_table_changes(tmp_path):
    table, edits = tmp_path / "clip.csv", [Edit("name", 0, name='Zoë "1"'), Edit("drop", 1)]
    table.write_text("first")
    assert read_edits(table) == []
    Corrections(sha256(table), edits).write(table)
    assert read_edits(table) == edits
    assert '\n  {"action": "drop", "face_id": 1}\n' in corrections_file_of(table).read_text("utf-8")
    table.write_text("second")
    with pytest.raises(InputError, match=r"made for an earlier version of clip\.csv"):
        read_edits(table)


@pytest.mark.parametrize(
    "edit",
    [
        '{"action": "paint"}',
        '{"action": "drop"}',
        '{"action": "drop", "face_id": "1"}',
        '{"action": "drop", "face_id": 1, "start": 2}',
        '{"action": "exclude", "start": 2, "end": 1}',
        '{"action": "exclude", "start": NaN}',
        '{"action": "exclude", "begin": 2}',
    ],
)
def test_a_faulty_edit_names_the_file(tmp_path, edit):
    text = f'{{"format_version": 1, "table_sha256": "", "reviewed": [], "edits": [{edit}]}}'
    corrections_file_of(tmp_path / "clip.csv").write_text(text)
    with pytest.raises(InputError, match=r"clip\.csv\.corrections\.json: damaged"):
        read_edits(tmp_path / "clip.csv")
