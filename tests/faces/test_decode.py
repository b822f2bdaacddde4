from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dpg_tf import InputError
from dpg_tf.faces.decode import count_frames, is_photo, read_camera, read_frames, read_image
from dpg_tf.faces.frame import IncompleteVideoError
from tests.clips import person, truncate, write_video


@pytest.fixture(scope="module")
def images():
    return [image[:192] for image in person(2)[:30]]


def error(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


def times(path):
    return [frame.timestamp for frame in read_frames(path)]


def with_b_frames(stream):
    stream.codec_context.options = {"preset": "veryfast", "bf": "2"}


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_frame_rate_keeps_true_times(tmp_path, images, name):
    stamps = [0, 0.04, 0.05, 0.3, 0.31, 1.5, 1.6, 1.7]
    path = write_video(tmp_path / name, images[:8], stamps, prepare=with_b_frames)
    assert times(path) == pytest.approx(stamps)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_title_that_is_not_utf8_does_no_harm(tmp_path, images, name):
    def entitle(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = "Jose Maria"

    path = write_video(tmp_path / name, images, prepare=entitle)
    content = path.read_bytes()
    assert b"Jose Maria" in content
    path.write_bytes(content.replace(b"Jose Maria", "José María".encode("latin-1")))
    assert len(times(path)) == 30


def test_an_unknown_codec_is_named(tmp_path, images):
    path = write_video(tmp_path / "a.mkv", images)
    path.write_bytes(path.read_bytes().replace(b"V_MPEG4/ISO/AVC", b"V_MPEG4/ISO/XYZ"))
    with pytest.raises(InputError, match=r"a\.mkv: its video codec is not supported"):
        times(path)


def test_120_frames_a_second(tmp_path, images):
    path = write_video(tmp_path / "a.mp4", images, fps=120)
    assert times(path) == pytest.approx(np.arange(30) / 120)
    assert count_frames(path) == 30


@pytest.mark.parametrize("name", ["a.avi", "a.flv", "a.ts", "a.mov"])
def test_time_starts_at_zero_and_follows_presentation_order(tmp_path, images, name):
    frames = list(read_frames(write_video(tmp_path / name, images, prepare=with_b_frames)))
    assert [frame.number for frame in frames] == list(range(1, 31))
    assert [frame.timestamp for frame in frames] == pytest.approx(np.arange(30) / 20)


def test_time_runs_on_where_joined_recordings_start_over(tmp_path, images):
    path = write_video(tmp_path / "a.ts", images)
    path.write_bytes(path.read_bytes() * 2)
    stamps = []
    try:
        stamps.extend(frame.timestamp for frame in read_frames(path))
    except IncompleteVideoError as seam:
        assert "60 frames" in str(seam)
    assert stamps == pytest.approx(np.arange(60) / 20)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotated_phone_video_is_upright(tmp_path, images, degrees, mirrored):
    stored = np.rot90(images[0][:, ::-1] if mirrored else images[0], -degrees // 90)
    path = write_video(
        tmp_path / "a.mp4",
        [stored] * 2,
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    assert error(read_image(path), images[0]) < 3


@pytest.mark.parametrize(("stored", "aspect"), [((128, 192), 2), ((256, 96), Fraction(1, 2))])
def test_non_square_pixels_are_made_square(tmp_path, images, stored, aspect):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)

    squeezed = cv2.resize(images[0], stored, interpolation=cv2.INTER_AREA)
    path = write_video(tmp_path / "a.mp4", [squeezed] * 2, prepare=prepare)
    assert error(read_image(path), images[0]) < 4


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "tolerance"),
    [
        ("ten_bit.mkv", "ffv1", "yuv420p10le", 3),
        ("alpha.mov", "png", "rgba", 0),
        ("full_range.avi", "mjpeg", "yuvj420p", 4),
        ("animation.gif", "gif", "rgb8", 25),
        ("проба 顔 100%d: [1].mp4", "libx264", "yuv420p", 3),
    ],
)
def test_pixel_formats_and_names(tmp_path, images, name, codec, pix_fmt, tolerance):
    frames = list(read_frames(write_video(tmp_path / name, images[:3], None, 20, codec, pix_fmt)))
    assert [frame.timestamp for frame in frames] == pytest.approx([0, 0.05, 0.1])
    assert error(frames[0].image, images[0]) <= tolerance


def test_greyscale_video(tmp_path, images):
    grey = cv2.cvtColor(images[0], cv2.COLOR_RGB2GRAY)[..., None].repeat(3, axis=2)
    path = write_video(tmp_path / "a.mkv", [grey], codec="ffv1", pix_fmt="gray")
    assert error(read_image(path), grey) < 1


def test_only_chosen_frames(tmp_path, images):
    path = write_video(tmp_path / "a.mp4", images)
    everything = list(read_frames(path))
    for frame, number in zip(read_frames(path, {3, 20}), (3, 20), strict=True):
        assert frame[:2] == everything[number - 1][:2]
        assert error(frame.image, everything[number - 1].image) == 0


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_exif_rotated_photo_is_upright(tmp_path, images, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(images[0], turns)).save(tmp_path / "a.JPG", exif=exif, quality=95)
    assert error(read_image(tmp_path / "a.JPG"), images[0]) < 3


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P", "CMYK"])
def test_photo_modes(tmp_path, images, mode):
    photo = Image.fromarray(images[0]).convert(mode)
    photo.save(tmp_path / "a.tiff")
    assert error(read_image(tmp_path / "a.tiff"), np.asarray(photo.convert("RGB"))) == 0


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    ("name", "dtype", "white"),
    [
        *((name, "uint16", 2**bits - 1) for name in ("a.png", "a.tif") for bits in (8, 10, 12, 16)),
        ("a.pnm", "uint16", 4095),
        *(("a.tif", dtype, white) for dtype in ("float32", "float64") for white in (1, 255, 4095)),
    ],
)
def test_deep_photos_read_like_8_bit_ones(tmp_path, images, name, dtype, white, colour):
    image = images[0] if colour else images[0][..., [1, 1, 1]]
    stored = (image[..., ::-1] if colour else image[..., 0]) / 255 * white
    stored = (stored.round() if dtype == "uint16" else stored).astype(dtype)
    path = tmp_path / name.replace("pnm", "ppm" if colour else "pgm")
    cv2.imwrite(path, stored, [cv2.IMWRITE_TIFF_COMPRESSION, 1] if "tif" in name else [])
    assert error(read_image(path), image) == 0


def test_floats_on_no_usual_scale_are_stretched(tmp_path, images):
    grey = images[0][..., 1].astype("float32")
    stored = (grey - grey.mean()) / grey.std()
    stored[0, 0] = np.nan
    Image.fromarray(stored).save(tmp_path / "a.tif")
    stretched = cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX)
    assert error(read_image(tmp_path / "a.tif")[..., 0], stretched) < 3


@pytest.mark.parametrize("channels", [1, slice(None)])
@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(257)])
def test_a_tiff_stack_is_a_video_with_one_scale(tmp_path, images, channels, gain):
    pages = [images[0], images[9] // 8, images[19]]
    cv2.imwritemulti(tmp_path / "a.tif", [page[..., ::-1][..., channels] * gain for page in pages])
    frames = list(read_frames(tmp_path / "a.tif"))
    assert [frame[:2] for frame in frames] == [(n + 1, pytest.approx(n / 30)) for n in range(3)]
    for frame, page in zip(frames, pages, strict=True):
        assert error(frame.image[..., channels], page[..., channels]) == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("share", [0.45, 0.7, 0.9])
def test_a_cut_tiff_stack_is_incomplete(tmp_path, images, share):
    first, *rest = map(Image.fromarray, images[:5])
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    assert len(read_incomplete(truncate(tmp_path / "a.tif", share))) == int(5 * share)


def test_a_tiffs_preview_is_no_frame(tmp_path, images):
    preview = Image.fromarray(images[0][::8, ::8])
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    Image.fromarray(images[0]).save(tmp_path / "a.tif", save_all=True, append_images=[preview])
    assert len(times(tmp_path / "a.tif")) == 1


def test_a_heic_photo_that_was_stored_on_its_side(images):
    assert error(read_image(Path(__file__).with_name("sideways.heic")), images[0]) < 4


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_animated_photo_formats_give_every_frame(tmp_path, images, name):
    first, *rest = map(Image.fromarray, images[::10])
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=[100, 300, 100])
    assert times(tmp_path / name) == pytest.approx([0, 0.1, 0.4])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
        ("a.flv", {}),
        ("a.gif", {"codec": "gif", "pix_fmt": "rgb8"}),
    ],
)
def test_truncated_video_gives_its_frames_and_then_says_so(tmp_path, images, name, options):
    path = write_video(tmp_path / name, images, **options)
    assert len(times(path)) == 30
    frames = []
    with pytest.raises(IncompleteVideoError, match=f"{name}.*frames could be read"):
        frames.extend(read_frames(truncate(path)))
    assert 3 < len(frames) < 30


def read_incomplete(path):
    frames = []
    with pytest.raises(IncompleteVideoError, match=f"{path.name}.*frames could be read"):
        frames.extend(read_frames(path))
    return frames


def packet_places(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux() if packet.size]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.webm", {"codec": "libvpx", "live": "1"}),
        ("a.mkv", {"live": "1"}),
        ("a.ts", {}),
        ("a.m2ts", {}),
    ],
)
@pytest.mark.parametrize("within", [1, 9, 150])
def test_a_cut_is_noticed_in_recordings_that_state_no_length(
    tmp_path, images, name, options, within
):
    path = write_video(tmp_path / name, images[:12], **options)
    assert len(times(path)) == 12
    path.write_bytes(path.read_bytes()[: packet_places(path)[8][0] + within])
    assert [frame.number for frame in read_incomplete(path)][:8] == list(range(1, 9))


def with_short_groups(stream):
    stream.codec_context.options = {"preset": "veryfast", "bf": "2", "g": "6"}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"prepare": with_short_groups}),
        ("a.mp4", {"prepare": with_short_groups, "times": np.arange(30) ** 1.5 / 50}),
        ("a.mkv", {"prepare": with_short_groups, "cluster_size_limit": "500"}),
        ("a.ts", {"prepare": with_short_groups}),
        ("a.flv", {"prepare": with_short_groups}),
        ("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
    ],
)
@pytest.mark.parametrize("first", [2, 8, 13])
@pytest.mark.parametrize("threaded", [False, True])
def test_frames_keep_their_numbers_after_damage(
    tmp_path, monkeypatch, images, name, options, first, threaded
):
    if threaded:  # as a large video is
        monkeypatch.setattr("dpg_tf.faces.video._THREADED_PIXELS", 0)
    path = write_video(tmp_path / name, images, **options)
    whole, places, data = times(path), packet_places(path), bytearray(path.read_bytes())
    start, stop = places[first][0], places[first + 3][0] - 20
    data[start:stop] = bytes(stop - start)
    path.write_bytes(data)
    frames = read_incomplete(path)
    assert len(frames) < 30 and frames[-1].number == 30
    assert [frame.timestamp for frame in frames] == [whole[frame.number - 1] for frame in frames]
    assert [frame.number for frame in read_frames(path, {1, 29})] == [1, 29]


def test_lost_first_frames_count(tmp_path, images):
    path = write_video(tmp_path / "a.mp4", images, prepare=with_short_groups)
    (start, size), data = packet_places(path)[0], bytearray(path.read_bytes())
    data[start : start + size] = bytes(size)
    path.write_bytes(data)
    assert read_incomplete(path)[-1][:2] == (30, pytest.approx(29 / 20))


def write_sound(path, video=None):
    with av.open(str(path), "w") as container:
        sound = container.add_stream("aac", rate=8000, layout="mono")
        if video:
            with av.open(str(video)) as source:
                copy = container.add_stream_from_template(source.streams.video[0])
                for packet in source.demux():
                    packet.stream = copy
                    container.mux([packet] if packet.size else [])
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 32000), "float32"), "fltp", "mono")
        frame.rate, frame.pts = 8000, 0
        container.mux([*sound.encode(frame), *sound.encode()])
    return path


@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_sound_that_outlasts_the_video_is_no_truncation(tmp_path, images, name):
    assert len(times(write_sound(tmp_path / name, write_video(tmp_path / "a.mp4", images)))) == 30


def photo(path, images):
    Image.fromarray(images[0]).save(path)
    return path


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("missing.mp4", lambda path, _: None, "no such file"),
        ("empty.mp4", lambda path, _: path.touch(), "is empty"),
        ("sound.mp4", lambda path, _: write_sound(path), "only sound"),
        ("noise.mkv", lambda path, _: path.write_text("no video " * 99), "not a readable video"),
        ("notes.txt", lambda path, _: path.write_text("no video\n" * 999), "video"),
        ("cut.mp4", lambda *args: truncate(write_video(*args)), "lacks the index"),
        ("noise.jpg", lambda path, _: path.write_text("no photo"), "no photo in a supported"),
        ("cut.jpg", lambda *args: truncate(photo(*args)), "truncated"),
        ("big.pgm", lambda path, _: path.write_text("P5 13000 13000 255 x"), "150 megapixels"),
        ("vast.pgm", lambda path, _: path.write_text("P5 90000 90000 255 x"), "150 megapixels"),
        (
            "big.y4m",
            lambda path, _: path.write_text("YUV4MPEG2 W12000 H9000 F25:1\nFRAME\n"),
            "40 megapixels",
        ),
    ],
)
def test_unusable_files_are_refused_by_name(tmp_path, images, name, make, cause):
    make(tmp_path / name, images)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_image(tmp_path / name)


@pytest.fixture(scope="module", params=["a.mp4", "a.mkv", "a.avi", "a.jpg", "a.png", "a.tiff"])
def whole(request, tmp_path_factory, images):
    make = photo if is_photo(request.param) else write_video
    path = make(tmp_path_factory.mktemp("damage") / request.param, [images[0][::8, ::8]] * 4)
    return path, path.read_bytes()


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=20))
def test_damage_gives_frames_in_order_or_an_input_error(whole, hits):
    path, data = whole[0], bytearray(whole[1])
    for place, byte in hits:
        data[int(place**3 * len(data))] = byte  # mostly in the header
    path.write_bytes(data)
    stamps = []
    with suppress(InputError):
        stamps.extend(frame.timestamp for frame in read_frames(path))
    assert stamps == sorted(stamps)


def test_absent_camera_is_a_clear_error(monkeypatch):
    closed = cv2.VideoCapture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: closed)
    with pytest.raises(InputError, match="camera 3: gives no picture"):
        next(read_camera(3))
