"""How well each face of each recording was measured, with a plain verdict."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from dpg_tf.aus import FACE_PARTS

VERDICTS = ("poor", "check", "good")

LITTLE_MEASURED, MOSTLY_MEASURED = 0.5, 0.8
MUCH_HIDDEN = 0.2
SMALL_FACE = 50  # pixels across; below it, the default model's crop is enlarged
TURNED = 25  # degrees
LOW_RATE = 10  # frames a second; below it, a blink can fall between two frames
LOW_CONFIDENCE = 0.8


def judge(figures: Mapping[str, Any]) -> tuple[str, str]:
    """The verdict on a row of quality.csv, and its reasons. Absent figures are passed over."""
    known = {name: value for name, value in figures.items() if value is not None}
    reasons = list(_reasons(known))
    is_poor = known.get("measured", 1) < LITTLE_MEASURED or known.get("still")
    return "poor" if is_poor else "check" if reasons else "good", "; ".join(reasons)


def _reasons(figures: Mapping[str, Any]) -> Iterator[str]:
    def figure(name: str) -> float:
        return figures.get(name, math.nan)

    if figures.get("still"):
        yield "never moves, so it may be a picture"
    if figure("seen") == 0:
        yield "no face was found"
    elif figure("seen") < MOSTLY_MEASURED:
        yield f"seen in {figure('seen'):.0%} of the frames"
    hidden = [part for part in FACE_PARTS if figure(f"hidden_{part}") >= MUCH_HIDDEN]
    yield from (f"{part} hidden {figure(f'hidden_{part}'):.0%} of the time" for part in hidden)
    if figure("measured") < MOSTLY_MEASURED and not (hidden or figure("seen") < MOSTLY_MEASURED):
        yield f"wholly measured in {figure('measured'):.0%} of the frames"
    if figure("face_size") < SMALL_FACE:
        yield f"small face ({figure('face_size'):.0f} pixels wide)"
    if figure("head_turn") > TURNED:
        yield f"head turned by {figure('head_turn'):.0f} degrees on average"
    if figure("confidence") < LOW_CONFIDENCE and not hidden:
        yield f"low confidence ({figure('confidence'):.2f})"
    if round(figure("frame_rate"), 1) < LOW_RATE:
        yield f"only {figure('frame_rate'):.1f} frames a second"
    if figure("calibrated") < 1:
        yield f"only {figure('calibrated'):.0%} of its rows are calibrated"
    if figures.get("damage"):
        yield f"damaged: {figures['damage'].rstrip('.')}"
