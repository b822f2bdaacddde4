"""Posed faces: the London Set, and frames of RAVDESS."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import dpg_tf
from dpg_tf.aus import ALL_AUS, au_name
from dpg_tf.faces.align import crop_face
from dpg_tf.faces.decode import read_image
from dpg_tf.faces.track import find_faces
from dpg_tf.models.info import read_info
from real_faces.readings import auc, intensities, matching, read_photos, without_suffix

# An AU, the acted emotions in which it is expected, and those in which it is not.
AGAINST_NEUTRAL = [
    (au, emotion, "neutral")
    for emotion, aus in (
        ("fearful", (1, 5)),
        ("surprised", (2,)),
        ("disgusted", (4, 9, 10)),
        ("happy", (6, 12)),
    )
    for au in aus
]
AGAINST_OTHERS = [
    (12, "happy", "sad|angry|fearful|disgusted"),
    (9, "disgusted", "happy|sad|fearful|surprised"),
    (4, "sad|angry", "happy|surprised"),
    (2, "surprised", "angry|disgusted"),
    (5, "fearful", "sad|disgusted"),
]
FURTHER = [(7, "disgusted", "neutral"), (20, "fearful", "neutral"), (15, "sad", "neutral")]
HALVES = ("selection", "report", "all")


def photos_of(folder: Path, half: str) -> list[Path]:
    """Models were chosen on every other London sitter and the first four actors."""
    sitters = sorted({photo.name[:3] for photo in folder.glob("london/*.jpg")})
    actors = sorted(folder.glob("ravdess/*/"))
    if half != "all":
        sitters = sitters[HALVES.index(half) :: 2]
        actors = actors[:4] if half == "selection" else actors[4:]
    return [
        *(photo for sitter in sitters for photo in folder.glob(f"london*/{sitter}_*.jpg")),
        *(photo for actor in actors for photo in actor.glob("*/*.jpg")),
    ]


def figures(folder: Path, half: str, model: Path | None) -> pd.DataFrame:
    photos = photos_of(folder, half)
    ours = read_photos(photos, folder, model)
    theirs = without_suffix(pd.read_csv(folder / "openface_photos.csv", index_col="file"))
    theirs = theirs[theirs.index.isin(ours.index)]
    clear = ours.drop(matching(ours, "profile").index)
    own = {
        "London neutral, three-quarters: one of 14 AUs above 1": _false_at_rest(
            matching(ours, "neutral.*3quarter")[list(ALL_AUS)]
        ),
        "London neutral, three-quarters: any AU above 1": _false_at_rest(
            intensities(matching(ours, "neutral.*3quarter"))
        ),
        "London neutral, three-quarters: mean AU25": matching(ours, "neutral.*3q")["AU25"].mean(),
        "Clear studio faces with an empty AU": intensities(clear).isna().any(axis=1).mean(),
        "Clear studio faces with confidence over 0.8": (clear["confidence"] > 0.8).mean(),
        "London profiles left empty": intensities(matching(ours, "profile"))
        .isna()
        .all(axis=1)
        .mean(),
    }
    if read_info(model).asymmetry is not None:
        own["Half a smile: that side higher by 0.3"] = _half_smiles(photos, model)
    return pd.DataFrame({"dpg_tf": _common(ours) | own, "OpenFace": _common(theirs)})


def _common(table: pd.DataFrame) -> dict[str, float]:
    def aucs(contrasts: list[tuple[int, str, str]]) -> pd.Series:
        return pd.Series(
            {
                f"RAVDESS AUC of {au}: {present} against {absent}": auc(
                    *(matching(table, f"/(?:{side})/")[au] for side in (present, absent))
                )
                for number, present, absent in contrasts
                if (au := au_name(number)) in table
            }
        )

    neutral, smiling = (matching(table, f"london/.*{mood}") for mood in ("neutral", "smiling"))
    return {
        "RAVDESS AUC against neutral": aucs(AGAINST_NEUTRAL).mean(),
        "RAVDESS AUC against other emotions": aucs(AGAINST_OTHERS).mean(),
        "London AUC of AU12": auc(smiling["AU12"], neutral["AU12"]),
        "London neutral, frontal: one of 14 AUs above 1": _false_at_rest(neutral[list(ALL_AUS)]),
        "London neutral, frontal: any AU above 1": _false_at_rest(intensities(neutral)),
        **aucs(AGAINST_NEUTRAL + AGAINST_OTHERS + FURTHER),
    }


def _false_at_rest(levels: pd.DataFrame) -> float:
    return (levels > 1).any(axis=1).mean()


def _half_smiles(photos: list[Path], model: Path | None) -> float:
    """Each sitter's neutral and smiling photo, aligned and joined down the middle both ways."""
    with tempfile.TemporaryDirectory() as scratch:
        for photo in (photo for photo in photos if photo.name.endswith("_neutral.jpg")):
            pair = photo, photo.with_name(photo.name.replace("neutral", "smiling"))
            neutral, smiling = (
                crop_face(image, find_faces(image)[0].mesh, 224, 64)
                for image in map(read_image, pair)
            )
            middle = len(neutral) // 2
            for side, halves in (("left", (neutral, smiling)), ("right", (smiling, neutral))):
                joined = np.hstack([halves[0][:, :middle], halves[1][:, middle:]])
                cv2.imwrite(f"{scratch}/{photo.stem}-{side}.png", joined[..., ::-1])
        table = dpg_tf.predict(scratch, model=model, sides=True)
    signs = np.where(table["source"].str.endswith("left.png"), 1, -1)
    return (signs * (table["AU12_left"] - table["AU12_right"]) > 0.3).mean()


def against_openface_video(folder: Path, model: Path | None) -> pd.Series:
    """OpenFace is no truth, and it subtracts a baseline per clip, so changes are compared."""
    theirs = without_suffix(pd.read_csv(folder / "openface.csv", index_col="image"))
    ours = intensities(read_photos(folder.glob("*/*.jpg"), folder, model)).loc[theirs.index]
    changes = [t - t.groupby(theirs["clip"]).transform("mean") for t in (ours, intensities(theirs))]
    agreement = changes[0].corrwith(changes[1]).dropna().add_prefix("Correlation with OpenFace: ")
    if "AU45" in ours:
        shut, open_ = ours["AU45"][theirs["AU45"] >= 2], ours["AU45"][theirs["AU45"] < 0.5]
        agreement["AUC of AU45, shut against open eyes"] = auc(shut, open_)
    return agreement
