"""A depth-buffer rasteriser. Points are (x, y, nearness), with x and y in pixels."""

import numpy as np

from dpg_tf.errors import DpgError

try:
    from numba import njit
except ImportError as error:
    raise DpgError('Rendering needs an extra: run pip install ".[simulate]" in a clone.') from error

FAR = -1e4
_compiled = njit(cache=True, error_model="numpy")


@_compiled
def _corner(points: np.ndarray, index: int) -> tuple:
    return points[index, 0], points[index, 1], points[index, 2]


@_compiled
def _weights(a: tuple, b: tuple, c: tuple, x: float, y: float) -> tuple:
    """The barycentric coordinates of a pixel in a triangle."""
    area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
    u = ((b[0] - x) * (c[1] - y) - (c[0] - x) * (b[1] - y)) / area
    v = ((c[0] - x) * (a[1] - y) - (a[0] - x) * (c[1] - y)) / area
    return u, v, 1 - u - v


@_compiled
def rasterise(points: np.ndarray, triangles: np.ndarray, size: int) -> tuple:
    """Each pixel's nearness and nearest triangle; FAR and -1 where there is none."""
    nearness = np.full((size, size), FAR, np.float32)
    nearest = np.full((size, size), -1, np.int32)
    for t in range(len(triangles)):
        i, j, k = _corner(triangles, t)
        a, b, c = _corner(points, i), _corner(points, j), _corner(points, k)
        left, right = int(np.ceil(min(a[0], b[0], c[0]))), int(max(a[0], b[0], c[0]))
        top, bottom = int(np.ceil(min(a[1], b[1], c[1]))), int(max(a[1], b[1], c[1]))
        for y in range(max(top, 0), min(bottom + 1, size)):
            for x in range(max(left, 0), min(right + 1, size)):
                u, v, w = _weights(a, b, c, x, y)
                z = u * a[2] + v * b[2] + w * c[2]
                if (min(u, v, w) >= -1e-6) & (z > nearness[y, x]):
                    nearness[y, x], nearest[y, x] = z, t
    return nearness, nearest


@_compiled
def interpolate(
    points: np.ndarray, triangles: np.ndarray, nearest: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Spread (vertices, channels) values over the image: (channels, size, size)."""
    image = np.zeros((values.shape[1], *nearest.shape), np.float32)
    for y in range(nearest.shape[0]):
        for x in range(nearest.shape[1]):
            if nearest[y, x] >= 0:
                i, j, k = _corner(triangles, nearest[y, x])
                u, v, w = _weights(_corner(points, i), _corner(points, j), _corner(points, k), x, y)
                for c in range(values.shape[1]):
                    image[c, y, x] = u * values[i, c] + v * values[j, c] + w * values[k, c]
    return image


@_compiled
def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    normals = np.zeros_like(vertices)
    for t in range(len(triangles)):
        first, second, third = _corner(triangles, t)
        a, b, c = _corner(vertices, first), _corner(vertices, second), _corner(vertices, third)
        for axis, i, j in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            cross = (b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i])
            for corner in range(3):
                normals[triangles[t, corner], axis] += cross
    for n in normals:
        length = np.sqrt(n[0] ** 2 + n[1] ** 2 + n[2] ** 2) + 1e-12
        for axis in range(3):
            n[axis] /= length
    return normals


@_compiled
def exposure(points: np.ndarray, nearness: np.ndarray, penumbra: float) -> np.ndarray:
    """How much of a light reaches each point, given the light's own view of the scene."""
    lit, last = np.zeros(len(points), np.float32), len(nearness) - 1
    for n in range(len(points)):
        for dx, dy in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)):
            x = min(max(int(points[n, 0] + dx * penumbra + 0.5), 0), last)
            y = min(max(int(points[n, 1] + dy * penumbra + 0.5), 0), last)
            behind = nearness[y, x] - points[n, 2] - 0.15 * penumbra
            lit[n] += min(max(1.2 - 1.5 * behind, 0), 1) / 5
    return lit
