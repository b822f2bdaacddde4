"""Latent Trees on disk: JSON with a format version, so that loading runs no code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from dpg_tf.aus import LEVELS
from dpg_tf.errors import InputError
from dpg_tf.files import atomic_file
from dpg_tf.latent_tree.nodes import Node

FORMAT_VERSION = 1
_PLAIN = (
    *("n_states", "seed", "supervised", "smoothing", "sibling_tolerance", "min_gain"),
    *("feature_names_", "label_names_"),
)
_ARRAYS = {"offset_": float, "scale_": float, "level_counts_": int}


def write_json(path: str | Path, content: dict[str, Any]) -> None:
    def plain(array: np.ndarray) -> Any:
        return np.where(np.isnan(array), None, array).tolist()  # type: ignore[call-overload]

    with atomic_file(path) as draft:
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **content}, default=plain))


@contextmanager
def reading_json(path: str | Path) -> Iterator[dict[str, Any]]:
    """Yield a file's content. Whatever the block finds amiss in it is reported as damage."""
    try:
        content = json.loads(Path(path).read_bytes())
        if content["format_version"] <= FORMAT_VERSION:
            yield content
            return
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path}: is damaged, or is no Latent Tree file ({error!r}).") from error
    raise InputError(f"{path}: was written by a later release of dpg_tf; upgrade to open it.")


def save(path: str | Path, state: dict[str, Any]) -> None:
    """Write an estimator's attributes."""
    content = {name: state[name] for name in (*_PLAIN, *_ARRAYS)}
    write_json(path, content | {"roots_": [asdict(root) for root in state["roots_"]]})


def load(path: str | Path) -> dict[str, Any]:
    with reading_json(path) as content:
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
