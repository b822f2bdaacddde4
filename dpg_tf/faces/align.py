"""The aligned crop that AU networks see. Trained models depend on every number here."""

import math

import numpy as np

from dpg_tf.faces.mesh import roll
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region

# Eye corners and the bridge of the nose, which expressions barely move.
_RIGID = np.array([33, 133, 362, 263, 168, 6, 197, 195])
_SIDE_PER_SPREAD = 6.3  # puts the outer eye corners half a side apart
_RIGID_HEIGHT = 0.36
_WIDEST_STEP = 4  # pixels; two bilinear samples a step still take in every pixel up to this


def face_region(mesh: np.ndarray) -> Region:
    """The square that a crop shows: mid-forehead to chin, with the eyes level.

    Its size follows the spread of the rigid points in three dimensions, which a turn of the head
    leaves alone.
    """
    rigid = mesh.take(_RIGID, axis=0).tolist()  # on so few points, plain Python is the faster
    x, y, _ = centre = [sum(axis) / len(rigid) for axis in zip(*rigid, strict=True)]
    spread = math.hypot(*(math.dist(point, centre) for point in rigid)) / math.sqrt(len(rigid))
    side = _SIDE_PER_SPREAD * spread
    angle, drop = roll(mesh), (0.5 - _RIGID_HEIGHT) * side
    return Region(x - drop * math.sin(angle), y + drop * math.cos(angle), side, angle)


def crop_face(image: Picture, mesh: np.ndarray, size: int, border: int = 0) -> np.ndarray:
    """The size x size uint8 crop of a face, with `border` more pixels of context on each side."""
    region = face_region(mesh)
    step, whole = region.side / size, size + 2 * border
    halvings = max(math.ceil(math.log2(step / _WIDEST_STEP)), 0)
    bordered = region._replace(side=step * whole)
    return bordered.sample(image, whole, oversample=2 if step > 1 else 1, halvings=halvings)
