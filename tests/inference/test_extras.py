import numpy as np
import pandas as pd
import pytest

from dpg_tf import Stream, import_coding
from dpg_tf.aus import au_name
from dpg_tf.faces.decode import read_frames, read_image
from dpg_tf.inference.events import find_events
from dpg_tf.inference.overlay import Overlay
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


@pytest.mark.parametrize(("name", "folder"), [("all.csv", "all"), ("out", "out")])
def test_episodes_for_elan_link_their_video_and_keep_a_coders_edits(dpg, study, name, folder):
    args = study / "p2.mp4", study / "портрет.png", "-o", study.parent / name, "--eaf"
    assert dpg(*args) == 0
    [eaf] = (study.parent / folder).glob("*.eaf")
    moved = study.parent.rename(study.parent.with_name(f"{study.parent.name}-moved"))
    assert {*import_coding(moved / folder)["video"]} == {str(moved / "study" / "p2.mp4")}
    moved.rename(study.parent)
    eaf.write_text(edited := eaf.read_text().replace("face 0", "P1"))
    assert (dpg(*args), dpg(*args, "--event-level", "2"), eaf.read_text()) == (0, 1, edited)


def test_another_minimum_duration_gives_other_episodes(dpg, clip, tmp_path):
    counts = []
    for options in (["--min-duration", "9"], ["--min-duration", "0"], ["--min-duration", "9"]):
        assert dpg(clip, "-o", tmp_path / "a.csv", *options) == 0
        counts.append(len(pd.read_csv(tmp_path / "a.events.csv")))
    assert counts[0] == counts[2] == 0 < counts[1]


def test_the_overlay_keeps_the_timing_and_puts_its_values_beside_the_picture(dpg, tmp_path):
    times = [0, 0.04, 0.05, 0.3, 1.5, 1.51]
    size = (641, 361)
    images = [scene((image, 0, 50), size=size) for image in person(0)[:5]] + [scene(size=size)]
    video = write_video(tmp_path / "a.mkv", images, times, codec="ffv1", pix_fmt="yuv444p")
    assert dpg(video, "-o", tmp_path / "a.csv", "--overlay") == 0
    frames = list(read_frames(tmp_path / "a.overlay.mp4"))
    assert [frame.timestamp for frame in frames] == pytest.approx(times)
    assert np.abs(frames[0].image[280:300, :100] - images[0][280:300, :100].astype(int)).mean() < 5
    change = [np.abs(frame.image[:350, :630].astype(int) - GREY) for frame in frames]
    assert change[0][:, 280:].max() < 6 and change[-1].max() < 6
    assert len({frame.image[:, 650:].tobytes() for frame in frames}) == len(times)


@pytest.mark.parametrize("size", [(640, 360), (480, 130)])
def test_the_overlay_shows_each_of_twenty_aus_and_tells_hidden_from_zero(model, tmp_path, size):
    video = write_video(tmp_path / "a.mp4", [scene((person(0)[0], 0, 0, 130), size=size)])
    [chunk] = Stream(model).run(find_sources([video])[0], keep_images=True)
    aus = [au_name(number) for number in range(1, 21)]

    def picture(index, value):
        intensities = np.where(np.arange(20) == index, value, 0.0)[None]
        [(frame, faces)] = chunk.frames
        overlay = Overlay(frame, len(faces), aus, is_video=False)
        overlay.draw(frame, faces, intensities)
        return overlay.pixels

    for index in range(20):
        assert len({picture(index, value).tobytes() for value in (0, 5, np.nan)}) == 3
