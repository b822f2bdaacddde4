"""The report's figures, sized for a journal's page and legible to colour-blind readers."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from dpg_tf.aus import describe
from dpg_tf.study.statistics import interval, of_condition

MAX_POINTS = 100
"""Of more participants, evenly spaced ranks are drawn."""

STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.labelsize": 8,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, for editing
    "svg.hashsalt": "dpg",
    "text.parse_math": False,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in [
        ("labelsize", 7), ("major.width", 0.6), ("major.size", 2.5)
    ]},
}  # fmt: skip

_WIDTH, _COLUMNS = 7.0, 4  # inches
# Okabe and Ito's colours, and then some of Tol's.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#999933", "#332288", "#882255", "#44AA99", "#777777"),
)
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)))
_SLANT: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
_MARKERS = "osD^"
_TITLES = {"blink_rate": "Blinks per minute", "blink_duration": "Blink duration (s)"}


def title_of(measure: str) -> str:
    return _TITLES.get(measure) or (measure if "+" in measure else describe(measure))


class Figures:
    """Draw under `STYLE`. A condition has the same colour and marker in every figure."""

    def __init__(self, conditions: Sequence[str]) -> None:
        self._places = {name: place for place, name in enumerate(conditions)}

    def conditions(
        self, means: pd.DataFrame, conditions: Sequence[str], label: str | None, zero: bool
    ) -> Figure:
        """A panel per column of `means`. With no `label`, each has its own scale."""
        names = [_short(name) for name in conditions]
        slanted = sum(map(len, names)) + 2 * len(names) > 26
        figure, panels = _grid(list(means), label, 1.35, 0.2 + 0.35 * slanted, len(names) > 6)
        table = pd.concat([of_condition(means, name) for name in conditions], axis=1, keys=names)
        for axes, measure in zip(panels, means, strict=True):
            values = table.xs(measure, axis=1, level=1).to_numpy()
            places = np.arange(len(names)) - 0.12 + _jitter(len(values))[:, None]
            if 1 < len(names) <= 3 and len(values) <= MAX_POINTS:
                joined = [np.c_[own, np.full(len(own), np.nan)].ravel() for own in (places, values)]
                axes.plot(*joined, color="0.85", lw=0.4, zorder=1)
            for n, condition in enumerate(conditions):
                self._draw_group(axes, condition, values[:, n], places[:, n], n + 0.18)
            axes.set_xticks(range(len(names)), names, **_SLANT if slanted else {})
            axes.set_xlim(-0.6, len(names) - 0.4)
            _draw_zero(axes, zero)
        return figure

    def time_courses(
        self, courses: pd.DataFrame, conditions: Sequence[str], label: str, zero: bool
    ) -> Figure:
        aus = list(courses["au"].unique())
        figure, panels = _grid(aus, label, 1.2, 0.6)
        for (condition, au), own in courses.groupby(["condition", "au"], sort=False):
            axes, colour = panels[aus.index(au)], self._colour(condition)
            dashes = _DASHES[self._places[condition] % len(_DASHES)]
            axes.fill_between(own["time"], own["low"], own["high"], color=colour, alpha=0.16, lw=0)
            axes.plot(own["time"], own["mean"], color=colour, lw=1, ls=dashes, label=condition)
        for axes in panels:
            axes.set_xlim(0, courses["time"].max() + courses["time"].min())
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            _draw_zero(axes, zero)
        figure.supxlabel("Time from trial onset (s)")
        lines = {line.get_label(): line for axes in panels for line in axes.lines}
        _legend(figure, {name: lines[name] for name in conditions if name in lines})
        return figure

    def synchrony(self, gains: pd.DataFrame, conditions: Sequence[str]) -> Figure:
        """`gains` has a row per condition and pair, and a column per AU."""
        width = min(_WIDTH, 2 + 0.3 * len(conditions) * len(gains.columns))
        figure = Figure((width, 2.7), layout="constrained")
        axes, step, markers = figure.subplots(), 0.7 / len(conditions), {}
        for n, condition in enumerate(conditions):
            values = of_condition(gains, condition).to_numpy()
            for column, own in enumerate(values.T):
                place = column + step * (n - (len(conditions) - 1) / 2)
                places = place + step * _jitter(len(own))
                markers[condition] = self._draw_group(axes, condition, own, places, place, 3)
        axes.set_xticks(range(len(gains.columns)), gains.columns, rotation=90)
        axes.set(xlim=(-0.6, len(gains.columns) - 0.4), ylabel="Peak correlation minus shuffled")
        _draw_zero(axes, True)
        _legend(figure, markers)
        return figure

    def _draw_group(
        self,
        axes: Axes,
        condition: str,
        values: np.ndarray,
        places: np.ndarray,
        centre: float,
        size: float = 4,
    ) -> Line2D:
        """Points for people, and their mean with its interval at `centre`."""
        colour, marker = self._colour(condition), _MARKERS[self._places[condition] % len(_MARKERS)]
        known = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        shown = known[np.linspace(0, len(known) - 1, min(len(known), MAX_POINTS)).astype(int)]
        axes.plot(places[shown], values[shown], "o", color=colour, ms=2.4, mew=0, alpha=0.55)
        figures = interval(values)
        axes.plot([centre] * 2, [figures["low"], figures["high"]], color="black", lw=0.9)
        return axes.plot(centre, figures["mean"], marker, color=colour, mec="k", mew=0.6, ms=size)[
            0
        ]

    def _colour(self, condition: str) -> str:
        return _COLOURS[self._places[condition]]


def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(), rc_context(STYLE):
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return text.getvalue()


def _grid(
    measures: Sequence[str], label: str | None, height: float, margin: float, wide: bool = False
) -> tuple[Figure, list[Axes]]:
    most = _COLUMNS - wide
    rows = math.ceil(len(measures) / most)
    columns = math.ceil(len(measures) / rows)
    height *= 1.3 if rows < 3 else 1
    size = min(_WIDTH, 0.6 + 2.2 * columns + wide), margin + height * rows
    figure = Figure(size, layout="constrained")
    panels = list(
        figure.subplots(rows, columns, sharex=True, sharey=bool(label), squeeze=False).flat
    )
    for place in range(len(measures), len(panels)):
        panels[place].remove()
        panels[place - columns].tick_params(labelbottom=True)
    for axes, measure in zip(panels, measures, strict=False):
        axes.set_title(title_of(measure))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if label:
        figure.supylabel(label)
    return figure, panels[: len(measures)]


def _draw_zero(axes: Axes, as_line: bool) -> None:
    """The scale includes 0, whether or not it is drawn."""
    axes.axhline(0, color="0.55", lw=0.5 * as_line, zorder=0)
    axes.update_datalim([(0, 0)], updatex=False)


def _legend(figure: Figure, handles: dict[str, Line2D]) -> None:
    if len(handles) > 1:
        names = list(map(_short, handles))
        figure.legend(handles.values(), names, loc="outside upper center", ncols=min(len(names), 4))


def _jitter(count: int) -> np.ndarray:
    """Evenly spread by the golden ratio, and the same in every run."""
    return 0.24 * ((np.arange(count) * 0.618 + 0.5) % 1 - 0.5)


def _short(name: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= 24 else f"{text[:12]}\N{HORIZONTAL ELLIPSIS}{text[-11:]}"
