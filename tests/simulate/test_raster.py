import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dpg_tf.simulate.raster import FAR, exposure, interpolate, rasterise, vertex_normals

SIZE = 12


@given(st.integers(0, 2**32))
def test_the_nearest_triangle_and_its_values_match_linear_algebra(seed):
    points = np.random.default_rng(seed).uniform(-4, SIZE + 4, (12, 3)).astype(np.float32)
    triangles = np.arange(12, dtype=np.int32).reshape(4, 3)
    y, x = np.mgrid[:SIZE, :SIZE]
    pixels = np.stack([x.ravel(), y.ravel(), np.ones(SIZE**2)])
    layers = []
    for corners in points[triangles]:
        weights = np.linalg.solve(np.vstack([corners[:, :2].T, np.ones(3)]), pixels)
        layers.append(np.where((weights >= 0).all(0), corners[:, 2] @ weights, FAR))
    expected = np.max(layers, 0).reshape(SIZE, SIZE)

    nearness, nearest = rasterise(points, triangles, SIZE)
    np.testing.assert_allclose(nearness, expected, atol=1e-3)
    covered = expected > FAR
    np.testing.assert_array_equal(nearest >= 0, covered)
    spread = interpolate(points, triangles, nearest, points)
    np.testing.assert_allclose(
        spread[:, covered], np.stack([x, y, expected])[:, covered], atol=1e-3
    )


def test_the_normals_of_a_plane_are_its_normal():
    vertices = np.array([(0, 0, 0), (1, 0, 1), (0, 1, 0), (1, 1, 1)], np.float32)
    normals = vertex_normals(vertices, np.array([(0, 1, 2), (1, 3, 2)], np.int32))
    np.testing.assert_allclose(normals, np.tile([-(0.5**0.5), 0, 0.5**0.5], (4, 1)), atol=1e-6)


def test_a_point_behind_a_surface_is_in_its_shadow():
    nearness = np.full((SIZE, SIZE), FAR, np.float32)
    nearness[:, :6] = 5
    points = np.array([(2, 5, 0), (2, 5, 5), (9, 5, 0)], np.float32)
    np.testing.assert_allclose(exposure(points, nearness, 1.0), [0, 1, 1])
