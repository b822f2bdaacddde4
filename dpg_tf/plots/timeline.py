"""AU intensities over time, from a prediction table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from dpg_tf.aus import MAX_LEVEL, describe, face_part, parse_au
from dpg_tf.errors import InputError
from dpg_tf.faces.visibility import VISIBLE

_SHADE: dict[str, Any] = {"alpha": 0.18, "lw": 0}
_MAX_FACES = 10  # the colours that matplotlib cycles through


def draw_timeline(table: pd.DataFrame, title: str = "", still_faces: Sequence[int] = ()) -> Figure:
    """A strip for each AU and a colour for each face, of one recording.

    Gaps stay blank, and are shaded where a face is there and the AU's part of it is hidden.
    `still_faces` are marked as such in the legend.
    """
    if "source" in table and table["source"].nunique() > 1:
        raise InputError("A timeline shows one recording; select the rows of one `source`.")
    seen = table[table["success"] == 1]
    aus = {au: name for name in table if (au := parse_au(name)) and _is_measured(seen, au, name)}
    figure = Figure(figsize=(10, 1 + 0.42 * len(aus)), layout="constrained")
    axes = figure.subplots(len(aus), sharex=True, sharey=True, squeeze=False)[:, 0]
    times = table.drop_duplicates("frame").set_index("frame")["timestamp"]
    longest = seen["face_id"].value_counts().index
    handles: list[Artist] = []
    any_hidden = False
    for index, face_id in enumerate(sorted(longest[:_MAX_FACES])):
        face = seen[seen["face_id"] == face_id].set_index("frame").reindex(times.index)
        label = f"face {face_id}{' (still)' * (face_id in still_faces)}"
        for strip, name in zip(axes, aus.values(), strict=True):
            known = np.pad(face[name].notna(), 1)
            alone = known[1:-1] & ~known[:-2] & ~known[2:]  # a line would not show these
            [line] = strip.plot(times, face[name], ".-", markevery=alone, lw=1.2, label=label)
            if (hidden := face["success"].notna() & face[name].isna()).any():
                colour = f"C{index}" if len(longest) > 1 else "grey"
                strip.fill_between(times, hidden * MAX_LEVEL, step="mid", color=colour, **_SHADE)
                any_hidden = True
        handles += [line] * (len(longest) > 1 or face_id in still_faces)
    for strip, au in zip(axes, aus, strict=True):
        strip.set_ylabel(describe(au), rotation=0, ha="right", va="center")
        strip.tick_params(axis="y", labelsize=7)
        strip.spines[["top", "right"]].set_visible(False)
        strip.grid(axis="y", alpha=0.3)
    axes[-1].set(xlabel="Seconds", ylim=(-0.2, MAX_LEVEL + 0.2), yticks=[0, MAX_LEVEL])
    if len(times) > 1 and times.max() > times.min():
        axes[-1].set_xlim(times.min(), times.max())
    if handles := [*handles, *[Patch(color="grey", label="hidden", **_SHADE)] * any_hidden]:
        left_out = max(len(longest) - _MAX_FACES, 0)
        heading = f"{left_out} more not shown" if left_out else None
        figure.legend(handles=handles, loc="outside right upper", title=heading)
    figure.suptitle(title, parse_math=False)
    return figure


def _is_measured(seen: pd.DataFrame, au: str, name: str) -> bool:
    """Not so for a column that is empty though its part is visible: the model lacks that AU."""
    visibility = seen.get(f"visible_{face_part(au)}", pd.Series(1.0, seen.index))
    return seen[name].notna().any() or not (visibility >= VISIBLE).any()
