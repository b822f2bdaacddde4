"""Whatever the order of the requests, a frame's picture is the one that prediction measured."""

from contextlib import suppress
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from dpg_tf.errors import InputError
from dpg_tf.faces.decode import read_frames
from dpg_tf.faces.frame import IncompleteVideoError
from dpg_tf.web import seek
from dpg_tf.web.footage import Footage, label_keys
from tests import clips

FRAMES = 130
UNEVEN = np.cumsum([0, *np.random.default_rng(0).choice([0.02, 0.05, 0.21], FRAMES - 1)])


def numbered(count=FRAMES):
    for number in range(1, count + 1):
        image = np.full((64, 96, 3), 90, np.uint8)
        yield cv2.putText(image, str(number), (4 + number // 5, 44), 0, 0.9, (255, 255, 255), 2)


def long_groups(stream):
    """B-frames, and keyframes that frames on both sides depend on."""
    stream.codec_context.options = {
        "preset": "fast",
        "x264-params": "keyint=25:open-gop=1:b-adapt=0:scenecut=0",
    }


def b_frames(stream):
    stream.codec_context.max_b_frames = 2


def sideways(stream):
    long_groups(stream)
    stream.set_display_rotation(90)


VIDEOS = {
    "plain.mp4": {"prepare": long_groups},
    "uneven.mp4": {"prepare": long_groups, "times": UNEVEN},
    "rotated.mov": {"prepare": sideways},
    "late.mkv": {"prepare": long_groups, "times": UNEVEN + 7},
    "camcorder.mts": {"prepare": long_groups},
    "h264.flv": {"prepare": long_groups},
    "old.flv": {"codec": "flv"},
    "h264.avi": {"prepare": long_groups},
    "xvid.avi": {"codec": "mpeg4", "prepare": b_frames},
    "dvd.mpg": {"codec": "mpeg2video", "fps": 25, "prepare": b_frames},
    "old.wmv": {"codec": "wmv2"},
    "browser.webm": {"codec": "libvpx", "times": UNEVEN, "live": "1"},
    "animation.gif": {"codec": "gif", "pix_fmt": "rgb8"},
}


def measured(path):
    frames = []
    with suppress(IncompleteVideoError):
        frames.extend(read_frames(path))
    numbers, times, images = zip(*frames, strict=True)
    return np.array(numbers), np.round(times, 6), images


def assert_same_in_any_order(footage, images):
    last = len(images) - 1
    for index in [last, *np.random.default_rng(1).permutation(last)[:40], 0, 1, 52, 51, 50, 49, 48]:
        assert np.array_equal(footage.image(index), images[index]), index


@pytest.fixture(autouse=True)
def short_memory(monkeypatch):
    """Or these tiny frames would all be kept, and nothing sought twice."""
    monkeypatch.setattr(seek, "_KEPT_PIXELS", 0)


@pytest.mark.parametrize("name", VIDEOS)
def test_a_seek_finds_the_measured_frame(tmp_path, name, monkeypatch):
    path = clips.write_video(tmp_path / name, numbered(), **VIDEOS[name])
    numbers, times, images = measured(path)
    monkeypatch.delattr(Footage, "_play_to")
    assert_same_in_any_order(Footage(path, numbers, times, True), images)


@pytest.mark.parametrize("name", ["uneven.mp4", "late.mkv", "camcorder.mts", "h264.avi"])
def test_openface_frames_go_by_number_since_its_times_assume_a_constant_rate(tmp_path, name):
    path = clips.write_video(tmp_path / name, numbered(), **VIDEOS[name])
    numbers, times, images = measured(path)
    assumed = np.linspace(0, times[-1], len(times)).round(3)
    assert_same_in_any_order(Footage(path, numbers, assumed, False), images)


@pytest.mark.parametrize("true_times", [True, False])
def test_joined_clips_whose_stamps_start_over(tmp_path, true_times):
    images = list(numbered())
    parts = [
        clips.write_video(tmp_path / "part.ts", own).read_bytes()
        for own in (images[:50], images[50:])
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    numbers, times, images = measured(path)
    assert_same_in_any_order(Footage(path, numbers, times, true_times), images)


def test_a_video_that_was_cut_short(tmp_path):
    path = clips.truncate(clips.write_video(tmp_path / "cut.mkv", numbered(), prepare=long_groups))
    numbers, times, images = measured(path)
    assert_same_in_any_order(Footage(path, numbers, times, True), images)


def test_another_video_gives_no_picture_for_the_numbers(tmp_path):
    numbers, times, _ = measured(clips.write_video(tmp_path / "a.mp4", numbered(), fps=20))
    other = clips.write_video(tmp_path / "b.mp4", numbered(), fps=10)
    with pytest.raises(InputError, match="is not the video that the table was made from"):
        Footage(other, numbers, times, True).image(31)


@pytest.mark.parametrize(("first", "by_folder"), [(0, True), (1, True), (8, False)])
def test_a_sequence_of_photos_and_its_names_in_a_label_table(tmp_path, first, by_folder):
    images = list(numbered(12))
    for number, image in enumerate(images, start=first):
        cv2.imwrite(str(tmp_path / f"{number}.png"), image)
    frames = np.arange(1, 13)
    assert np.array_equal(Footage(tmp_path, frames, frames / 30, True).image(10), images[10])
    (video,), (frame,) = label_keys(tmp_path, np.array([11]))
    assert (video, frame) == ((str(tmp_path), 11) if by_folder else (str(tmp_path / "18.png"), 1))
    with pytest.raises(InputError, match="holds 12 photos"):
        Footage(tmp_path, frames[:9], frames[:9] / 30, True).image(0)


def test_sound_lines_up_with_the_frames(tmp_path):
    path, rate = tmp_path / "beep.mkv", 8000
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", rate=20, width=96, height=64)
        audio = container.add_stream("pcm_s16le", rate=rate, layout="mono")
        for index, image in enumerate(numbered()):
            picture = av.VideoFrame.from_ndarray(image, "rgb24")
            picture.pts, picture.time_base = 40 + index, Fraction(1, 20)
            samples = np.full((1, rate // 20), 2**14 * (index == 80), np.int16)
            sound = av.AudioFrame.from_ndarray(samples, "s16", "mono")
            sound.rate, sound.pts = rate, (40 + index) * rate // 20
            container.mux([*video.encode(picture), *audio.encode(sound)])
    numbers, times, _ = measured(path)
    samples = Footage(path, numbers, times, True).sound(3.5, 1, rate)
    assert np.flatnonzero(samples)[[0, -1]] / rate + 3.5 == pytest.approx(times[80:82], abs=0.002)
