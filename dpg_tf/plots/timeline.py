"""AU intensities over time, from a prediction table."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dpg_tf.aus import MAX_LEVEL, describe, parse_au
from dpg_tf.errors import InputError

_MAX_FACES = 10  # the colours that matplotlib cycles through


def draw_timeline(table: pd.DataFrame, title: str = "") -> Figure:
    """A strip for each AU and a colour for each face, of one recording. Gaps stay blank."""
    if "source" in table and table["source"].nunique() > 1:
        raise InputError("A timeline shows one recording; select the rows of one `source`.")
    aus = {au: name for name in table if (au := parse_au(name))}
    seen = table[table["success"] == 1]
    aus = {au: name for au, name in aus.items() if seen.empty or seen[name].notna().any()}
    figure = Figure(figsize=(10, 1 + 0.45 * len(aus)), layout="constrained")
    axes = figure.subplots(len(aus), sharex=True, sharey=True, squeeze=False)[:, 0]
    times = table.drop_duplicates("frame").set_index("frame")["timestamp"]
    longest = seen["face_id"].value_counts().index
    for face_id in sorted(longest[:_MAX_FACES]):
        face = seen[seen["face_id"] == face_id].set_index("frame").reindex(times.index)
        present = np.pad(face["success"].notna(), 1)
        alone = present[1:-1] & ~present[:-2] & ~present[2:]  # a line would not show these
        for strip, name in zip(axes, aus.values(), strict=True):
            strip.plot(times, face[name], ".-", markevery=alone, lw=1.2, label=f"face {face_id}")
    for strip, au in zip(axes, aus, strict=True):
        strip.set_ylabel(describe(au), rotation=0, ha="right", va="center")
        strip.tick_params(axis="y", labelsize=7)
        strip.spines[["top", "right"]].set_visible(False)
        strip.grid(axis="y", alpha=0.3)
    axes[-1].set(xlabel="Seconds", ylim=(-0.2, MAX_LEVEL + 0.2), yticks=[0, MAX_LEVEL])
    if len(times) > 1 and times.max() > times.min():
        axes[-1].set_xlim(times.min(), times.max())
    if len(longest) > 1:
        left_out = max(len(longest) - _MAX_FACES, 0)
        heading = f"{left_out} more not shown" if left_out else None
        figure.legend(handles=list(axes[0].lines), loc="outside right upper", title=heading)
    figure.suptitle(title, parse_math=False)
    return figure
