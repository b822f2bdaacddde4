"""report.html: one page that needs no other file and shows no face, and its figures as SVG."""

import math
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib import rc_context

from dpg_tf import __version__
from dpg_tf.study.figures import MAX_POINTS, Figures, title_of
from dpg_tf.study.layout import STYLE, as_svg
from dpg_tf.study.methods import methods_of
from dpg_tf.study.quality import VERDICTS
from dpg_tf.study.result import Summary
from dpg_tf.study.tables import BLINK_MEASURES

_FACES_SHOWN, _DIFFERENCES_SHOWN = 200, 300


def report_files(summary: Summary) -> dict[str, str]:
    """The text of each file, by its path within the summary's folder."""
    with rc_context(STYLE):
        svgs = _svgs(summary)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": _figure, "p_value": _p_value, "title_of": title_of}
    inline = {name: _inline(svg) for name, svg in svgs.items()}
    page = environment.get_template("report.html").render(figures=inline, **_content(summary))
    return {"report.html": page} | {f"figures/{name}.svg": svg for name, svg in svgs.items()}


def _svgs(summary: Summary) -> dict[str, str]:
    design = summary.design
    resting = [name for name in design.conditions if name not in design.compared]
    draw, figures = Figures([*design.compared, *resting]), {}
    label = "Change from baseline (0-5 scale)" if design.is_change else "Intensity (0-5)"
    means = summary.participants.set_index(["condition", "participant"])
    if not means[design.aus].isna().all(axis=None):
        own = means[design.aus].dropna(axis=1, how="all")
        figures["conditions"] = draw.conditions(own, design.compared, label, design.is_change)
    if BLINK_MEASURES[0] in means and len(means):
        figures["blinks"] = draw.conditions(
            means[[*BLINK_MEASURES]], design.conditions, None, False
        )
    courses = summary.time_courses[summary.time_courses["condition"].isin(design.compared)]
    if len(courses):
        figures["time_courses"] = draw.time_courses(
            courses, design.compared, label, design.is_change
        )
    if len(gains := summary.pairs.set_index(["condition", "pair"])):
        shown = [name for name in design.conditions if name in gains.index]
        figures["synchrony"] = draw.synchrony(gains.dropna(axis=1, how="all"), shown)
    return {name: as_svg(figure) for name, figure in figures.items()}


def _content(summary: Summary) -> dict[str, Any]:
    quality, trials, design = summary.quality, summary.trials, summary.design
    worst_first = quality.iloc[quality["verdict"].map(VERDICTS.index).argsort(kind="stable")]
    videos, theirs = quality.drop_duplicates("video"), trials["participant"] != ""
    too_little = (trials["coverage"] < design.options.min_coverage) & theirs
    by_trial = too_little.to_numpy().reshape(-1, len(design.aus))
    means = summary.conditions[summary.conditions["participants"] > 0]
    methods, references = methods_of(summary)
    return {
        "version": __version__,
        "design": design,
        "notes": summary.notes,
        "tables": list(summary.tables()),
        "counts": {
            "video": len(videos),
            "participant": trials["participant"][theirs].nunique(),
            "trial": design.trials,
        },
        "length": _length(float(videos["seconds"].sum())),
        "verdicts": quality["verdict"].value_counts().reindex(VERDICTS[::-1], fill_value=0),
        "faces": worst_first[:_FACES_SHOWN].to_dict("records"),
        "face_count": len(quality),
        "left_out": {
            "wholly": int(by_trial.all(axis=1).sum()),
            "partly": int((by_trial.any(axis=1) & ~by_trial.all(axis=1)).sum()),
            "of": int(theirs.sum()) // len(design.aus),
        },
        "means": {
            measure: own.set_index("condition").to_dict("index")
            for measure, own in means.groupby("measure", sort=False)
        },
        "differences": _differences(summary.differences),
        "synchrony": _synchrony(summary.synchrony),
        "has_pairs": len(summary.synchrony) > 0,
        "max_points": MAX_POINTS if means["participants"].max() > MAX_POINTS else None,
        "methods": methods,
        "references": references,
    }


def _differences(table: pd.DataFrame) -> dict[str, Any]:
    tested = table[table["p"].notna()]
    significant = tested[tested["p_holm"] < 0.05].sort_values("p")
    return {
        "count": len(tested),
        "significant_count": len(significant),
        "significant": significant[:_DIFFERENCES_SHOWN].to_dict("records"),
        "all": tested[:_DIFFERENCES_SHOWN].to_dict("records"),
    }


def _synchrony(table: pd.DataFrame) -> list[dict[str, Any]]:
    """For each AU, over all pairs' trials."""
    known = table.assign(significant=table["p"] < 0.05)[table["r"].notna()]
    means = dict.fromkeys(["r", "r_shuffled"], "mean") | {"lag": "median"}
    by_au = known.groupby("au").agg(means | {"p": "count", "significant": "sum"})
    return by_au.reset_index().to_dict("records")


def _inline(svg: str) -> str:
    """Without what only a file needs, and as wide as the page allows."""
    start = re.search(r'<svg [^>]*width="([\d.]+)pt"[^>]*(viewBox="[^"]*")[^>]*>', svg)
    assert start
    return f'<svg {start[2]} width="{1.75 * float(start[1]):.0f}">{svg[start.end() :]}'


def _figure(value: float, form: str = ".2f") -> str:
    if math.isnan(value):
        return "\N{EN DASH}"
    return format(value, f"z{form}").replace("-", "\N{MINUS SIGN}")


def _p_value(value: float) -> str:
    return "< .001" if value < 0.001 else f"{value:.3f}".lstrip("0")


def _length(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} hours"
    return (
        f"{seconds / 60:.0f} minutes"
        if seconds >= 120
        else f"{seconds:.0f} seconds" * (seconds >= 2)
    )
