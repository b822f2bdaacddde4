from functools import cache

import av
import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dpg_tf.faces.picture import Box, Orientation, VideoPicture, to_yuv
from dpg_tf.faces.region import Region

FORMATS = ["yuv420p", "yuvj420p", "yuv422p", "yuv420p10le", "yuv411p", "nv12", "gbrp", "bgra"]
orientations = st.builds(Orientation, st.booleans(), st.booleans(), st.booleans())
regions = st.builds(
    Region, st.floats(-200, 1200), st.floats(-200, 1200), st.floats(4, 400), st.floats(-4, 4)
)


def colours(width, height, grain):
    coarse = np.random.default_rng(0).integers(40, 216, (height // grain, width // grain, 3))
    return cv2.resize(coarse.astype(np.uint8), (width, height))


@cache
def stored(name, width, height, matrix="itu709", levels="MPEG", grain=3):
    frame = av.VideoFrame.from_ndarray(colours(width, height, grain), "rgb24")
    levels = "JPEG" if "j" in name else levels
    return frame.reformat(format=name, dst_colorspace=matrix, dst_color_range=levels)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.sampled_from(FORMATS),
    st.sampled_from([(1024, 768), (1002, 750), (1001, 751)]),
    orientations,
    st.lists(regions, min_size=1, max_size=3),
)
@example("yuv411p", (1002, 750), Orientation(mirror=True), [Region(0, 0, 4)])
def test_samples_are_those_of_the_whole_image(name, size, orientation, regions):
    frame = stored(name, *size)
    picture, image = VideoPicture(frame, orientation), np.asarray(VideoPicture(frame, orientation))
    assert picture.shape == image.shape
    for region in regions:
        np.testing.assert_array_equal(region.sample(picture, 48), region.sample(image, 48))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(regions, st.sampled_from([cv2.BORDER_REPLICATE, cv2.BORDER_CONSTANT]))
def test_sampling_takes_in_all_the_pixels_that_it_needs(region, fill):
    image, flags = colours(900, 700, 8), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    whole = cv2.warpAffine(image, region.to_image(48), (48, 48), flags=flags, borderMode=fill)
    assert np.abs(region.sample(image, 48, fill=fill).astype(int) - whole).max() <= 8


@pytest.mark.parametrize("name", FORMATS)
def test_strips_join_into_the_picture_that_ffmpeg_gives(name):
    frame = stored(name, 1920, 1080)
    expected, box = frame.to_ndarray(format="rgb24"), Box(201, 33, 1500, 1080)
    np.testing.assert_array_equal(VideoPicture(frame, Orientation()), expected)
    np.testing.assert_array_equal(VideoPicture(frame, Orientation()).part(box), box.of(expected))


def test_a_face_in_a_large_frame_converts_little_of_it():
    picture = VideoPicture(stored("yuv420p", 1920, 1080), Orientation())
    pixels = picture.part(Box(600, 300, 1000, 700))
    assert np.shares_memory(pixels, picture.part(Box(650, 350, 900, 600)))
    assert not np.shares_memory(pixels, np.asarray(picture))


@pytest.mark.parametrize("name", [*FORMATS, "gray"])
@pytest.mark.parametrize(("matrix", "levels"), [("itu709", "MPEG"), ("itu601", "JPEG")])
@pytest.mark.parametrize("aspect", [None, av.AVRational(4, 3)])
def test_the_yuv_copy_shows_the_same_picture(name, matrix, levels, aspect):
    frame = stored(name, 96, 64, matrix, levels, grain=32)
    picture = VideoPicture(frame, Orientation(transpose=True, mirror=True), aspect)
    copy = to_yuv(picture)
    assert copy.format.name == "yuv420p"
    assert np.abs(copy.to_ndarray(format="rgb24").astype(int) - np.asarray(picture)).mean() < 2.5
