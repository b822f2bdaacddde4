"""What a reader of a summary should know before trusting its figures."""

from collections.abc import Iterable, Iterator

import pandas as pd

from dpg_tf.results.origin import scale_of
from dpg_tf.study.plan import Plan
from dpg_tf.study.result import MAX_CONDITIONS, Summary

_NAMED = 5


def listed(names: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(map(str, names)))
    more = len(distinct) - _NAMED
    return ", ".join(distinct[:_NAMED]) + f" and {more:,} more" * (more > 0)


def notes_on(summary: Summary, plan: Plan, keys: pd.DataFrame) -> Iterator[str]:
    """`keys` has a row per trial and face."""
    yield from _on_origins(summary)
    yield from _on_log(plan)
    yield from _on_people(summary, plan, keys)


def _on_origins(summary: Summary) -> Iterator[str]:
    origins = summary.design.origins
    if len(scales := dict.fromkeys(map(scale_of, origins))) > 1:
        yield (
            f"The results mix different models or settings ({listed(scales)}), whose values cannot "
            "be compared. The column `model` of trials.csv tells them apart."
        )
    elif len(origins) > 1:
        names = {name for own in origins for name in own} - {"model", "description"}
        varying = [name for name in sorted(names) if len({own.get(name) for own in origins}) > 1]
        if varying:
            yield f"The results share one model, but differ in these settings: {listed(varying)}."
    if not all(marking := [origin["marks_hidden"] for origin in origins]):
        which = "Some" if any(marking) else "These"
        yield f"{which} tables do not mark hidden parts, so a covered face counts as measured."
    calibrated = summary.quality["calibrated"].dropna()
    if (calibrated > 0).any() and (calibrated < 1).any():
        videos = summary.quality["video"][calibrated.index[calibrated < 1]]
        yield f"--neutral left some rows uncalibrated, on another scale: {listed(videos)}."


def _on_log(plan: Plan) -> Iterator[str]:
    if unused := [video for place, video in enumerate(plan.videos) if place not in plan.trials]:
        yield f"The log has no trial in {listed(unused)}."
    if plan.respelt:
        changes = (f"{name} as {usual}" for name, usual in plan.respelt.items())
        yield f"The log's spellings vary, and were read alike: {listed(changes)}."
    if "subject" in plan.log and len(blank := plan.log.index[plan.log["subject"] == ""]):
        yield f"Each video is its own participant where `subject` is empty: row {listed(blank)}."
    if "condition" in plan.log and (count := plan.log["condition"].nunique()) > MAX_CONDITIONS:
        yield f"The log has {count:,} conditions. Over {MAX_CONDITIONS}, the report pools them."


def _on_people(summary: Summary, plan: Plan, keys: pd.DataFrame) -> Iterator[str]:
    taking_part, design = keys[keys["is_participant"]], summary.design
    if "subject" in plan.log:
        crowded = taking_part[taking_part.duplicated("place")]
        if len(crowded := crowded[plan.log["subject"].to_numpy()[crowded["place"]] != ""]):
            yield (
                f"The log does not say which face is the subject in {listed(crowded['source'])}, "
                "so each counts as a participant of that video alone. Add a column `face_id`."
            )
    elif "condition" in plan.log and len(plan.trials) > 1:
        yield "The log has no column `subject`, so each video counts as another participant."
    ids = taking_part.drop_duplicates(["source", "person", "face_id"])
    if len(again := ids[ids.duplicated(["source", "person"])]):
        yield (
            f"Ids that are never seen together count as one participant in "
            f"{listed(again['source'])}. If they are not, name or drop them in `dpg review`."
        )
    if len(others := keys[~keys["is_participant"]]):
        yield (
            f"Other faces than the participant's are left out of the comparisons: "
            f"{listed(others['person'])}. If one is the participant, merge it in `dpg review`."
        )
    lacking = taking_part["person"][~taking_part["person"].isin(summary.baselines["participant"])]
    if len(lacking) and "mean_change" in summary.trials:
        result = "and are left out of the" if design.is_change else "so `mean` is used in all"
        yield f"These have no baseline, {result} comparisons: {listed(lacking)}."
