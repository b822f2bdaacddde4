import pytest

from dpg_tf.faces.identity import Cluster
from dpg_tf.faces.participants import choose_participants


def chosen(presences, links, count, together=(), still=()):
    clusters = [
        Cluster(
            {track},
            {*together} - {track} if track in together else set(),
            presence,
            presence * (track in still),
            track not in still,
        )
        for track, presence in enumerate(presences)
    ]
    links = [(distance, clusters[one], clusters[other]) for distance, one, other in links]
    return sorted(sorted(own.tracks) for own in choose_participants(clusters, links, count)[0])


@pytest.mark.parametrize(
    ("presences", "links", "expected"),
    [
        pytest.param([9, 8, 7], [(1.15, 2, 0)], [[0, 2], [1]], id="a loose match will do"),
        pytest.param([9, 8, 1], [(1.15, 2, 0)], [[0], [1]], id="but not for a passer-by"),
        pytest.param([9, 8, 7], [(1.0, 1, 0)], [[0, 1], [2]], id="one person takes one id"),
        pytest.param([9, 8, 1], [(1.0, 1, 0)], [[0], [1]], id="look-alikes and a passer-by"),
        pytest.param([9, 8], [(1.0, 1, 0)], [[0], [1]], id="look-alikes alone"),
        pytest.param([9, 8, 7], [(1.0, 2, 1), (1.05, 1, 0)], [[0], [1, 2]], id="nearest first"),
    ],
)
def test_two_participants(presences, links, expected):
    assert chosen(presences, links, 2) == expected


def test_those_seen_together_stay_apart():
    assert chosen([9, 8], [(0.1, 1, 0)], 1, together=(0, 1)) == [[0]]


def test_still_faces_take_part_only_if_no_face_moves():
    assert chosen([9, 1], [], 2, still=[0]) == [[1]]
    assert chosen([9, 1], [], 2, still=[0, 1]) == [[0], [1]]
