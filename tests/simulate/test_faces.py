from dataclasses import replace

import numpy as np
import pytest

from dpg_tf.aus import DEFAULT_AUS
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.track import find_faces
from dpg_tf.simulate.head import Head, sculpted_shapes
from dpg_tf.simulate.person import Person
from dpg_tf.simulate.portrait import Portrait
from dpg_tf.simulate.render import Renderer, Scene
from tests import clips

X, Y = 0, 1


@pytest.fixture(scope="module")
def heads(rig):
    points = rig.landmarks_only()
    shapes = sculpted_shapes(points)
    return [Head(points, shapes, np.random.default_rng(seed)) for seed in range(20)]


@pytest.fixture(scope="module")
def renderer(rig):
    return Renderer(rig)


def levels_of(head, **moment):
    return dict(zip(DEFAULT_AUS, head.move(moment)[1].mean(axis=0), strict=True))


@pytest.mark.parametrize(
    ("au", "landmark", "axis", "direction"),
    [
        ("AU01", 22, Y, 1),
        ("AU02", 25, Y, 1),
        ("AU04", 22, Y, -1),
        ("AU05", 43, Y, 1),
        ("AU06", 46, Y, 1),
        ("AU07", 46, Y, 1),
        ("AU09", 35, Y, 1),
        ("AU10", 53, Y, 1),
        ("AU12", 54, Y, 1),
        ("AU14", 54, 2, -1),
        ("AU15", 54, Y, -1),
        ("AU17", 8, Y, 1),
        ("AU18", 54, X, -1),
        ("AU20", 54, X, 1),
        ("AU23", 54, X, -1),
        ("AU24", 57, Y, 1),
        ("AU28", 51, 2, -1),
        ("AU45", 43, Y, -1),
        ("AU25", 57, Y, -1),
        ("AU26", 8, Y, -1),
    ],
)
def test_each_au_moves_the_face_as_facs_describes(heads, au, landmark, axis, direction):
    for head in heads:
        moved = head.move({au: 5})[0] - head.move({})[0]
        assert direction * moved[landmark, axis] > 0.1


def test_every_resting_face_is_labelled_neutral(heads):
    assert not np.any([head.move({})[1] for head in heads])


def test_labels_follow_what_can_be_seen(heads):
    for head in heads:
        assert levels_of(head, AU26=4)["AU25"] > 2
        assert levels_of(head, mouthFunnel=0.7)["AU25"] > 1
        assert levels_of(head, AU05=4, AU45=5)["AU05"] == 0


def test_the_tracker_finds_rendered_landmarks_where_they_are(renderer):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        person, scene = Person(renderer.population, rng), Scene.studio(rng, 256)
        picture = renderer.picture(person, {"AU12": 3, "yaw": 15}, scene, rng)
        (face,) = find_faces(picture.image)
        misses = np.linalg.norm(ibug68(face.mesh) - picture.landmarks, axis=1)
        assert misses[27:].mean() < 5


def test_a_covered_part_is_labelled_unknown_and_the_rest_stays(renderer):
    rng, unknown = np.random.default_rng(0), set()
    person, scene = Person(renderer.population, rng), Scene.studio(rng, 128)
    for seed in range(20):
        covered = replace(scene, occluder=seed)
        levels = renderer.picture(person, {"AU04": 3, "AU12": 3}, covered, rng).levels
        shown = levels[[DEFAULT_AUS.index("AU04"), DEFAULT_AUS.index("AU12")]]
        assert np.allclose(shown[~np.isnan(shown)], 3)
        unknown.add(tuple(np.isnan(shown)))
    assert {(False, True), (False, False)} <= unknown


def test_one_side_moves_alone_and_is_the_persons_own_left(heads):
    for head in heads:
        vertices, sides = head.move({"AU12": 4, "mouth": 1})
        lift = (vertices - head.move({})[0])[[54, 48], Y]  # the picture's right, then its left
        np.testing.assert_allclose(sides[:, DEFAULT_AUS.index("AU12")], [4, 0])
        assert lift[0] > 0.3 and abs(lift[1]) < 0.1


def test_shut_eyes_keep_their_cheek_raise_and_a_squint_does_not_shut_them(heads):
    for head in heads:
        shut, squint = (head.move({"AU06": 4, "AU07": 5, "AU45": level})[0] for level in (5, 0))
        assert levels_of(head, AU06=4, AU45=5)["AU06"] == pytest.approx(4)
        assert (shut[[43, 44], Y] - shut[[47, 46], Y]).mean() == pytest.approx(0, abs=0.01)
        assert (squint[[43, 44], Y] - squint[[47, 46], Y]).mean() > 0.1


def test_a_portraits_marks_land_on_the_same_place_of_the_head(renderer):
    image = clips.person(0)[0].copy()
    (face,) = find_faces(image)
    x, y = face.mesh[425, :2].round().astype(int)  # the cheek at the picture's right
    image[y - 3 : y + 4, x - 3 : x + 4] = 0, 0, 255
    rng = np.random.default_rng(1)
    person = Person(renderer.population, rng, Portrait(image, face.mesh))
    blueness = person.skin[2] / person.skin[0]
    row, column = np.unravel_index(blueness.argmax(), blueness.shape)
    assert 2.5 < (column - 191.5) / 16 < 6 and -3.5 < (191.5 - row) / 16 < 0.5


def test_wide_eyes_count_only_as_far_as_the_lids_rise(heads):
    for head in heads:
        assert levels_of(head, AU05=4)["AU05"] == pytest.approx(4, abs=0.01)
        assert levels_of(head, AU05=4, gaze_y=-0.8)["AU05"] < 2
