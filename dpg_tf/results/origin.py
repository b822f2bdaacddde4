"""What made a table, since values from different models or settings cannot be compared."""

from collections.abc import Collection
from pathlib import PurePath
from typing import Any

from dpg_tf.aus import OPENFACE_AUS
from dpg_tf.results.side_file import SideFile

OPENFACE = "OpenFace"

_OPENFACE_COLUMNS = {f"{au}_r" for au in OPENFACE_AUS}
_SETTINGS = ("people", "keep_hidden")


def origin_of(side: SideFile | None, columns: Collection[str]) -> dict[str, Any]:
    """Plain data, so that a DataFrame's `attrs` can hold it. `columns` have standard names."""
    marks_hidden = "visible_eyes" in columns
    if side is None:
        intensities = {name for name in columns if name.endswith("_r")}
        return {
            "software": OPENFACE if intensities == _OPENFACE_COLUMNS and not marks_hidden else "",
            "calibrated": "calibrated" in columns,
            "marks_hidden": marks_hidden,
        }
    name = str(side.model["name"])
    return {
        "software": f"dpg_tf {side.dpg_tf}",
        "model": "served" if "://" in name else PurePath(name).name,
        "version": str(side.model.get("checksum") or side.model["version"])[:12],
        "description": side.model.get("description") or "",
        "calibrated": side.settings.get("neutral") is not None,
        "marks_hidden": marks_hidden,
        **{name: side.settings[name] for name in _SETTINGS if side.settings.get(name)},
    }


def scale_of(origin: dict[str, Any]) -> str:
    """A name that is the same for tables whose values can be compared."""
    if "version" in origin:
        name = f"model {origin['version']}"
    else:
        name = origin["software"] or "unknown model"
    return name + " with --neutral" * origin["calibrated"]
