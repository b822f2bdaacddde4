import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpg_tf.faces import gallery, people
from dpg_tf.faces.decode import read_frames, read_image
from dpg_tf.faces.identity import Identities
from dpg_tf.faces.people import PeopleTracker
from dpg_tf.faces.signature import (
    POSSIBLY_SAME_PERSON,
    SAME_PERSON,
    Signature,
    distances,
    signature_of,
)
from dpg_tf.faces.track import find_faces
from tests.clips import person, scene

FPS, GAP = 10, None


def ids(*shots, people=None):
    """The ids in each frame, live and final. A shot is a list of images, and a GAP a minute."""
    tracker, now, seen = PeopleTracker(people), 0, []
    for shot in shots:
        now += 60 * (shot is GAP)
        for image in shot or []:
            seen.append(tracker.update(image, now := now + 1 / FPS))
    final = tracker.final_identities().of_track
    return (
        [[face.identity.face_id for face in faces] for faces in seen],
        [[final[face.face.face_id].face_id for face in faces] for faces in seen],
    )


def shot(who, start=0, left=0, side=256):
    return [scene((image, left, 50, side)) for image in person(who)[start : start + 3]]


def signature(image, hidden=None):
    return signature_of(image, find_faces(image)[0].mesh, hidden)


def test_everyone_gets_their_id_back_at_another_place_size_and_expression():
    first = [s for who in range(12) for s in (shot(who), GAP)]
    again = [s for who in range(12) for s in (shot(who, 20, 420, 170), GAP)]
    live, final = ids(*first, *again)
    assert final == [[who] for who in range(12) for _ in range(3)] * 2
    assert live[2::3] == final[2::3]


def test_a_call_that_cuts_between_two_people_has_two_ids():
    live, final = ids(shot(0), shot(5), shot(0, 30), shot(5, 30))
    assert live == final == [[0]] * 3 + [[1]] * 3 + [[0]] * 3 + [[1]] * 3


def test_twins_who_are_seen_together_keep_two_ids():
    together = [scene((image, 0, 50), (image, 380, 50)) for image in person(0)[:3]]
    for frames in ids(shot(0), GAP, together, GAP, together):
        assert [sorted(frame) for frame in frames] == [[0]] * 3 + [[0, 1]] * 6


def test_a_return_that_is_recognised_late_is_put_right_at_the_end():
    upper = [image.copy() for image in shot(3, 10)]
    for image in upper:
        image[:, :128] = image[:, :128] * np.array([0.3, 0.6, 1.0])
    fading = [
        (a * k + b * (1 - k)).astype("uint8")
        for k in np.linspace(1, 0, 12)
        for a, b in [(upper[0], shot(3, 10)[0])]
    ]
    live, final = ids(shot(3), GAP, fading)
    assert live[3] == [1] and live[-1] == [0] and final == [[0]] * 15


def test_a_signature_ignores_exposure_size_and_mirroring():
    image = person(2)[0]
    changed = [(0.6 * image).astype("uint8"), scene((image, 0, 0, 110)), image[:, ::-1].copy()]
    assert distances(signature(image), list(map(signature, changed))).max() < 0.8 * SAME_PERSON


@pytest.mark.parametrize("change", ["none", "grey", "mask"])
def test_no_two_people_are_alike(change):
    views = []
    for who in range(12):
        image = person(who)[0].copy()
        mesh = find_faces(image)[0].mesh
        if change == "grey":
            image[:] = image.mean(axis=2, keepdims=True)
        if change == "mask":
            image[int(mesh[197, 1]) :] = 150, 190, 220
        views.append(signature_of(image, mesh, np.array([False, False, change == "mask"])))
    apart = np.array([distances(view, views) for view in views])
    assert apart.diagonal().max() == 0 and apart[~np.eye(12, dtype=bool)].min() > SAME_PERSON


def made_up(seed):
    rng = np.random.default_rng(seed)
    parts = (rng.random(shape, "float32") for shape in [(150, 8), 2, 400, 192])
    return Signature(*parts, caution=1.0, turn=0.0)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sets(st.integers(0, 7), max_size=3), max_size=12))
def test_tracks_of_one_frame_never_share_a_person_however_alike(frames):
    identities, view = Identities(), made_up(0)
    for frame in map(sorted, frames):
        identities.see_together(frame)
        identities.recognise(dict.fromkeys(frame, view), lambda person: False)
        assert len({identities.tracks[track].person for track in frame}) == len(frame)
    clusters = [cluster.tracks for cluster in identities.clusters()]
    assert sorted(track for tracks in clusters for track in tracks) == sorted(identities.tracks)
    assert all(len(tracks & frame) <= 1 for tracks in clusters for frame in frames)


def test_a_full_gallery_keeps_a_view_of_everyone_for_as_long_as_it_can(monkeypatch):
    monkeypatch.setattr(gallery, "MAX_VIEWS", 100)
    views = gallery.Gallery()
    for track in range(100):
        for seed in range(3):
            views.add(made_up([track, seed]), track, track)
    assert views.people == 100
    for track in (0, 50, 99):
        found = [views.nearest(made_up([track, seed]), without=[]) for seed in range(3)]
        assert sum(nearest.get(track) == 0 for nearest in found) == 1
    assert min(views.nearest(made_up(100), without=[]).values()) > POSSIBLY_SAME_PERSON


def test_a_long_track_takes_few_signatures_and_none_outlives_the_tracker(monkeypatch):
    calls, take = [], people.signature_of
    monkeypatch.setattr(people, "signature_of", lambda *args: calls.append(1) or take(*args))

    def signatures():
        gc.collect()
        return sum(type(thing) is Signature for thing in gc.get_objects())

    before = signatures()
    assert ids(person(0) * 2)[1] == [[0]] * 120
    assert 0 < len(calls) < 20 and signatures() == before


def test_real_people_get_their_ids_back_and_nobody_elses(shared):
    folder = shared / "faces/london"
    names = sorted({photo.name[:3] for photo in folder.iterdir()})
    moods = {"neutral": (0, 0, 360), "smiling": (340, 40, 280)}
    shots = [
        part
        for mood, place in moods.items()
        for name in names
        for part in ([scene((read_image(folder / f"{name}_{mood}.jpg"), *place))], GAP)
    ]
    first, again = np.reshape(ids(*shots)[1], (2, 34))
    assert first.tolist() == list(range(34))
    assert ((again == first) | (again >= 34)).all() and (again == first).sum() >= 30


def test_a_cut_between_real_actors_of_one_studio_is_noticed(shared):
    clips = [sorted(actor.glob("happy/*"))[:5] for actor in sorted(shared.glob("faces/ravdess/*"))]
    _, final = ids(*([scene((read_image(p), 100, 50)) for p in clip] for clip in clips))
    owners = {(face_id, index // 5) for index, frame in enumerate(final) for face_id in frame}
    assert len(owners) == len(dict(owners)) >= 8


def test_a_real_video_resumed_after_a_gap(shared):
    images = [frame.image for frame in read_frames(shared / "faces/clips/two_people_tilting.gif")]
    assert ids(images[:15], GAP, images[40:])[1] == [[0, 1]] * 31


def test_real_faces_keep_their_ids_in_dim_and_noisy_footage(shared):
    rng, frames = (
        np.random.default_rng(0),
        read_frames(shared / "faces/clips/two_people_tilting.gif"),
    )
    dim = [frame.image / 2 for frame in frames][::2]
    noisy = [(im + rng.normal(0, 10, im.shape)).clip(0, 255).astype("uint8") for im in dim]
    live, final = ids(noisy)
    assert live == final == [[0, 1]] * 28


@pytest.mark.parametrize("pair", [("010", "122"), ("122", "010")])
def test_a_cut_between_real_look_alikes_in_the_same_clothes_is_noticed(shared, pair):
    shots = [[read_image(shared / f"faces/london/{name}_neutral.jpg")] * 6 for name in pair]
    assert ids(*shots, *shots)[1] == ([[0]] * 6 + [[1]] * 6) * 2
