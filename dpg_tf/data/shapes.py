"""Landmark shapes in any scheme: the mean shape, alignment to it, and mirroring.

Shapes are (frames, points, 2) arrays in which any single coordinate may be NaN.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from dpg_tf.errors import InputError

_BLOCK = 4096
_MEAN_FRAMES = 5000
_MEAN_ROUNDS = 10
# How far a mirrored point may lie from its partner, in units of the shape's RMS radius.
_MIRROR_TYPICAL, _MIRROR_WORST = 0.06, 0.15


def align(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Move, turn and scale each shape onto `mean`, by least squares over its known coordinates.

    NaN stays NaN. Turning a point needs both its coordinates, so where one is missing, that of
    the fitted mean stands in for it. A frame that fixes no alignment becomes all NaN.
    """
    if shapes.ndim != 3 or shapes.shape[1:] != mean.shape:
        raise InputError(
            f"expected {len(mean)} landmarks a frame, shape (frames, {len(mean)}, 2); "
            f"received shape {shapes.shape}."
        )
    aligned = np.empty(shapes.shape, np.float32)
    for start in range(0, len(shapes), _BLOCK):
        block = slice(start, start + _BLOCK)
        aligned[block] = _align_block(shapes[block].astype(np.float64), np.asarray(mean, float))
    return aligned


def _align_block(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    # A posed mean is linear in (a, b, tx, ty): x' = a x - b y + tx, y' = b x + a y + ty.
    (x, y), ones, zeros = mean.T, np.ones(len(mean)), np.zeros(len(mean))
    design = np.array([[x, -y, ones, zeros], [y, x, zeros, ones]]).transpose(2, 0, 1).reshape(-1, 4)
    flat = shapes.reshape(len(shapes), -1)
    known = np.isfinite(flat)
    normal = (known @ np.einsum("ci,cj->cij", design, design).reshape(-1, 16)).reshape(-1, 4, 4)
    sound = np.linalg.det(normal) > 1e-9 * np.einsum("nii->ni", normal).prod(1)
    normal[~sound] = np.eye(4)
    pose = np.linalg.solve(normal, (np.where(known, flat, 0) @ design)[..., None])[..., 0]

    turn, shift = pose.view(np.complex128).T
    sound &= np.abs(turn) > 1e-9 * np.abs(shift)  # trackers mark a lost face with equal points
    points = np.where(known, flat, pose @ design.T).view(np.complex128)
    aligned = (points - shift[:, None]) / np.where(sound, turn, 1)[:, None]
    return np.where(known & sound[:, None], aligned.view(np.float64), np.nan).reshape(shapes.shape)


def mean_shape(shapes: np.ndarray) -> np.ndarray:
    """The (points, 2) Procrustes mean: centred, of RMS radius 1, at the usual angle."""
    shapes = shapes[np.isfinite(shapes).any((1, 2))]
    shapes = shapes[:: max(1, len(shapes) // _MEAN_FRAMES)].astype(np.float64)
    scaled = _normalise(shapes)
    mean = _average(scaled)
    for _ in range(_MEAN_ROUNDS):
        mean = _average(align(shapes, mean))
    return mean.astype(np.float32)


def _average(shapes: np.ndarray) -> np.ndarray:
    seen = np.isfinite(shapes).sum(0)
    if not seen.all():
        raise InputError(
            f"landmark {np.argmin(seen.min(1))} is known in no frame that shows a face; "
            "remove its columns, or check that the table has landmarks."
        )
    return _normalise((np.nansum(shapes, 0, np.float64) / seen)[None])[0]


def _normalise(shapes: np.ndarray) -> np.ndarray:
    """Each shape centred and scaled to RMS radius 1; NaN if it has no extent."""
    seen = np.maximum(np.isfinite(shapes).sum(1, keepdims=True), 1)
    centred = shapes - np.nansum(shapes, 1, keepdims=True) / seen
    radius = np.sqrt(np.nansum(centred**2 / seen, (1, 2), keepdims=True))
    return centred / np.where(radius > 0, radius, np.nan)


def mirror_permutation(mean: np.ndarray) -> np.ndarray | None:
    """Each point's partner on the other side of the face; None if the scheme is not symmetric.

    The face may stand at any angle: the best of all axes through the centre is taken.
    """
    points = _normalise(np.asarray(mean, float)[None])[0]
    angles = np.linspace(0, np.pi, 90, endpoint=False)
    misfits = [cdist(_reflect(points, angle), points).min(1).mean() for angle in angles]
    mirrored = _reflect(points, angles[np.argmin(misfits)])
    for _ in range(3):
        partners = _pair_up(cdist(mirrored, points, "sqeuclidean"))
        # An affine fit absorbs the slant of a camera that stands to one side.
        basis = np.column_stack([points, np.ones(len(points))])
        mirrored = basis @ np.linalg.lstsq(basis, points[partners])[0]
    errors = np.linalg.norm(mirrored - points[partners], axis=1)
    everyone = np.arange(len(points))
    paired = (partners[partners] == everyone).all() and (partners != everyone).any()
    close = np.sqrt(np.mean(errors**2)) < _MIRROR_TYPICAL and errors.max() < _MIRROR_WORST
    return partners if paired and close else None


def _reflect(points: np.ndarray, angle: float) -> np.ndarray:
    cos, sin = np.cos(2 * angle), np.sin(2 * angle)
    return points @ np.array([[cos, sin], [sin, -cos]])


def _pair_up(costs: np.ndarray) -> np.ndarray:
    return linear_sum_assignment(costs + costs.T)[1]


def mirror(aligned: np.ndarray, mean: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """The mirror images of aligned shapes, aligned to `mean` again."""
    return align(aligned[:, partners] * np.float32([-1, 1]), mean)


def encoder_inputs(shapes: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Aligned shapes with the mean's coordinates for missing ones, and which frames have a face."""
    aligned = align(shapes, mean)
    missing = np.isnan(aligned)
    np.copyto(aligned, mean, where=missing)
    return aligned, ~missing.all((1, 2))
