import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dpg_tf.cli import main
from dpg_tf.data.coded_person import choose_faces
from dpg_tf.data.crop_cache import crop_job
from dpg_tf.data.crop_entry import CropEntry
from dpg_tf.data.crops import load_crops, track_landmarks
from dpg_tf.errors import DpgError, InputError
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.track import find_faces
from tests.clips import person, scene, truncate, write_video

SMALL = (400, 200)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DPG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "crops"


@pytest.fixture
def made(monkeypatch):
    """The videos that were cropped, not read from the cache."""
    videos, write = [], CropEntry._write
    monkeypatch.setattr(
        CropEntry, "_write", lambda f, *a: (videos.append(f.video.name), write(f, *a))
    )
    return videos


@pytest.fixture
def unnamed(tmp_path, monkeypatch):
    monkeypatch.delenv("DPG_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "dpg_tf"


@pytest.fixture
def table(tmp_path):
    return coded(write_video(tmp_path / "v.mp4", walking(12)), range(1, 13))


def stored(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.suffix == ".crops")


def coded(video, frames, subject="a"):
    return pd.DataFrame({"subject": subject, "video": str(video), "frame": frames})


def walking(frames, who=0):
    """A face that moves 8 pixels a frame, so that its place tells the frame."""
    return [scene((person(who, 1)[0], 8 * n, 20, 160), size=SMALL) for n in range(frames)]


def places(table):
    return track_landmarks(table)[:, 30, 0]


def write_folder(folder, images, first=1, name="{}.png"):
    folder.mkdir()
    for number, image in enumerate(images, first):
        Image.fromarray(image).save(folder / name.format(number))
    return folder


def test_a_crop_is_the_one_that_prediction_cuts(tmp_path):
    image = person(0, 1)[0]
    crops = load_crops(coded(write_folder(tmp_path / "f", [image]), [1]), 48, border=4)
    mesh = find_faces(image)[0].mesh
    np.testing.assert_array_equal(crops[0], crop_face(image, mesh, 48, 4))
    np.testing.assert_array_equal(crops.landmarks()[0], ibug68(mesh))
    np.testing.assert_array_equal(crops.meshes([0, 0]), [mesh, mesh])


@pytest.mark.parametrize("kind", ["video", "from 0", "from 1"])
def test_sparse_labels_meet_their_frames(tmp_path, kind):
    images, frames = walking(26), np.array([1, 2, 10, 26])
    if kind == "video":
        video = write_video(tmp_path / "v.mp4", images)
    else:
        video = write_folder(tmp_path / "f", images, int(kind[-1]), "take2_{}.jpg")
    x = places(coded(video, frames))
    np.testing.assert_allclose(x - x[0], 8 * (frames - 1), atol=2)


def test_a_still_face_is_found_after_long_pauses(tmp_path):
    video = write_video(tmp_path / "v.mp4", walking(1) * 20, fps=1)
    assert load_crops(coded(video, [1, 10, 20]), 16).found.all()


def test_rows_are_read_in_any_order_and_rows_without_a_face_are_black(tmp_path):
    first = write_video(tmp_path / "a.mp4", [*walking(2), scene(size=SMALL)])
    second = write_video(tmp_path / "b.mp4", walking(2, who=1))
    table = pd.concat([coded(first, [1, 2, 3]), coded(second, [1, 2, 3], "b")])
    crops, order = load_crops(table, 16), [4, 0, 5, 2, 1, 3]
    assert crops.found.tolist() == [True, True, False] * 2  # b.mp4 is a frame short
    assert crops[:].any((1, 2, 3)).tolist() == crops.found.tolist()
    assert np.isnan(crops.meshes(slice(None))).all((1, 2)).tolist() == [False, False, True] * 2
    assert crops[[[4, 0]]].shape == (1, 2, 16, 16, 3)
    shuffled = load_crops(table.iloc[order], 16)
    np.testing.assert_array_equal(shuffled[:], crops[order])
    assert shuffled.key != crops.key


def test_the_coded_person_is_kept_apart_from_a_bystander(tmp_path):
    other, own = (person(1, 1)[0], 0, 40, 110), (person(0, 1)[0], 200, 0, 200)
    shown = [[other], [other, own], [other, own], [other], [other, own]]
    images = [scene(*faces, size=SMALL) for faces in shown for _ in range(4)]
    video = write_video(tmp_path / "v.mp4", images, fps=4)
    crops = load_crops(coded(video, [2, 6, 10, 14, 18]), 16)
    assert crops.found.tolist() == [False, True, True, False, True]
    assert (crops.landmarks()[crops.found, :, 0] > 200).all()
    assert not crops[[0, 3]].any()
    alone = crop_face(images[5], find_faces(images[5])[1].mesh, 16)
    assert np.abs(crops[1].astype(int) - alone).mean() < 8


def test_people_are_joined_across_new_ids_and_close_calls_are_flagged():
    left, right, far = (0, 0, 50, 50), (200, 0, 52, 52), (900, 0, 40, 40)
    chosen, ambiguous = choose_faces(
        [{0: left, 1: right}, {2: left}, {3: right}, {}, {4: right, 5: left}]
    )
    assert (chosen.tolist(), ambiguous) == ([1, -1, 0, -1, 0], True)
    chosen, ambiguous = choose_faces([{0: left}, {1: far}, {2: right}])
    assert (chosen.tolist(), ambiguous) == ([0, 0, 0], False)


def test_the_cache_is_used_again_but_never_when_stale(tmp_path, made, cache):
    folder = write_folder(tmp_path / "f", walking(2))
    table = coded(folder, [1, 2])
    keys = [load_crops(table, 16).key, load_crops(table.assign(AU01=3), 16).key]
    assert (made, keys[0]) == (["f"], keys[1])
    assert cache.stat().st_mode & 0o077 == 0

    keys += [load_crops(table, 8).key, load_crops(table, 8, 4).key, load_crops(table[:1], 16).key]
    before = (folder / "2.png").stat()
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes())
    os.utime(folder / "2.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    keys.append(load_crops(table, 16).key)
    assert (len(set(keys)), len(made)) == (5, 4)

    for entry in cache.glob("*/*.crops"):
        truncate(entry)
    assert load_crops(table, 16).found.all()


def test_workers_that_ask_at_once_make_each_video_once(tmp_path, made):
    videos = [write_video(tmp_path / f"{name}.mp4", walking(2)) for name in "abc"]
    table = pd.concat([coded(video, [1, 2]) for video in videos])
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: load_crops(table, 16), range(2))
    assert sorted(made) == ["a.mp4", "b.mp4", "c.mp4"]
    np.testing.assert_array_equal(first[:], second[:])


KILLED = """
import os, sys, pandas
from dpg_tf.data.crop_cache import crop_job
from dpg_tf.data.crop_entry import CropEntry
from dpg_tf.data.crops import load_crops
table = pandas.read_csv(sys.argv[1])
write = CropEntry._write
with crop_job():
    load_crops(table[:2], 16)
    CropEntry._write = lambda *args: write(*args[:3], lambda: os.kill(os.getpid(), 9))
    load_crops(table, 16)
"""


def test_a_killed_job_resumes_at_the_video_it_was_on(tmp_path, made, unnamed):
    table = pd.concat([coded(write_video(tmp_path / f"{n}.mp4", walking(2)), [1, 2]) for n in "ab"])
    table.to_csv(tmp_path / "t.csv")
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "t.csv"]).returncode == -9
    with crop_job():
        assert load_crops(table, 16).found.all()
        assert not list(unnamed.rglob(".partial*"))
    assert made == ["b.mp4"]
    assert not stored(unnamed)


def test_all_footage_is_checked_before_any_is_cropped(tmp_path, made):
    good = write_video(tmp_path / "good.mp4", walking(3))
    (tmp_path / "text.mp4").write_text("no video")
    twins = write_folder(tmp_path / "twins", walking(1))
    (twins / "01.jpg").touch()
    faults = {
        "is no file or folder": coded(tmp_path / "none.mp4", [1]),
        "ends at frame 3, but frame 5": coded(write_video(tmp_path / "short.mp4", walking(3)), [5]),
        "not a readable video": coded(tmp_path / "text.mp4", [1]),
        "holds no numbered images": coded(write_folder(tmp_path / "empty", []), [1]),
        "same frame number": coded(twins, [1]),
        "its frames are 5-5": coded(write_folder(tmp_path / "late", walking(1), 5), [1]),
        r"several subjects \(a, b\)": pd.concat([coded(good, [1]), coded(good, [1], "b")]),
    }
    with pytest.raises(InputError) as error:
        load_crops(pd.concat(faults.values()), 16)
    for fault in faults:
        error.match(fault)
    assert not made


def test_a_truncated_video_is_an_error_and_leaves_no_entry(tmp_path, cache):
    video = truncate(
        write_video(tmp_path / "v.avi", walking(20), codec="mjpeg", pix_fmt="yuvj420p")
    )
    with pytest.raises(InputError, match=r"v\.avi"):
        load_crops(coded(video, [1, 20]), 16)
    assert not stored(cache)


def test_crops_go_with_their_object_or_at_the_end_of_their_job(table, made, unnamed):
    crops = load_crops(table, 16)
    assert stored(unnamed)
    del crops
    assert not stored(unnamed)
    with crop_job():
        for _ in range(2):
            with crop_job():
                load_crops(table, 16)
    assert (len(made), stored(unnamed)) == (2, 0)


@pytest.mark.parametrize(("error", "stay"), [(KeyboardInterrupt, True), (InputError, False)])
def test_only_an_interrupted_job_leaves_crops(table, unnamed, error, stay):
    with pytest.raises(error), crop_job():
        load_crops(table, 16)
        raise error
    assert bool(stored(unnamed)) == stay


def test_crops_that_no_job_resumed_expire(table, unnamed):
    with pytest.raises(KeyboardInterrupt), crop_job():
        load_crops(table, 16)
        raise KeyboardInterrupt
    load_crops(table, 8)
    [segment] = unnamed.rglob("*.crops")
    os.utime(segment.parent, (0, segment.stat().st_mtime - 8 * 86400))
    load_crops(table, 8)
    assert not stored(unnamed)


def test_a_job_that_ends_leaves_the_crops_that_another_reads(table, unnamed):
    reading = load_crops(table[:3], 16)
    with crop_job():
        expected = load_crops(table, 16)[:3]
    assert main(["cache", "--clear"]) == 0
    np.testing.assert_array_equal(reading[:], expected)
    del reading
    assert not stored(unnamed)


def test_a_named_cache_holds_each_frame_once(table, made, cache):
    load_crops(table[::2], 16)
    half, x = stored(cache), load_crops(table, 16).landmarks()[:, 30, 0]
    np.testing.assert_allclose(np.diff(x), 8, atol=2)
    assert load_crops(table[3:8], 16).found.all()
    assert (len(made), stored(cache)) == (2, 2 * half)
    write_video(table["video"][0], walking(12, who=1))
    load_crops(table[::2], 16)
    assert stored(cache) == half


def test_the_command_shows_and_clears_crops_and_nothing_else(table, cache, capsys):
    load_crops(table, 16)
    (cache / f"{'a' * 32}.crops").write_bytes(bytes(2000))
    (cache / "mine.txt").touch()
    assert main(["cache", str(cache.parent)]) == 0
    shown = capsys.readouterr().out
    assert "77.0kB from 1 video(s), kept" in shown
    assert "2.00kB from 1 video(s), left by version 0.1.0" in shown
    assert main(["cache", str(cache.parent), "--clear"]) == 0
    assert capsys.readouterr().out == "Removed 79.0kB.\nNo face crops are cached.\n"
    assert not stored(cache) and (cache / "mine.txt").exists()


def test_crops_that_would_not_fit_are_refused_with_their_size(table, monkeypatch):
    full = shutil.disk_usage(".")._replace(free=5000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(DpgError, match=r"need 76\.6kB, and only 5\.00kB is free"):
        load_crops(table, 16)
