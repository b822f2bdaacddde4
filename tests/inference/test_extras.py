import numpy as np
import pandas as pd
import pytest

from dpg_tf import Stream
from dpg_tf.aus import au_name
from dpg_tf.faces.decode import read_frames, read_image
from dpg_tf.inference.events import find_events
from dpg_tf.inference.overlay import draw
from dpg_tf.inference.sources import find_sources
from tests.clips import GREY, person, scene, write_video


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


@pytest.mark.parametrize("size", [(640, 360), (480, 130)])
def test_the_overlay_shows_each_of_twenty_aus_and_tells_hidden_from_zero(model, tmp_path, size):
    video = write_video(tmp_path / "a.mp4", [scene((person(0)[0], 0, 0, 130), size=size)])
    [chunk] = Stream(model).run(find_sources([video])[0], keep_images=True)
    aus = [au_name(number) for number in range(1, 21)]

    def picture(index, value):
        intensities = np.where(np.arange(20) == index, value, 0.0)[None]
        return next(draw(chunk._replace(intensities=intensities), aus)).image

    for index in range(20):
        assert len({picture(index, value).tobytes() for value in (0, 5, np.nan)}) == 3
