"""The events file that a prediction run writes beside its table."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from dpg_tf.data.table import as_cell_text
from dpg_tf.results.events import find_events
from dpg_tf.results.schema import SOURCE
from dpg_tf.results.side_file import InputRecord

__all__ = ["find_events", "write_events"]


def write_events(
    path: Path, recordings: Iterable[tuple[pa.Table, InputRecord]], level: float
) -> None:
    """A still face beside a moving one is taken for a picture, and gets no episodes."""
    with path.open("w", encoding="utf-8", newline="") as file:
        for index, (rows, record) in enumerate(recordings):
            table = rows.to_pandas()
            moving = table[~table["face_id"].isin(record.still_faces)]
            events = find_events(moving if moving["success"].any() else table, level)
            if SOURCE in events:
                events[SOURCE] = as_cell_text(events[SOURCE])
            events.to_csv(file, index=False, header=not index, lineterminator="\n")
