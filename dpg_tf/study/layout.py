"""Panels sized for a journal's page. Margins are in inches, as matplotlib is slow to find them."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 7.5,
    "axes.titlelocation": "left",
    "axes.titley": 1,
    "axes.titlepad": 4,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.labelsize": 8,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, for editing
    "svg.hashsalt": "dpg",
    "text.parse_math": False,
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 7),
    **dict.fromkeys(["xtick.major.width", "ytick.major.width"], 0.6),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
}
COLUMNS = 4

_PAGE_WIDTH, _TITLE, _LINE = 7.0, 0.3, 0.18


def panel_grid(
    titles: Sequence[str],
    y_label: str | None,
    depth: float,
    legend: int,
    x_label: str = "",
    wide: bool = False,
    width: float = 1.9,
) -> tuple[Figure, list[Axes]]:
    """A panel for each title. They share their scale if there is a `y_label`.

    Args:
        depth: How far slanted labels reach below and left of their ticks.
        legend: The entries to leave room for.
        wide: Fewer panels stand in a row.
        width: A panel's, if the page has room.
    """
    rows = math.ceil(len(titles) / (COLUMNS - wide))
    columns, height = math.ceil(len(titles) / rows), (1.9, 1.4, 1.0)[min(rows, 3) - 1]
    left, gap = max(0.6 if y_label else 0.4, depth), 0.15 if y_label else 0.5
    across = min(left + (width + wide + gap) * columns, _PAGE_WIDTH)
    top = _TITLE + _LINE * math.ceil(legend / _legend_columns(across)) * (legend > 1)
    bottom = 0.25 + depth + _LINE * bool(x_label)
    down = top + rows * height + (rows - 1) * _TITLE + bottom
    figure = Figure((across, down))
    places = {"left": left / across, "right": 1 - 0.15 / across, "top": 1 - top / down}
    panel = (across - left - 0.15 - gap * (columns - 1)) / columns
    places |= {"bottom": bottom / down, "wspace": gap / panel, "hspace": _TITLE / height}
    grid, panels = figure.add_gridspec(rows, columns, **places), list[Axes]()
    for place, title in enumerate(titles):
        shared = panels[0] if panels and y_label else None
        panels.append(axes := figure.add_subplot(grid[place], sharey=shared))
        axes.set_title(title)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.tick_params(
            labelbottom=place + columns >= len(titles), labelleft=not (shared and place % columns)
        )
    middle = (places["left"] + places["right"]) / 2, (places["bottom"] + places["top"]) / 2
    figure.supxlabel(x_label, x=middle[0], y=0.04 / down)
    figure.supylabel(y_label or "", x=(left - 0.56) / across, y=middle[1])
    return figure, panels


def add_legend(figure: Figure, handles: Mapping[str, Line2D]) -> None:
    if len(handles) > 1:
        columns = _legend_columns(figure.get_figwidth())
        figure.legend(handles.values(), list(handles), loc="upper center", ncols=columns)


def as_svg(figure: Figure) -> str:
    """The same bytes for the same figure. Call it under `STYLE`."""
    text, no_metadata = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        figure.savefig(text, format="svg", metadata=no_metadata)
    return text.getvalue()


def _legend_columns(width: float) -> int:
    return max(int(width / 1.7), 1)
