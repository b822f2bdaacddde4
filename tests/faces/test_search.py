import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpg_tf.faces import search
from dpg_tf.faces.tiles import pyramid
from dpg_tf.faces.track import FaceTracker, find_faces
from tests.clips import FPS, person, scene

shares = st.floats(0, 1)
shapes = st.tuples(st.integers(1, 5000), st.integers(1, 5000))


@pytest.fixture
def windows(monkeypatch):
    seen, detect = [], search.detect
    monkeypatch.setattr(search, "detect", lambda *args: seen.append(args[1]) or detect(*args))
    return seen


@settings(max_examples=100, deadline=None, derandomize=True)
@given(shapes, st.lists(st.tuples(shares, shares), max_size=30))
def test_a_cover_shows_all_around_each_point_in_no_more_tiles_than_the_grid(shape, places):
    last = np.subtract(shape[::-1], 1)
    points = np.reshape(places, (-1, 2)) * last
    for level in pyramid(shape, 320):
        centres = np.reshape([tile[:2] for tile in level.cover(points, shape)], (-1, 1, 2))
        assert len(centres) <= min(len(points), len(level.tiles(shape)))
        for point in points:
            around = (point + np.array([[-0.5], [0.5]]) * level.overlap).clip(0, last)
            assert np.abs(around - centres).max(axis=(1, 2)).min() <= level.side / 2 + 1


@pytest.mark.parametrize("light", [1, 0.4])
@pytest.mark.parametrize("place", [(20, 30), (1250, 640), (640, 1290)])
def test_a_tiny_face_beside_a_portrait_is_found_without_searching_the_backdrop(
    place, light, windows
):
    image = scene((person(0)[0], 225, 200, 900), (person(2)[0], *place, 52), size=(1350, 1350))
    assert len(find_faces((light * image).astype(np.uint8))) == 2
    assert (
        len(windows) < sum(len(level.tiles(image.shape)) for level in pyramid(image.shape, 320)) / 2
    )


def test_only_the_part_of_a_video_that_changes_is_searched_again(windows):
    host, tracker = (person(0)[0], 100, 100), FaceTracker()
    for index in range(2 * FPS):
        if index == FPS:
            windows.clear()
        board = np.full((60, 60, 3), 255, np.uint8), 1400 + 4 * index, 800
        tracker.update(scene(host, board, size=(1920, 1080)), index / FPS)
    tiles = [window for window in windows if window.side < 1920]
    assert len(tiles) == 2 and all(tile.x > 1400 and tile.y > 700 for tile in tiles)
