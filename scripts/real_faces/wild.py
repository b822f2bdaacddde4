"""Faces in the wild: FairFace's photos that no model was trained on."""

from pathlib import Path

import pandas as pd

from real_faces.readings import intensities, read_photos

VISIBILITY = Path(__file__).parents[1] / "fairface_visibility.csv"
"""Model-labelled: photos that DINOv2 ranked as likely covered, then judged on contact sheets."""

_OVER_50 = ("50-59", "60-69", "more than 70")


def figures(folder: Path, labels: Path, model: Path | None) -> tuple[pd.Series, pd.DataFrame]:
    """What is left empty, and the figures of each age, gender and race group."""
    table = read_photos(folder.glob("test/*.jpg"), folder, model)
    levels, found = intensities(table), table["success"] == 1
    marks = pd.read_csv(VISIBILITY, index_col="file").reindex(table.index)
    empty = {
        "Sunglasses: eye AUs empty": levels["AU06"][found & (marks["eyes"] == "hidden")].isna(),
        "Covered mouth: its AUs empty": levels["AU12"][found & (marks["mouth"] == "hidden")].isna(),
        "Other found faces with an empty AU": levels[found & marks.isna().all(axis=1)]
        .isna()
        .any(axis=1),
    }
    hidden = pd.Series({f"{name} (of {len(cells)})": cells.mean() for name, cells in empty.items()})

    people = pd.read_csv(labels, index_col="file").loc[table.index]
    people["age"] = people["age"].isin(_OVER_50).map({True: "50 or over", False: "Under 50"})
    measures = pd.DataFrame(
        {
            "found": found,
            "measured": levels.notna().any(axis=1),
            "all AUs measured": levels.notna().all(axis=1),
            "AU1, 2 or 4 above 1": (levels.iloc[:, :3] > 1)
            .any(axis=1)
            .where(levels["AU01"].notna()),
            "mean AU12": levels["AU12"],
        }
    ).astype(float)
    groups = [
        measures.groupby(people[name]).mean().assign(photos=people[name].value_counts())
        for name in ("age", "gender", "race")
    ]
    return hidden, pd.concat(groups)
