import cv2
import numpy as np
import pytest

from dpg_tf.faces import visibility
from dpg_tf.faces.mesh import ibug68
from dpg_tf.faces.track import find_faces
from dpg_tf.faces.visibility import VISIBLE, QualityFilter
from tests import clips


def quality(image, mesh):
    return QualityFilter().update(image, mesh, 0.0)


def seen(image, mesh):
    return (quality(image, mesh).visibility >= VISIBLE).tolist()


@pytest.fixture(params=range(3))
def face(request):
    image = clips.person(request.param)[0].copy()
    mesh = find_faces(image)[0].mesh
    return image, mesh, ibug68(mesh).round().astype(np.int32)


def test_a_clear_face_is_visible_and_trusted(face):
    assert seen(*face[:2]) == [True] * 3 and quality(*face[:2]).confidence > 0.9


def test_a_mask_hides_the_mouth_alone(face):
    image, mesh, points = face
    cv2.fillPoly(image, [points[[*range(2, 15), 29]]], (160, 200, 230))
    assert seen(image, mesh) == [True, True, False] and quality(image, mesh).confidence < VISIBLE


def test_sunglasses_hide_the_eyes_and_not_the_mouth(face):
    image, mesh, points = face
    apart = points[45, 0] - points[36, 0]
    for eye in points[36:48].reshape(2, 6, 2).mean(axis=1).astype(int).tolist():
        cv2.ellipse(image, eye, (round(0.3 * apart), round(0.2 * apart)), 0, 0, 360, (15,) * 3, -1)
    assert seen(image, mesh)[1:] == [False, True]


def test_the_pictures_edge_hides_what_lies_beyond(face):
    image, mesh, points = face
    assert seen(image[: points[51, 1]], mesh) == [True, True, False]


def test_dark_and_tiny_faces_are_not_trusted(face):
    image, mesh, _ = face
    assert seen(image // 12, mesh) == [False] * 3
    tiny = cv2.resize(image, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
    assert quality(tiny, mesh * 0.2).confidence < 0.8


def verdicts(odds, monkeypatch):
    image = clips.person(0)[0]
    mesh, quality_filter, steps = find_faces(image)[0].mesh, QualityFilter(), iter(odds)
    monkeypatch.setattr(QualityFilter, "_uncovered_odds", lambda *_: np.full(3, next(steps)))
    updates = (quality_filter.update(image, mesh, step / 30) for step in range(len(odds)))
    return np.array([update.visibility[0] >= VISIBLE for update in updates])


def test_a_doubtful_part_does_not_flicker(monkeypatch):
    odds = np.random.default_rng(0).normal(0, 0.7, 300)
    assert np.diff(odds > 0).sum() > 100 and np.diff(verdicts(odds, monkeypatch)).sum() <= 4


def test_a_cover_counts_at_once_and_ends_within_a_quarter_second(monkeypatch):
    shown = verdicts([8] * 10 + [-8] * 10 + [8] * 10, monkeypatch)
    assert shown[:10].all() and not shown[10:21].any() and shown[27:].all()


def test_a_clear_face_is_judged_again_once_it_changes(monkeypatch):
    image, calls = clips.person(0)[0].copy(), []
    mesh, judge = find_faces(image)[0].mesh, visibility._network_odds
    monkeypatch.setattr(visibility, "_network_odds", lambda view: calls.append(1) or judge(view))
    stream = QualityFilter()
    first, second = (stream.update(image, mesh, time).visibility for time in (0, 1))
    assert len(calls) == 1 and second == pytest.approx(first, abs=0.005)
    mask = ibug68(mesh).round().astype(np.int32)[[*range(2, 15), 29]]
    cv2.fillPoly(image, [mask], (160, 200, 230))
    assert stream.update(image, mesh, 2).visibility[2] < VISIBLE
