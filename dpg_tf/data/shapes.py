"""Landmark shapes in any scheme: the mean shape, alignment to it, and mirroring.

Shapes are (frames, points, 2) arrays in which any single coordinate may be NaN.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist

from dpg_tf.errors import InputError

_BLOCK = 4096
_MEAN_FRAMES = 5000
_MEAN_ROUNDS = 10

# How far mirrored points may lie from their partners, in units of the shape's RMS radius.
_ROUGH_GAP = 0.15
_USUAL_MISFIT = 0.25
_STRAIN_RANGE = (0.015, 0.2)
_STRAIN_SHARE = 0.5  # of the distance between two points

# fmt: off
_IBUG_PARTNERS = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1,  # jaw, brows, nose
    45:41:-1, 47, 46, 39:35:-1, 41, 40,  # eyes
    54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1,  # lips
]
# fmt: on
_IBUG_SUBSETS = {
    68: np.r_[:68],
    66: np.r_[:60, 61:64, 65:68],
    51: np.r_[17:68],
    49: np.r_[17:60, 61:64, 65:68],
}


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
    """Each point's partner on the other side of the face; None unless all are beyond doubt."""
    points = _normalise(np.asarray(mean, float)[None])[0]
    # Closed lips or a turned head can leave doubt, so the usual numbering is tried first.
    if len(points) in _IBUG_SUBSETS:
        kept = _IBUG_SUBSETS[len(points)]
        partners = np.searchsorted(kept, _IBUG_PARTNERS[kept])
        if np.abs(_mapped(points, partners) - points[partners]).max() < _USUAL_MISFIT:
            return partners
    upright = _partners(points)
    return _partners(points[:, ::-1]) if upright is None else upright  # rows and columns as x, y


def _partners(points: np.ndarray) -> np.ndarray | None:
    """The partners about an axis within 30 degrees of the vertical."""
    angles = np.radians(np.arange(60, 121))
    gaps = [cdist(_reflect(points, angle), points).min(1).mean() for angle in angles]
    if min(gaps) > _ROUGH_GAP:
        return None
    mirrored = _reflect(points, angles[np.argmin(gaps)])
    for _ in range(3):
        costs = cdist(mirrored, points, "sqeuclidean")
        partners = linear_sum_assignment(costs + costs.T)[1]
        mirrored = _mapped(points, partners)
    everyone = np.arange(len(points))
    paired = (partners[partners] == everyone).all() and (partners != everyone).any()
    # A true pairing keeps the distances between points; a point with no partner distorts them.
    strain = pdist(mirrored - points[partners])
    clear = strain < np.clip(_STRAIN_SHARE * pdist(mirrored), *_STRAIN_RANGE)
    return partners if paired and clear.all() else None


def _mapped(points: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """The points under the smooth map that best takes each to its partner.

    Beyond a reflection it absorbs the slant of a camera at one side, if there are points enough.
    """
    x, y = points.T
    terms = [np.ones_like(x), x, y, *([x * x, x * y, y * y] if len(points) >= 24 else [])]
    basis = np.column_stack(terms)
    return basis @ np.linalg.lstsq(basis, points[partners])[0]


def _reflect(points: np.ndarray, angle: float) -> np.ndarray:
    cos, sin = np.cos(2 * angle), np.sin(2 * angle)
    return points @ np.array([[cos, sin], [sin, -cos]])


def mirror(aligned: np.ndarray, mean: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """The mirror images of aligned shapes, aligned to `mean` again."""
    return align(aligned[:, partners] * [-1, 1], mean)


def encoder_inputs(shapes: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Aligned shapes with the mean's coordinates for missing ones, and which frames have a face."""
    aligned = align(shapes, mean)
    missing = np.isnan(aligned)
    np.copyto(aligned, mean, where=missing)
    return aligned, ~missing.all((1, 2))
