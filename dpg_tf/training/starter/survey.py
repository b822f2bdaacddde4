"""How the model does on photos of unseen rendered people: overall, and in groups."""

from typing import Any

import numpy as np
import pandas as pd

from dpg_tf.aus import ALL_AUS
from dpg_tf.evaluation.intervals import calibrate
from dpg_tf.evaluation.metrics import defined_mean, icc, mae
from dpg_tf.evaluation.scores import score
from dpg_tf.simulate.corpus import Corpus


def survey(photos: Corpus, predictions: np.ndarray) -> dict[str, Any]:
    """The `validation` and `intervals` of a ModelInfo, from (people, frames, M) predictions."""
    person, _ = np.nonzero(photos.found)
    levels, predictions = photos.levels[photos.found], predictions[photos.found]
    table = pd.DataFrame(levels, columns=ALL_AUS).assign(subject=person.astype(str))
    tones = ["skin, lightest third", "skin, middle third", "skin, darkest third"]
    turns = ["turned under 10 degrees", "turned 10-25 degrees", "turned 25-45 degrees"]
    divisions = (
        np.take(tones, np.digitize(photos.tone[person], [1 / 3, 2 / 3])),
        np.take(turns, np.digitize(abs(photos.yaw[photos.found]), [10, 25])),
        np.where(photos.glasses[person], "glasses", "no glasses"),
    )
    groups = {
        str(name): {
            "frames": len(rows),
            "icc": float(defined_mean(icc(levels[rows], predictions[rows]))),
            "mae": float(defined_mean(mae(levels[rows], predictions[rows]))),
        }
        for division in divisions
        for name, rows in table.groupby(division).indices.items()
    }
    return {
        "validation": score(table, predictions, ALL_AUS).to_dict() | {"groups": groups},
        "intervals": calibrate(table, predictions, ALL_AUS),
    }
