"""What `summarize` returns."""

from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from dpg_tf.study.baselines import Baselines
from dpg_tf.study.options import Options

ALL_TRIALS = "all trials"
MAX_CONDITIONS = 12
"""With more, the column holds stimuli rather than conditions, and all trials are pooled."""


@dataclass(frozen=True)
class Design:
    """How a summary was made.

    Attributes:
        trials: How many there are.
        aus: The AUs and combinations.
        conditions: In the log's order.
        resting: The condition that serves as the baseline of the others.
        is_change: Whether the comparisons are of `mean_change` rather than `mean`.
        origins: What made the results; see `origin_of`.
    """

    options: Options
    trials: int
    aus: list[str]
    conditions: list[str]
    resting: str | None
    baseline: Baselines
    is_change: bool
    origins: list[dict[str, Any]]

    @property
    def compared(self) -> list[str]:
        """The baseline's own change is nothing, so figures leave it out."""
        return [name for name in self.conditions if name != self.resting]


@dataclass(repr=False, eq=False)
class Summary:
    """Each table is the CSV file of that name. It is empty if the study has nothing for it.

    Attributes:
        trials: A row per trial, face and AU.
        quality: A row per video and face.
        baselines: A row per participant and AU.
        participants: A row per condition and participant, with a column per AU.
        conditions: Their mean and its interval, for each condition and measure.
        differences: Between each two conditions.
        time_courses: A row per condition, AU and time from the trial's onset.
        synchrony: A row per trial, pair of faces and AU.
        pairs: A row per condition and pair, with each AU's synchrony above the shuffled one.
        notes: What a reader of the figures should know.
    """

    trials: pd.DataFrame
    quality: pd.DataFrame
    baselines: pd.DataFrame
    participants: pd.DataFrame
    conditions: pd.DataFrame
    differences: pd.DataFrame
    time_courses: pd.DataFrame
    synchrony: pd.DataFrame
    pairs: pd.DataFrame
    design: Design
    notes: list[str] = field(default_factory=list)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that have rows, by name."""
        named = {name: getattr(self, name) for name in TABLES}
        return {name: table for name, table in named.items() if len(table)}

    def __repr__(self) -> str:
        sizes = (f"{name}: {len(table):,} rows" for name, table in self.tables().items())
        return f"Summary({', '.join(sizes)})"


TABLES = [own.name for own in fields(Summary) if own.type is pd.DataFrame]
