"""The tidy tables of a summary, from the figures that were gathered."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dpg_tf.study.baselines import Baseline

BLINK_MEASURES = ("blink_rate", "blink_duration")

Figures = Mapping[str, np.ndarray]

_COUNTS = ("episodes", "blinks", "windows")


def trial_table(
    log: pd.DataFrame, keys: pd.DataFrame, figures: Figures, aus: Sequence[str]
) -> pd.DataFrame:
    """A row per trial, face and AU."""
    ours = keys[["source", "face_id"]].assign(
        **{"face_name": keys["face_name"]} if (keys["face_name"] != "").any() else {},
        participant=keys["person"].where(keys["is_participant"], ""),
        **{"model": keys["model"]} if keys["model"].nunique() > 1 else {},
    )
    return _by_au(_with_log(log, keys, ours, figures), figures, aus)


def pair_table(
    log: pd.DataFrame, keys: pd.DataFrame, figures: Figures, aus: Sequence[str]
) -> pd.DataFrame:
    """A row per trial, pair of faces and AU. Columns that describe one face are left out."""
    ours = keys[["source", "face_a", "face_b", "pair"]]
    shared = log[[name for name in ("trial", "video", "start", "end", "condition") if name in log]]
    figures = figures or dict.fromkeys(["windows", "r", "lag", "r_shuffled", "p"], np.zeros(0))
    return _by_au(_with_log(shared, keys, ours, figures), figures, aus)


def baseline_table(baselines: Mapping[str, Baseline], aus: Sequence[str]) -> pd.DataFrame:
    own = baselines.values()
    keys = pd.DataFrame({"participant": list(baselines), "method": [b.method for b in own]})
    levels, frames = np.array([b.levels for b in own]), np.array([b.frames for b in own], int)
    return _by_au(keys, {"baseline": levels, "frames": frames}, aus)


def participant_means(
    keys: pd.DataFrame, figures: Figures, aus: Sequence[str], min_coverage: float, is_change: bool
) -> pd.DataFrame:
    """By condition and participant: the mean over trials of each AU and of the blinks' figures."""
    values = figures["mean_change" if is_change else "mean"]
    table = pd.DataFrame(np.where(figures["coverage"] >= min_coverage, values, np.nan), columns=aus)
    for name in BLINK_MEASURES if not np.isnan(figures["blinks"]).all() else ():
        enough = figures["blink_coverage"][:, 0] >= min_coverage
        table[name] = np.where(enough, figures[name][:, 0], np.nan)
    groups = [keys["group"].rename("condition"), keys["person"].rename("participant")]
    return table[keys["is_participant"]].groupby(groups, sort=False).mean().dropna(how="all")


def pair_means(keys: pd.DataFrame, figures: Figures, aus: Sequence[str]) -> pd.DataFrame:
    """By condition and pair: the mean over trials of `r` minus `r_shuffled`."""
    gains = pd.DataFrame(figures["r"] - figures["r_shuffled"] if figures else None, columns=aus)
    groups = [keys["group"].rename("condition"), keys["pair"]]
    return gains.astype(float).groupby(groups, sort=False).mean().dropna(how="all")


def _with_log(
    log: pd.DataFrame, keys: pd.DataFrame, ours: pd.DataFrame, figures: Figures
) -> pd.DataFrame:
    """A column of the log that has one of our names becomes `log_NAME`."""
    numbered = log if "trial" in log else log.assign(trial=range(1, len(log) + 1))[["trial", *log]]
    theirs = numbered.iloc[keys["place"].to_numpy(int)].reset_index(drop=True)
    theirs = theirs.drop(columns="face_id", errors="ignore").assign(**keys[["start", "end"]])
    taken = {*ours, "au", *figures}
    theirs = theirs.rename(columns=lambda name: f"log_{name}" if name in taken else name)
    return pd.concat([theirs, ours], axis=1)


def _by_au(keys: pd.DataFrame, figures: Figures, aus: Sequence[str]) -> pd.DataFrame:
    rows = keys.iloc[np.repeat(np.arange(len(keys)), len(aus))].reset_index(drop=True)
    names = pd.Series(aus, dtype="str").array.take(np.tile(np.arange(len(aus)), len(keys)))
    columns = {"au": names} | {
        name: pd.array(own.ravel(), "Int64") if name in _COUNTS else own.ravel()
        for name, own in figures.items()
    }
    return pd.concat([rows, pd.DataFrame(columns, copy=False)], axis=1)
