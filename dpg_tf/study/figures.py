"""The report's figures. Conditions differ in more than colour, for colour-blind readers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from dpg_tf.aus import describe
from dpg_tf.study.layout import COLUMNS, add_legend, panel_grid
from dpg_tf.study.statistics import interval, of_condition

MAX_POINTS = 100
"""Of more participants, evenly spaced ranks are drawn."""

_ONSET = "Time from trial onset (s)"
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
        slanted = (max(map(len, names)) + 1) * len(names) > 26
        depth = 0.042 * max(map(len, names)) * slanted
        keys = conditions if len(means.columns) > COLUMNS else ()  # only the last row has names
        figure, panels = panel_grid(
            list(map(title_of, means)), label, depth, len(keys), wide=len(names) > 6
        )
        markers = {}
        table = pd.concat(
            [of_condition(means, name) for name in conditions], axis=1, keys=range(len(names))
        )
        for axes, measure in zip(panels, means, strict=True):
            values = table.xs(measure, axis=1, level=1).to_numpy()
            places = np.arange(len(names)) - 0.12 + _jitter(len(values))[:, None]
            if 1 < len(names) <= 3 and len(values) <= MAX_POINTS:
                joined = [np.c_[own, np.full(len(own), np.nan)].ravel() for own in (places, values)]
                axes.plot(*joined, color="0.85", lw=0.4, zorder=1)
            for n, condition in enumerate(conditions):
                own = values[:, n], places[:, n], n + 0.18
                markers[condition] = self._draw_group(axes, condition, *own)
            axes.set_xticks(range(len(names)), names, **_SLANT if slanted else {})
            axes.set_xlim(-0.6, len(names) - 0.4)
            _draw_zero(axes, zero)
        for axes, measure in zip(panels[:1] if label else panels, means, strict=False):
            _limit_scale(axes, (table if label else table.xs(measure, axis=1, level=1)).to_numpy())
        add_legend(figure, {_short(name): markers[name] for name in keys})
        return figure

    def time_courses(
        self, courses: pd.DataFrame, conditions: Sequence[str], label: str, zero: bool
    ) -> Figure:
        aus, lines = list(courses["au"].unique()), {}
        figure, panels = panel_grid(list(map(title_of, aus)), label, 0, len(conditions), _ONSET)
        for (condition, au), own in courses.groupby(["condition", "au"], sort=False):
            axes, colour = panels[aus.index(au)], self._colour(condition)
            dashes = _DASHES[self._places[condition] % len(_DASHES)]
            axes.fill_between(own["time"], own["low"], own["high"], color=colour, alpha=0.16, lw=0)
            [lines[condition]] = axes.plot(own["time"], own["mean"], color=colour, lw=1, ls=dashes)
        for axes in panels:
            axes.set_xlim(0, courses["time"].max() + courses["time"].min())
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            _draw_zero(axes, zero)
        _limit_scale(panels[0], courses["mean"].to_numpy())
        add_legend(figure, {_short(name): lines[name] for name in conditions if name in lines})
        return figure

    def synchrony(self, gains: pd.DataFrame, conditions: Sequence[str]) -> Figure:
        """`gains` has a row per condition and pair, and a column per AU."""
        label, width = "Peak correlation minus shuffled", 0.3 * len(conditions) * len(gains.columns)
        depth = 0.06 * max(map(len, gains.columns))
        figure, [axes] = panel_grid([""], label, depth, len(conditions), width=max(width, 2))
        step, markers = 0.7 / len(conditions), {}
        for n, condition in enumerate(conditions):
            values = of_condition(gains, condition).to_numpy()
            for column, own in enumerate(values.T):
                place = column + step * (n - (len(conditions) - 1) / 2)
                places = place + step * _jitter(len(own))
                markers[condition] = self._draw_group(axes, condition, own, places, place, 3)
        axes.set_xticks(range(len(gains.columns)), gains.columns, rotation=90)
        axes.set_xlim(-0.6, len(gains.columns) - 0.4)
        _draw_zero(axes, True)
        _limit_scale(axes, gains.to_numpy())
        add_legend(figure, {_short(name): marker for name, marker in markers.items()})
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


def _draw_zero(axes: Axes, as_line: bool) -> None:
    """The scale includes 0, whether or not it is drawn."""
    axes.axhline(0, color="0.55", lw=0.5 * as_line, zorder=0)
    axes.update_datalim([(0, 0)], updatex=False)


def _limit_scale(axes: Axes, values: np.ndarray) -> None:
    """The interval of two or three people can be so wide that it would flatten all else."""
    least, most = np.nanmin(values, initial=0), np.nanmax(values, initial=0)
    (bottom, top), room = axes.get_ylim(), 0.6 * (most - least) or 1
    axes.set_ylim(max(bottom, least - room / 2), min(top, most + room))


def _jitter(count: int) -> np.ndarray:
    """Evenly spread by the golden ratio, and the same in every run."""
    return 0.24 * ((np.arange(count) * 0.618 + 0.5) % 1 - 0.5)


def _short(name: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= 24 else f"{text[:12]}\N{HORIZONTAL ELLIPSIS}{text[-11:]}"
