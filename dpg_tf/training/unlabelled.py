"""The frames to learn from in footage that nobody has coded."""

import numpy as np
import pandas as pd

from dpg_tf.errors import InputError
from dpg_tf.inference.sources import Inputs, as_paths, find_sources

MOST_FRAMES = 40_000
_SPACING = 10  # frames; closer ones are near copies


def footage_table(inputs: Inputs) -> pd.DataFrame:
    """A label table with no AUs: each photo, and evenly spread frames of each video."""
    sources = find_sources(as_paths(inputs))
    if sources[0].is_live:
        raise InputError(f"{sources[0].name}: unlabelled footage must be recorded.")
    sources = sources[:: -(-len(sources) // MOST_FRAMES)]
    lengths = np.array([source.stated_frames() or 1 for source in sources])
    spacing = max(_SPACING, lengths.sum() // MOST_FRAMES)
    # A video's own count of its frames can be a little too high.
    frames = [np.arange(1, max(length - _SPACING, 1) + 1, spacing) for length in lengths]
    videos = np.repeat([str(source.path.resolve()) for source in sources], list(map(len, frames)))
    return pd.DataFrame({"subject": videos, "video": videos, "frame": np.concatenate(frames)})
