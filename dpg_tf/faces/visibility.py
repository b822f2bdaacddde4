"""Which parts of a face can be seen, and how far its measurement can be trusted."""

from typing import NamedTuple

import numpy as np

VISIBLE = 0.5
"""Below this, a part is hidden and its AUs cannot be measured."""

_BROWS = [70, 63, 105, 66, 107, 336, 296, 334, 293, 300]
_EYES = [33, 159, 133, 145, 362, 386, 263, 374]
_MOUTH = [61, 39, 0, 269, 291, 405, 17, 181, 13, 14]


class Quality(NamedTuple):
    visibility: np.ndarray
    """0-1 for each of `aus.FACE_PARTS`."""
    confidence: float


class QualityFilter:
    """The quality of one face through the frames of a recording."""

    def update(self, image: np.ndarray, mesh: np.ndarray, timestamp: float) -> Quality:
        inside = ((mesh[:, :2] >= 0) & (mesh[:, :2] < image.shape[1::-1])).all(axis=1)
        visibility = np.array([inside[part].mean() for part in (_BROWS, _EYES, _MOUTH)])
        return Quality(visibility, float(visibility.min()))
