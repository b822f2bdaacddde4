import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpg_tf import InputError
from dpg_tf.results.events import find_events


def table_of(values, step=0.1, face_id=0):
    values, frames = np.array(values, float), np.arange(len(values))
    columns = {"frame": frames + 1, "face_id": face_id, "timestamp": frames * step}
    return pd.DataFrame({**columns, "success": 1 - np.isnan(values), "AU12_r": values})


def test_an_episode_has_onset_apex_offset_and_peak():
    [event] = find_events(table_of([0, 0.6, 1.2, 0.9, 3, 0.7, 0.2, 0.9], step=0.5)).to_dict(
        "records"
    )
    assert event == {
        **{"face_id": 0, "au": "AU12", "onset": 0.5, "apex": 2.0, "offset": 2.5, "peak": 3.0},
        **{"onset_frame": 2, "apex_frame": 5, "offset_frame": 6, "duration": 2.5},
    }


@given(st.lists(st.sampled_from([0, 0.7, 1, 2.5]), min_size=1, max_size=30))
def test_episodes_match_a_frame_by_frame_reading(values):
    runs = [[]]
    for frame, value in enumerate(values, start=1):
        runs[-1].append(frame) if value > 0.5 else runs.append([])
    expected = [[run[0], run[-1]] for run in runs if any(values[f - 1] >= 1 for f in run)]
    assert (
        find_events(table_of(values))[["onset_frame", "offset_frame"]].values.tolist() == expected
    )


def test_episodes_bridge_short_gaps_only_and_belong_to_one_face():
    assert len(find_events(table_of([2, np.nan, 2]))) == 1
    assert len(find_events(table_of([2, *[np.nan] * 12, 2]))) == 2
    two = pd.concat([table_of([2, 2]), table_of([2, 2], face_id=1)])
    assert find_events(two).face_id.tolist() == [0, 1]
    with pytest.raises(InputError, match="event level"):
        find_events(two, 0)


def test_an_episode_is_neither_joined_across_a_long_hidden_stretch_nor_split_by_a_short_one():
    def episodes(values):
        events = find_events(table_of(values).assign(success=1))
        return events[["onset_frame", "apex_frame", "offset_frame"]].values.tolist()

    assert episodes([2, np.nan, 3, np.nan]) == [[1, 3, 3]]
    assert episodes([2, *[np.nan] * 12, 2]) == [[1, 1, 1], [14, 14, 14]]
    assert episodes([0.7, *[np.nan] * 12, 2]) == [[14, 14, 14]]
    assert episodes([np.nan] * 3) == []


def test_flicker_is_no_episode_but_a_blink_is():
    table = table_of([0, 3, 0, 2, 2, 0, 2, 2, 2, 0], step=1 / 30).round(3)
    table["AU45_r"] = table.AU12_r

    def frames(**options):
        events = find_events(table, **options)
        return {au: (own.duration * 30).round().tolist() for au, own in events.groupby("au")}

    assert frames() == {"AU12": [3], "AU45": [1, 2, 3]}
    assert frames(min_duration=0) == {"AU12": [1, 2, 3], "AU45": [1, 2, 3]}
    assert frames(min_duration=0.06) == {"AU12": [2, 3], "AU45": [2, 3]}
    with pytest.raises(InputError, match="minimum duration"):
        frames(min_duration=-1)


def test_duration_follows_the_recordings_clock():
    uneven = table_of([0, 2, 2, 0, 2, 0]).assign(timestamp=[0, 0.1, 0.3, 0.7, 0.8, 1.0])
    assert find_events(uneven).duration.tolist() == [0.6, 0.2]
    lost_frames = table_of([0, 2, 0, 0, 0, 0]).drop([2, 3])
    assert find_events(lost_frames).duration.tolist() == [0.1]
    assert find_events(table_of([2])).duration.isna().tolist() == [True]
