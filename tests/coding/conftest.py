import numpy as np
import pytest

from tests.clips import write_video


@pytest.fixture
def video(tmp_path):
    """Two seconds, in which frame n is shown from (n - 1) / 10."""
    return write_video(tmp_path / "clip.mp4", [np.zeros((32, 32, 3), np.uint8)] * 20, fps=10)
