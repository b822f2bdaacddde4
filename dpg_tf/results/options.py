"""The options that decide a prediction table's columns."""

from dataclasses import dataclass, field
from typing import Any


def _option(description: str) -> Any:
    return field(default=False, metadata={"help": description})


@dataclass(frozen=True)
class ColumnOptions:
    """Each field is a flag of `dpg predict`, and a keyword of `dpg_tf.predict` and `Stream`."""

    intervals: bool = _option("each AU's lower and upper bound")
    sides: bool = _option("the person's left and right side, for the AUs that have sides")
    box: bool = _option("the face's box in pixels")
    pose: bool = _option("the head's position in millimetres, and its angles in radians")
    gaze: bool = _option("where the eyes look, in radians")
    landmarks: bool = _option("68 landmarks in pixels")
    openface: bool = _option("what OpenFace's readers need: AU presence, gaze and pose")
    keep_hidden: bool = _option("give estimates for hidden parts of the face, not empty cells")
