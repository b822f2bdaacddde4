import numpy as np
import pandas as pd
import pytest

from dpg_tf import InputError
from dpg_tf.plots.timeline import draw_timeline


@pytest.fixture
def table():
    rows = [(1, 0, 0.0, 1, 1, 2), (1, 1, 0.0, 1, 3, 4)]
    rows += [(2, 0, 0.5, 0, None, None), (3, 0, 1.0, 1, 5, 0)]
    names = ["frame", "face_id", "timestamp", "success", "AU04_r", "AU12_r"]
    return pd.DataFrame(rows, columns=names).assign(AU45_r=np.nan, AU04_c=np.nan)


def test_a_named_strip_for_each_measured_au_and_a_line_for_each_face(table):
    brow, smile = draw_timeline(table).axes
    assert (brow.get_ylabel(), smile.get_ylabel()) == (
        "AU04 Brow lowerer",
        "AU12 Lip corner puller",
    )
    np.testing.assert_array_equal(brow.lines[0].get_xydata(), [[0, 1], [0.5, np.nan], [1, 5]])
    np.testing.assert_array_equal(smile.lines[1].get_ydata(), [4, np.nan, np.nan])


def test_a_recording_with_no_face_is_drawn_empty(table, tmp_path):
    figure = draw_timeline(table[table.success == 0], "$not^maths^$")
    figure.savefig(tmp_path / "empty.png")
    assert not any(strip.lines for strip in figure.axes)


def test_several_recordings_are_refused(table):
    with pytest.raises(InputError, match="one recording"):
        draw_timeline(table.assign(source=list("aabb")))


def test_a_hidden_au_keeps_its_strip_and_is_shaded_where_the_face_was_there(table):
    figure = draw_timeline(table.query("face_id == 0").assign(AU12_r=np.nan, visible_mouth=0.1))
    brow, smile = figure.axes
    assert not brow.collections and np.isnan(smile.lines[0].get_ydata()).all()
    [shade] = smile.collections[0].get_paths()
    assert [shade.contains_point((time, 2)) for time in (0.1, 0.5, 0.9)] == [True, False, True]
    assert [text.get_text() for text in figure.legends[0].texts] == ["hidden"]
