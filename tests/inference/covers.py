"""Hidden parts on demand, so that these tests do not depend on the visibility network."""

import numpy as np
import pytest

from dpg_tf.aus import FACE_PARTS
from dpg_tf.faces.visibility import Quality, QualityFilter

MARK = np.array([255, 0, 255])


def covered(image, *parts):
    """The image with a mark in its corner for each part that is to count as hidden."""
    image = image.copy()
    for part in parts:
        image[:8, 8 * FACE_PARTS.index(part) :][:, :8] = MARK
    return image


@pytest.fixture(autouse=True)
def marked_covers(request, monkeypatch):
    def update(self, image, mesh, timestamp):
        marked = np.abs(np.asarray(image)[4, 4:24:8] - MARK).max(axis=1) < 60
        return Quality(np.where(marked, 0.1, 0.9), 0.2 if marked.any() else 0.95)

    if "real_visibility" not in request.fixturenames:
        monkeypatch.setattr(QualityFilter, "update", update)
