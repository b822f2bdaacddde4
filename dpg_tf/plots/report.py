"""An experiment's report: Markdown and CSV, with plots of the scores and of the labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.data.table import as_cell_text
from dpg_tf.evaluation import report
from dpg_tf.evaluation.published import published
from dpg_tf.manifest import Manifest, open_manifest

_FILES = ("report.md", "scores.csv", "label_counts.csv", "scores.png", "labels.png")
_MANIFEST = "report.json"


def check_report_folder(folder: Path, overwrite: bool) -> None:
    """Refuse, before a long experiment, what `write_report` would refuse after it."""
    Manifest(folder / _MANIFEST, overwrite).check([folder / name for name in _FILES])


def write_report(
    folder: str | Path,
    runs: Sequence[report.VariantScores],
    table: pd.DataFrame,
    title: str,
    benchmark: str | None = None,
    note: str = "",
    overwrite: bool = False,
) -> Path:
    """Write report.md, scores.csv, label_counts.csv and two plots; return the first's path.

    Args:
        table: The label table whose distribution is shown.
        benchmark: "DISFA" or "FERA2015" puts the paper's figures beside the measured ones.
        note: Markdown under the title: the data, the recipe and the protocol.
        overwrite: Also replace files that were edited since an earlier report, or are not ours.
    """
    folder, figures, counts = Path(folder), report.measured(runs), report.label_counts(table)
    rows = figures.astype(dict.fromkeys(["seed", "subjects", "frames", "left_out"], "Int64"))
    if benchmark:
        rows = pd.concat([rows, published(benchmark).assign(source="published")], ignore_index=True)
    rows = rows.assign(variant=as_cell_text(rows["variant"]), fold=as_cell_text(rows["fold"]))
    with (
        open_manifest(folder / _MANIFEST, overwrite) as manifest,
        manifest.replacing([folder / name for name in _FILES], {}, version=1) as drafts,
    ):
        page, scores_table, counts_table, scores_plot, labels_plot = drafts.values()
        page.write_text(report.markdown(figures, counts, title, benchmark, note), "utf-8")
        rows.to_csv(scores_table, index=False, float_format="%.4f")
        counts.to_csv(counts_table)
        draw_scores(figures, title, benchmark).savefig(scores_plot, dpi=120)
        draw_labels(counts, title).savefig(labels_plot, dpi=120)
    return folder / "report.md"


def draw_scores(figures: pd.DataFrame, title: str, benchmark: str | None = None) -> Figure:
    """ICC and MAE per AU: a bar per variant, with the spread over seeds and the paper's figure."""
    count = figures["variant"].nunique() * figures["au"].nunique()
    figure = Figure((min(max(7, 2 + count * 0.14), 20), 6), layout="constrained")
    panels = figure.subplots(len(report.METRICS), sharex=True)
    for axes, (metric, name) in zip(panels, report.METRICS.items(), strict=True):
        mean, spread = report.summary(figures, metric)
        places = _grouped_bars(axes, mean, colormaps["tab10"](np.arange(len(mean)) % 10))
        handles: list[Artist] = [bars[0] for bars in axes.containers]
        names = list(mean.index)
        axes.vlines(*map(np.ravel, (places, mean - spread, mean + spread)), color="black", lw=1)
        if benchmark:
            theirs = report.published_table(benchmark, metric).reindex_like(mean).to_numpy()
            if not np.isnan(theirs).all():
                handles += axes.plot(places.ravel(), theirs.ravel(), "kD", ms=4, mfc="white")
                names.append(f"published ({benchmark})")
        axes.set_ylabel(name)
    legend = figure.legend(handles, names, loc="outside lower center", ncols=6, frameon=False)
    for text in [*legend.get_texts(), figure.suptitle(title)]:
        text.set_parse_math(False)
    return figure


def draw_labels(counts: pd.DataFrame, title: str) -> Figure:
    """The paper's Figure 4: frames at each level of each AU, on a log scale as most are 0."""
    figure = Figure((min(max(7, 2 + 0.7 * len(counts)), 20), 3.5), layout="constrained")
    axes = figure.subplots()
    _grouped_bars(axes, counts.T, colormaps["viridis"](np.linspace(0, 0.95, MAX_LEVEL + 1)))
    axes.set(yscale="log", ylabel="frames", ylim=(0.7, 1.5 * max(counts.max(axis=None), 1)))
    axes.set_title(title, parse_math=False)
    levels = [str(level) for level in counts.columns]
    handles = [bars[0] for bars in axes.containers]
    figure.legend(handles, levels, title="level", loc="outside right center", frameon=False)
    return figure


def _grouped_bars(axes: Axes, values: pd.DataFrame, colours: np.ndarray) -> np.ndarray:
    """A group per column with a bar per row; returns the bars' (rows, columns) places."""
    rows, columns = values.shape
    width = 0.8 / rows
    places = np.arange(columns) + width * (np.arange(rows)[:, None] - (rows - 1) / 2)
    for place, heights, colour in zip(places, values.to_numpy(), colours, strict=True):
        axes.bar(place, heights, width, color=colour)
    axes.set_xticks(range(columns), values.columns)
    axes.spines[["top", "right"]].set_visible(False)
    return places
