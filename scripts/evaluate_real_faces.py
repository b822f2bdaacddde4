"""Check a model on photographs of real people: the figures of the model card.

FOLDER holds london/NNN_neutral.jpg and NNN_smiling.jpg, from the Face Research Lab London Set,
and ravdess/ACTOR/EMOTION/*.jpg, frames of the RAVDESS videos.
"""

import argparse
from pathlib import Path

import pandas as pd
from scipy.stats import mannwhitneyu

import dpg_tf
from dpg_tf.cli.guard import guarded

# The acted emotion in which each AU is expected.
EXPECTED = {
    "AU01": "fearful",
    "AU02": "surprised",
    "AU04": "disgusted",
    "AU05": "fearful",
    "AU06": "happy",
    "AU09": "disgusted",
    "AU10": "disgusted",
    "AU12": "happy",
}


def auc(present: pd.Series, absent: pd.Series) -> float:
    return mannwhitneyu(present, absent).statistic / (len(present) * len(absent))


def intensities(folder: Path, model: Path | None) -> pd.DataFrame:
    """A row per photo that has a face, indexed by its path."""
    table = dpg_tf.predict(sorted(folder.rglob("*.jpg")), model=model)
    table = table[(table["success"] == 1) & (table["face_id"] == 0)]
    table = table.set_index(table["source"].map(Path)).filter(like="_r")
    return table.rename(columns=lambda name: name.removesuffix("_r"))


def figures(folder: Path, model: Path | None = None) -> dict[str, float]:
    london = intensities(folder / "london", model)
    is_neutral = london.index.map(lambda path: path.stem.endswith("neutral")).to_numpy(bool)
    neutral, smiling = london[is_neutral], london[~is_neutral]
    frames = intensities(folder / "ravdess", model)
    actors = frames.groupby([lambda path: path.parts[-2], lambda path: path.parts[-3]]).mean()
    aucs = pd.Series(
        {
            f"RAVDESS {au} AUC, {emotion}": auc(actors[au][emotion], actors[au]["neutral"])
            for au, emotion in EXPECTED.items()
        }
    )
    frown = actors["AU04"]
    return {
        "London AU12 AUC": auc(smiling["AU12"], neutral["AU12"]),
        "London neutral, mean": neutral.mean().mean(),
        "London neutral, worst AU": neutral.mean().max(),
        **aucs,
        "RAVDESS mean AUC": aucs.mean(),
        "RAVDESS lowest AUC": aucs.min(),
        "RAVDESS AU04 rise, disgusted": (frown["disgusted"] - frown["neutral"]).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path, help="a model folder (default: the packaged model)")
    args = parser.parse_args()
    print(pd.Series(figures(args.folder, args.model)).round(2).to_string())


if __name__ == "__main__":
    raise SystemExit(guarded(main))
