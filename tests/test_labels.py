import numpy as np
import pandas as pd
import pytest

from dpg_tf.errors import InputError
from dpg_tf.labels import au_columns, check_levels, sequence_ids


def test_nine_and_nan_are_unknown():
    levels = check_levels([[0, 9], [5, np.nan], [None, 2]])
    assert levels.dtype == np.float32
    np.testing.assert_array_equal(levels, [[0, np.nan], [5, np.nan], [np.nan, 2]])


@pytest.mark.parametrize("label", [6, -1, 2.5, np.inf])
def test_a_bad_label_is_named_by_row_and_column(label):
    with pytest.raises(InputError, match=rf"column AU12: .* row 1 \({label}\)"):
        check_levels([[0, 0], [1, label]], ["AU06", "AU12"])


@pytest.mark.parametrize("labels", [[], [1, 2], np.zeros((3, 0)), np.zeros((2, 2, 2))])
def test_labels_must_be_a_matrix(labels):
    with pytest.raises(InputError, match="must have shape"):
        check_levels(labels)


def test_a_sequence_ends_with_its_subject_its_video_or_a_gap():
    table = pd.DataFrame(
        {"subject": [*"aaaaabb"], "video": [*"uuuvvvv"], "frame": [1, 2, 4, 5, 6, 7, 8], "AU01": 0}
    )
    assert sequence_ids(table).tolist() == [0, 0, 1, 2, 2, 3, 3]
    assert sequence_ids(table[["AU01"]]).tolist() == [0] * 7
    assert au_columns(table) == ["AU01"]
