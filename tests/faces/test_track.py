import hashlib
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import pytest

from dpg_tf import faces
from dpg_tf.faces import search
from dpg_tf.faces.align import crop_face, face_region
from dpg_tf.faces.decode import read_frames, read_image
from dpg_tf.faces.track import FaceTracker, find_faces
from tests.clips import FPS, person, scene


def track(images, fps=FPS):
    tracker = FaceTracker()
    return [tracker.update(image, index / fps) for index, image in enumerate(images)]


def ids(tracked):
    return [[face.face_id for face in found] for found in tracked]


def centre(face):
    left, top, width, height = face.box
    return np.array([left + width / 2, top + height / 2])


def test_bundled_models_are_the_ones_in_the_notice():
    notice = (Path(__file__).parents[2] / "NOTICE").read_text()
    weights = Path(faces.__file__).parent / "weights"
    models = [model for model in weights.iterdir() if model.stem != "visibility"]  # that is ours
    assert len(models) == 4
    for model in models:
        assert f"{hashlib.sha256(model.read_bytes()).hexdigest()}  {model.name}" in notice


@pytest.mark.parametrize(
    ("size", "side"), [((640, 360), 64), ((1920, 1080), 72), ((3840, 2160), 90)]
)
def test_each_distant_face_of_a_group_is_found_once(size, side):
    columns, rows = np.linspace(0, size[0] - side, 6), np.linspace(0, size[1] - side, 2)
    places = np.array([(x, y) for x in columns for y in rows], int)
    placed = [(person(who)[0], x, y, side) for who, (x, y) in enumerate(places)]
    found = find_faces(scene(*placed, size=size))
    nearest = [np.abs(places + side / 2 - centre(face)).sum(axis=1).argmin() for face in found]
    assert sorted(nearest) == list(range(12))
    assert [face.face_id for face in found] == list(range(12))
    assert [index // 2 for index in nearest] == sorted(index // 2 for index in nearest)


@pytest.mark.parametrize("who", range(0, 12, 2))
def test_a_tight_crop_is_one_face(who):
    image = person(who)[0]
    left, top, width, height = map(round, find_faces(image)[0].box)
    assert len(find_faces(image[top : top + height, left : left + width])) == 1


def test_a_large_face_across_many_tiles_is_one_face():
    assert len(find_faces(scene((person(0)[0], 800, 0, 2160), size=(3840, 2160)))) == 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (360, 640)])
def test_noise_has_no_face(shape):
    assert find_faces(np.random.default_rng(0).integers(0, 256, (*shape, 3), "uint8")) == []


def test_a_still_face_gives_a_still_crop():
    image = person(1)[0]
    crops = [crop_face(image, face.mesh, 112) for [face] in track([image] * 20)]
    assert (np.array(crops) == crops[0]).all()


def test_a_photo_gets_nearly_the_crop_of_the_same_frame_in_a_video():
    for image, [face] in list(zip(person(0), track(person(0)), strict=True))[::10]:
        assert face_region(face.mesh).distance(face_region(find_faces(image)[0].mesh)) < 0.025


def test_a_fast_face_keeps_its_id():
    lefts = [0, 0, 40, 120, 240, 380, 240, 60]
    tracked = track(scene((person(3)[i], left, 50)) for i, left in enumerate(lefts))
    assert ids(tracked) == [[0]] * len(lefts)


@pytest.mark.parametrize(("front", "back"), [(2, 3), (6, 7), (0, 0)])
def test_people_keep_their_ids_when_they_cross(front, back):
    lefts = np.linspace(0, 440, 40).astype(int)
    tracked = track(
        scene((person(back)[i], 440 - left, 60, 200), (person(front)[i], left, 60, 200))
        for i, left in enumerate(lefts)
    )
    assert ids(tracked)[:10] == ids(tracked)[-10:] == [[0, 1]] * 10
    assert all(seen in ([0], [0, 1]) for seen in ids(tracked))
    assert [centre(found[0])[0] for found in tracked] == pytest.approx(lefts + 100, abs=25)


def test_a_face_keeps_its_id_when_something_passes_in_front():
    board = np.full((360, 250, 3), (190, 140, 120), np.uint8)
    lefts = range(0, 640, 15)
    images = (scene((person(3)[i], 300, 50), (board, left, 0)) for i, left in enumerate(lefts))
    assert [seen for seen, _ in groupby(ids(track(images, fps=30)))] == [[0], [], [0]]


def test_ids_survive_a_short_gap_but_not_a_long_one():
    both = [scene((person(0)[i], 0, 50), (person(5)[i], 380, 50)) for i in range(20)]
    one = scene((person(5)[10], 380, 50))
    assert ids(track([*both[:5], *[scene()] * 10, *both[15:17]]))[-2:] == [[0, 1]] * 2
    assert ids(track([*both[:2], *[one] * 12, both[2]], fps=4))[-1] == [1, 2]


@pytest.mark.parametrize("gap", [0, 3])
def test_another_person_in_the_same_place_gets_another_id(gap):
    blank = [scene(size=(256, 256))] * gap
    tracked = track(image for who in range(6) for image in [*person(who)[:4], *blank])
    assert ids(tracked) == [seen for who in range(6) for seen in [[who]] * 4 + [[]] * gap]


def test_a_change_of_exposure_or_heavy_noise_is_no_other_person():
    rng, images = np.random.default_rng(0), person(8)[:10]
    dimmed = [*images[:5], *[(0.7 * image).astype("uint8") for image in images[5:]]]
    small = [scene((image, 0, 0, 90), size=(90, 90)) for image in images]
    noisy = [
        (image + rng.normal(0, 10, image.shape)).clip(0, 255).astype("uint8") for image in small
    ]
    assert ids(track(dimmed)) == ids(track(noisy)) == [[0]] * 10


@pytest.mark.parametrize(("size", "side"), [((640, 360), 200), ((1920, 1080), 80)])
@pytest.mark.parametrize("arrival", [1, 10])
def test_a_newcomer_is_found_within_half_a_second(size, side, arrival):
    host, guest = (person(0)[0], 0, 0), (person(2)[0], size[0] - 220, size[1] - 220, side)
    images = [scene(host, size=size)] * arrival + [scene(host, guest, size=size)] * (FPS // 2)
    assert ids(track(images))[-1] == [0, 1]


def test_the_detector_rests_while_a_face_is_followed(monkeypatch):
    calls, detect = [], search.detect
    monkeypatch.setattr(search, "detect", lambda *args: calls.append(1) or detect(*args))
    assert ids(track(person(0))) == [[0]] * 60
    assert len(calls) <= 7


def test_real_photos_and_tight_crops_are_one_face_each(shared):
    folder = shared / "faces"
    photos = [*sorted(folder.glob("london/*"))[::4], *sorted(folder.glob("ravdess/*/*/*"))[::10]]
    assert len(photos) > 80
    assert [photo for photo in photos if len(find_faces(read_image(photo))) != 1] == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("small_face_hand_over_mouth.mkv", [[0]] * 47),
        ("head_turn.gif", [[0]] * 23),
        ("two_people_tilting.gif", [[0, 1]] * 56),
        ("face_then_none.mov", [[0]] * 72 + [[]] * 97),
    ],
)
def test_real_clips(shared, name, expected):
    tracker, frames = FaceTracker(), read_frames(shared / "faces/clips" / name)
    assert ids(tracker.update(frame.image, frame.timestamp) for frame in frames) == expected


def test_the_mesh_is_measured_on_every_frame():
    image = person(2)[0]
    moves = [np.array([[1, 0, 0.1 * step], [0, 1, 0]]) for step in range(20)]
    tracked = track(cv2.warpAffine(image, move, (256, 256)) for move in moves)
    x = np.array([face.mesh[:, 0].mean() for [face] in tracked])
    assert np.diff(x) == pytest.approx(0.1, abs=0.09)


@pytest.mark.parametrize("who", [0, 3])
def test_noise_of_one_grey_level_hardly_moves_the_crop(who):
    rng, images = np.random.default_rng(0), person(who)
    noisy = [(i + rng.integers(-1, 2, i.shape)).clip(0, 255).astype("uint8") for i in images]
    for [clean], [other] in zip(track(images), track(noisy), strict=True):
        assert face_region(clean.mesh).distance(face_region(other.mesh)) < 0.003


def assert_same_crop(image, face, reference):
    expected = crop_face(reference, find_faces(reference)[0].mesh, 56)
    assert np.abs(crop_face(image, face.mesh, 56).astype(int) - expected).mean() < 4


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize("who", range(12))
def test_a_turned_photo_gives_the_upright_crop(who, turns):
    turned = np.rot90(person(who)[0], turns).copy()
    [face] = find_faces(turned)
    assert_same_crop(turned, face, person(who)[0])


@pytest.mark.parametrize("turns", [1, 2])
def test_everyone_in_a_turned_group_is_found(turns):
    placed = [(person(who)[0], 300 * who, 150 * who, 110) for who in range(6)]
    found = find_faces(np.rot90(scene(*placed, size=(1920, 1080)), turns).copy())
    assert [face_region(face.mesh).quarter_turns for face in found] == [4 - turns] * 6


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_face_that_enters_a_turned_video_is_followed(turns):
    images = [scene()] * 3 + [scene((image, 200, 50)) for image in person(1)[:20]]
    assert ids(track(np.rot90(image, turns).copy() for image in images))[13:] == [[0]] * 10


@pytest.mark.parametrize("who", [0, 2, 4, 10])
def test_a_video_that_turns_over_gets_no_upright_mesh(who):
    images = [*person(who)[:3], *(image[::-1, ::-1].copy() for image in person(who)[3:18])]
    turns = [[face_region(face.mesh).quarter_turns for face in seen] for seen in track(images)]
    assert turns[-1] == [2] and all(seen in ([], [2]) for seen in turns[3:])
