"""`summarize`: from a study's results and its trial log to tables and a report."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from dpg_tf.errors import InputError
from dpg_tf.prefetch import prefetch
from dpg_tf.results.origin import scale_of
from dpg_tf.study import tables
from dpg_tf.study.baselines import Baselines
from dpg_tf.study.log import Log
from dpg_tf.study.notes import listed, notes_on
from dpg_tf.study.options import Options
from dpg_tf.study.output import check_folder, write_summary
from dpg_tf.study.plan import Plan
from dpg_tf.study.recording import Recording
from dpg_tf.study.result import ALL_TRIALS, MAX_CONDITIONS, Design, Summary
from dpg_tf.study.sources import Results, Source, list_sources, read_sources
from dpg_tf.study.statistics import condition_means, differences
from dpg_tf.study.tally import Tally

log = logging.getLogger(__name__)


def summarize(
    results: Results,
    trials: Log | None = None,
    baseline: str | tuple[float, float] | None = None,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Summary:
    """Each trial's figures, each face's quality, and the conditions compared.

    Args:
        results: A prediction table or a folder of them, ours or OpenFace's; or a DataFrame from
            `predict` or `read_results`. Corrections from `dpg review` are applied.
        trials: The trial log, as a CSV or Excel file or a DataFrame. Without one, each video is a
            trial.
        baseline: A condition of the log; a time range in each video, such as "0-30" or (0, 30);
            or "auto", for the lower quartile of each participant's own frames.
        out: A folder for the tables, the figures and report.html. Without it nothing is written.
        overwrite: Also replace files in `out` that were edited, or that dpg did not write.
        **options: `aus`, `combinations`, `event_level`, `min_duration`, `min_coverage`,
            `min_confidence`, `window`, `max_lag` and `allow_mixed`; see `study.options.Options`.

    Raises:
        InputError: With all the faults of the log at once; or if the results come from different
            models or settings.
    """
    chosen, sources = Options(**options), list_sources(results)
    if out is not None:
        inputs = {source.table for source in sources if source.table}
        inputs |= {Path(trials).expanduser()} if isinstance(trials, str | Path) else set()
        check_folder(Path(out).expanduser(), overwrite, inputs)
    plan = Plan(trials, sources)
    used = [sources[place] for place in plan.trials] or sources
    aus = chosen.measures(sorted({au for source in used for au in source.aus}))
    if not chosen.allow_mixed:
        _refuse_mixed(used)
    conditions = list(plan.log["condition"].unique()) if "condition" in plan.log else [""]
    baselines = Baselines(baseline, conditions)
    tally = Tally(chosen, baselines, _groups(conditions, baselines.condition))
    with closing(prefetch(read_sources(results, sources))) as rows:
        for place, columns in tqdm(rows, total=len(sources), unit="video", disable=None, delay=2):
            recording = Recording(sources[place], columns, aus, chosen.min_confidence)
            plan.check(recording, own := plan.trials.get(place, []))
            if plan.is_sound:
                tally.add(place, plan.videos[place], recording, own)
    plan.raise_faults()
    summary = _summary(plan, tally, used, aus, chosen)
    for note in summary.notes:
        log.warning("warning: %s", note)
    if out is not None:
        write_summary(summary, Path(out).expanduser(), overwrite)
    return summary


def _refuse_mixed(sources: Sequence[Source]) -> None:
    by_scale = defaultdict(list)
    for source in sources:
        by_scale[scale_of(source.origin)].append(str(source.table or source.name))
    if len(by_scale) > 1:
        lines = [f"  {scale}: {listed(tables)}" for scale, tables in by_scale.items()]
        raise InputError(
            "The results come from different models or settings, so their values cannot be "
            "compared:\n" + "\n".join(lines) + "\nPredict them again in one way, summarize them "
            "apart, or accept the mix with --allow-mixed."
        )


def _groups(conditions: Sequence[str], resting: str | None) -> dict[str, str]:
    if not any(conditions) or len(conditions) > MAX_CONDITIONS:
        return {name: name if name == resting else ALL_TRIALS for name in conditions}
    return {name: name or "(no condition)" for name in conditions}


def _summary(
    plan: Plan, tally: Tally, sources: Sequence[Source], aus: list[str], options: Options
) -> Summary:
    (keys, figures), pairs = tally.trials.take(), tally.pairs.take()
    people = set(keys["person"][keys["is_participant"]])
    baselines, method = tally.baselines.by_person(), tally.baselines.method
    levels = {person: baseline.levels for person, baseline in baselines.items()}
    if levels or method:
        unknown = np.full(len(aus), np.nan)
        figures["baseline"] = np.array([levels.get(name, unknown) for name in keys["person"]])
        figures["mean_change"] = figures["mean"] - figures["baseline"]
    # With marks for only some people, comparing changes would drop all the others.
    is_change = bool(method) or (bool(levels) and people <= levels.keys())
    means = tables.participant_means(keys, figures, aus, options.min_coverage, is_change)
    conditions = list(dict.fromkeys(tally.groups.values()))
    origins = list({str(source.origin): source.origin for source in sources}.values())
    resting = tally.baselines.condition if len(conditions) > 1 else None
    design = Design(
        options, len(plan.log), aus, conditions, resting, tally.baselines, is_change, origins
    )
    summary = Summary(
        trials=tables.trial_table(plan.log, keys, figures, aus),
        quality=pd.DataFrame([row for _, rows in sorted(tally.quality.items()) for row in rows]),
        baselines=tables.baseline_table(baselines, aus),
        participants=means.reset_index(),
        conditions=condition_means(means, conditions),
        differences=differences(means, conditions),
        time_courses=tally.time_courses.table(aus, levels if is_change else None),
        synchrony=tables.pair_table(plan.log, *pairs, aus),
        pairs=tables.pair_means(*pairs, aus).reset_index(),
        design=design,
    )
    summary.notes += notes_on(summary, plan, keys)
    return summary
