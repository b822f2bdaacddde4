import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpg_tf import InputError
from dpg_tf.faces.decode import read_frames, read_image
from dpg_tf.inference.events import find_events
from tests.clips import GREY, person, scene, write_video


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
        **{"onset_frame": 2, "apex_frame": 5, "offset_frame": 6},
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


def test_the_command_writes_events_and_pictures_for_each_input(dpg, study):
    out = study.parent / "all.csv"
    inputs = study / "p2.mp4", study / "портрет.png"
    assert dpg(*inputs, "-o", out, "--plot", "--overlay", "--event-level", "2") == 0
    events = pd.read_csv(study.parent / "all.events.csv")
    pd.testing.assert_frame_equal(events, find_events(pd.read_csv(out), 2))
    assert events.source.nunique() == 2
    names = ["p2.overlay.mp4", "p2.timeline.png", "портрет.overlay.png", "портрет.timeline.png"]
    assert all(read_image(study.parent / "all" / name).std() > 10 for name in names)


def test_the_overlay_keeps_the_timing_and_draws_only_by_faces(dpg, tmp_path):
    times = [0, 0.04, 0.05, 0.3, 1.5, 1.51]
    size = (641, 361)
    images = [scene((image, 0, 50), size=size) for image in person(0)[:5]] + [scene(size=size)]
    video = write_video(tmp_path / "a.mkv", images, times, codec="ffv1", pix_fmt="yuv444p")
    assert dpg(video, "-o", tmp_path / "a.csv", "--overlay") == 0
    frames = list(read_frames(tmp_path / "a.overlay.mp4"))
    assert [frame.timestamp for frame in frames] == pytest.approx(times)
    assert np.abs(frames[0].image[280:300, :100] - images[0][280:300, :100].astype(int)).mean() < 5
    change = [np.abs(frame.image[:, 260:].astype(int) - GREY) for frame in frames]
    assert change[0][:, :60].max() > 50 and change[0][:, 200:].max() < 6 and change[-1].max() < 6
