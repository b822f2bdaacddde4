"""Latent Trees on disk: JSON with a format version, so that loading runs no code."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from dpg_tf.aus import LEVELS
from dpg_tf.files import reading_json, write_json
from dpg_tf.latent_tree.nodes import Node

FORMAT_VERSION = 1
KIND = "a Latent Tree file"
_PLAIN = (
    *("n_states", "seed", "supervised", "smoothing", "sibling_tolerance", "min_gain"),
    *("feature_names_", "label_names_"),
)
_ARRAYS = {"offset_": float, "scale_": float, "level_counts_": int}


def save(path: str | Path, state: dict[str, Any]) -> None:
    """Write an estimator's attributes."""
    content = {name: state[name] for name in (*_PLAIN, *_ARRAYS)}
    write_json(
        path, content | {"roots_": [asdict(root) for root in state["roots_"]]}, FORMAT_VERSION
    )


def load(path: str | Path) -> dict[str, Any]:
    with reading_json(path, FORMAT_VERSION, KIND) as content:
        state = {name: content[name] for name in _PLAIN}
        state |= {name: np.array(content[name], kind) for name, kind in _ARRAYS.items()}
        roots = [_node(root, parent_states=1) for root in content["roots_"]]
        features = sorted(feature for root in roots for feature in root.all_features())
        labels = sorted(label for root in roots for label in root.all_labels())
        if features != list(np.flatnonzero(state["scale_"])) or labels != list(
            range(state["level_counts_"].size // LEVELS)
        ):
            raise ValueError("the trees do not hold each column once")
        return state | {"roots_": roots}


def _node(content: dict[str, Any], parent_states: int) -> Node:
    table = np.array(content["table"], float).reshape(parent_states, -1)
    features, states = tuple(content["features"]), table.shape[1]
    means, variances = (
        np.array(content[name], float).reshape(len(features), states)
        for name in ("means", "variances")
    )
    children = tuple(_node(child, states) for child in content["children"])
    return Node(table, features, means, variances, children, content["label"])
