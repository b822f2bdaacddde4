"""Every column of the prediction tables, named as in OpenFace 2. A new one is added here."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from dpg_tf.aus import FACE_PARTS, LEVELS, MAX_LEVEL, OPENFACE_AUS, SIDED_AUS
from dpg_tf.errors import InputError
from dpg_tf.evaluation.intervals import bounds, require_intervals
from dpg_tf.faces.gaze import gaze_angles
from dpg_tf.faces.lens import head_position
from dpg_tf.faces.mesh import head_pose, ibug68
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.track import Face
from dpg_tf.faces.visibility import VISIBLE, Quality
from dpg_tf.models.info import ModelInfo
from dpg_tf.results.options import ColumnOptions
from dpg_tf.results.schema import ColumnGroup, Estimates, Schema

log = logging.getLogger(__name__)

VISIBILITY_DECIMALS = 3

_OPENFACE_PRESENCES = sorted([*OPENFACE_AUS, "AU28"])
_ROW_KEYS = (ColumnGroup(["subject", "video"], str), ColumnGroup(["frame", "success"], int))


def video_schema(info: ModelInfo, options: ColumnOptions, calibrated: bool = False) -> Schema:
    """For videos and photos: a row per face and frame."""
    groups = [
        ColumnGroup(["frame", "face_id"], int),
        ColumnGroup(["timestamp"], decimals=6),
        ColumnGroup(["confidence"], decimals=3),
        ColumnGroup(["success"], int),
        _intensities(info.aus),
        ColumnGroup(
            [f"visible_{part}" for part in FACE_PARTS],
            decimals=VISIBILITY_DECIMALS,
            from_face=lambda image, face, quality: quality.visibility,
        ),
        *_bounds_and_sides(info, options),
        *[ColumnGroup(["calibrated"], int)] * calibrated,
        *_geometry(options),
    ]
    return Schema([*groups, *_openface_aus(info)] if options.openface else groups)


def landmark_schema(info: ModelInfo, options: ColumnOptions) -> Schema:
    """For a table of landmarks: a row for each of its rows."""
    return Schema([*_ROW_KEYS, _intensities(info.aus), *_bounds_and_sides(info, options)])


def tree_schema(aus: Sequence[str], probabilities: bool) -> Schema:
    """For a Latent Tree, which also gives the probability of each level."""
    levels = ColumnGroup(
        [f"{au}_p{level}" for au in aus for level in range(LEVELS)],
        from_estimates=lambda rows: np.reshape(rows.probabilities, (-1, len(aus) * LEVELS)),  # type: ignore[arg-type]
    )
    return Schema([*_ROW_KEYS, _intensities(aus), *[levels] * probabilities])


def _intensities(aus: Sequence[str]) -> ColumnGroup:
    return ColumnGroup([f"{au}_r" for au in aus], from_estimates=lambda rows: rows.intensities)


def _bounds_and_sides(info: ModelInfo, options: ColumnOptions) -> Iterator[ColumnGroup]:
    if options.intervals:
        intervals = require_intervals(info.intervals)
        yield ColumnGroup(
            [f"{au}_{end}" for end in ("low", "high") for au in info.aus],
            from_estimates=lambda rows: np.hstack(bounds(intervals, rows.intensities, info.aus)),
        )
    if options.sides:
        sided = [index for index, au in enumerate(info.aus) if au in SIDED_AUS]
        if info.asymmetry is None or not sided:
            raise InputError(
                "This model cannot tell left from right, since it was not trained on sides. "
                "Leave out --sides, or use the default model."
            )
        yield ColumnGroup(
            [f"{info.aus[index]}_{side}" for index in sided for side in ("left", "right")],
            from_estimates=lambda rows: _sides(rows)[:, sided].reshape(-1, 2 * len(sided)),
        )


def _sides(rows: Estimates) -> np.ndarray:
    """(rows, M, 2): left and right, whose mean is the intensity unless one reaches the top."""
    assert rows.asymmetries is not None
    half = np.clip(rows.asymmetries / 2, -rows.intensities, rows.intensities)
    return np.stack([rows.intensities + half, rows.intensities - half], -1).clip(0, MAX_LEVEL)


def _geometry(options: ColumnOptions) -> Iterator[ColumnGroup]:
    if options.box:
        yield ColumnGroup(
            ["face_x", "face_y", "face_width", "face_height"],
            decimals=1,
            from_face=lambda image, face, quality: face.box,
        )
    if options.pose or options.openface:
        yield ColumnGroup(
            ["pose_Tx", "pose_Ty", "pose_Tz"],
            decimals=1,
            from_face=lambda image, face, quality: head_position(face.mesh, image.shape),
        )
        yield ColumnGroup(
            ["pose_Rx", "pose_Ry", "pose_Rz"],
            decimals=3,
            from_face=lambda image, face, quality: head_pose(face.mesh),
        )
    if options.gaze or options.openface:
        yield _gaze(options)
    if options.landmarks:
        yield ColumnGroup(
            [f"{axis}_{point}" for axis in "xy" for point in range(68)],
            decimals=2,
            from_face=lambda image, face, quality: ibug68(face.mesh).T.ravel(),
        )


def _gaze(options: ColumnOptions) -> ColumnGroup:
    """py-feat reads OpenFace's unit vector for each eye; both get the one direction."""
    vectors = [f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"] * options.openface

    def cells(image: Picture, face: Face, quality: Quality) -> np.ndarray:
        seen = options.keep_hidden or quality.visibility[FACE_PARTS.index("eyes")] >= VISIBLE
        angles = gaze_angles(image, face.mesh) if seen else (np.nan, np.nan)
        direction = np.array([*np.tan(angles), -1])
        return np.r_[angles, np.resize(direction / np.linalg.norm(direction), len(vectors))]

    return ColumnGroup(["gaze_angle_x", "gaze_angle_y", *vectors], decimals=3, from_face=cells)


def _openface_aus(info: ModelInfo) -> Iterator[ColumnGroup]:
    """Presence for each AU, and empty columns for those of OpenFace's that the model lacks."""
    thresholds = [info.threshold(au) for au in info.aus]

    def presence(rows: Estimates) -> np.ndarray:
        written = rows.intensities.astype(float).round(ColumnGroup.decimals)
        return np.where(np.isnan(written), np.nan, written >= thresholds)

    yield ColumnGroup([f"{au}_c" for au in info.aus], from_estimates=presence)
    lacking = [
        f"{au}_{kind}"
        for kind, aus in (("r", OPENFACE_AUS), ("c", _OPENFACE_PRESENCES))
        for au in aus
        if au not in info.aus
    ]
    if lacking:
        log.warning(
            "The model does not measure %s, so these columns stay empty. Tools that read an "
            "empty cell as absent will count no episode of them.",
            ", ".join(sorted({name[:-2] for name in lacking})),
        )
        yield ColumnGroup(
            lacking,
            from_estimates=lambda rows: np.full((len(rows.intensities), len(lacking)), np.nan),
        )
