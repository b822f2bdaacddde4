"""Whether a detection is a face, and which way up it is."""

import math

from dpg_tf.faces.detect import FAR, Detection, detect
from dpg_tf.faces.mesh import Fit, fit_mesh, same_face
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.region import Region

CLEAR_LOGIT = 16
"""The mesh network gives rendered faces over 20 when nothing covers them."""

_SURELY_RIGHT_WAY_UP = 22  # an upright mesh on an upside-down rendered face gets up to 17
_TURNED_PENALTY = 5  # most faces are upright


def confirm(image: Picture, detection: Detection) -> Fit | None:
    """The mesh of the detected face, or None if it is no face."""
    fit = fit_mesh(image, detection.region)
    if fit and not _is_convincing(detection, fit):  # the window may have shown it badly
        fit = _fit_turned(image, fit.region, 0)
    elif fit and fit.region.quarter_turns != detection.window.quarter_turns:
        # From a sideways detection, the mesh can settle in a wrong place and still be sure.
        return _fit_turned(image, fit.region, 0) or right_way_up(image, fit)
    return fit and right_way_up(image, fit)


def right_way_up(image: Picture, fit: Fit) -> Fit:
    """The best of this fit and those that lie another way round on the same face."""
    if fit.logit >= _SURELY_RIGHT_WAY_UP:
        return fit
    turns = (2,) if fit.logit >= CLEAR_LOGIT else (2, 1, 3)
    others = (_fit_turned(image, fit.region, further) for further in turns)
    return max([fit, *filter(None, others)], key=_evidence)


def _fit_turned(image: Picture, region: Region, further: int) -> Fit | None:
    """The face in a region, if it lies at so many more quarter turns than the region."""
    angle = (region.quarter_turns + further) * math.pi / 2
    window = region._replace(side=2 * region.side, angle=angle)
    for detection in detect(image, window, FAR):
        fit = same_face(detection.region, region) and fit_mesh(image, detection.region)
        right = fit and fit.region.quarter_turns == window.quarter_turns
        if fit and right and _is_convincing(detection, fit):
            return fit
    return None


def _is_convincing(detection: Detection, fit: Fit) -> bool:
    """The two networks' evidence has to add up to a face. Each alone is fooled by lettering.

    A plain rendered face gets logits of about 2 and 25, which make 35; a third of that will do.
    """
    return 5 * detection.logit + _evidence(fit) > 12


def _evidence(fit: Fit) -> float:
    return fit.logit - _TURNED_PENALTY * bool(fit.region.quarter_turns)
