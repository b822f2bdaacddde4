from dataclasses import replace

import numpy as np
import pytest

from dpg_tf.aus import ALL_AUS
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.track import find_faces
from dpg_tf.simulate.head import Head, sculpted_shapes
from dpg_tf.simulate.person import Person
from dpg_tf.simulate.props import Hand
from dpg_tf.simulate.render import Renderer, Scene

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
    return dict(zip(ALL_AUS, head.move(moment)[1], strict=True))


@pytest.mark.parametrize(
    ("au", "landmark", "axis", "direction"),
    [
        ("AU01", 22, Y, 1),
        ("AU02", 25, Y, 1),
        ("AU04", 22, Y, -1),
        ("AU05", 43, Y, 1),
        ("AU06", 46, Y, 1),
        ("AU09", 35, Y, 1),
        ("AU10", 53, Y, 1),
        ("AU12", 54, Y, 1),
        ("AU14", 54, 2, -1),
        ("AU15", 54, Y, -1),
        ("AU17", 8, Y, 1),
        ("AU20", 54, X, 1),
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
        assert levels_of(head, AU05=4, blink=1)["AU05"] == 0


def test_the_tracker_finds_rendered_landmarks_where_they_are(renderer):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        person, scene = Person(renderer.population, rng), Scene.studio(rng, 256)
        picture = renderer.picture(person, {"AU12": 3, "yaw": 15}, scene, rng)
        (face,) = find_faces(picture.image)
        misses = np.linalg.norm(ibug68(face.mesh) - picture.landmarks, axis=1)
        assert misses[27:].mean() < 5


def test_a_hand_over_the_mouth_hides_only_the_lower_aus(renderer):
    rng = np.random.default_rng(0)
    hand = Hand(np.array([0, 4.0]), np.pi / 2, 4, 0, np.ones(3))
    person, scene = Person(renderer.population, rng), replace(Scene.studio(rng, 128), hand=hand)
    levels = renderer.picture(person, {"AU04": 3, "AU12": 3}, scene, rng).levels
    assert (levels[ALL_AUS.index("AU04")], levels[ALL_AUS.index("AU12")]) == (pytest.approx(3), 0)


def test_wide_eyes_count_only_as_far_as_the_lids_rise(heads):
    for head in heads:
        assert levels_of(head, AU05=4)["AU05"] == pytest.approx(4, abs=0.01)
        assert levels_of(head, AU05=4, gaze_y=-0.8)["AU05"] < 2
