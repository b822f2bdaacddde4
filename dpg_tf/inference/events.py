"""The episodes that a prediction run writes beside its table: as a list, and for ELAN."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from dpg_tf.coding.eaf import eaf_text
from dpg_tf.data.table import as_cell_text
from dpg_tf.inference.outputs import InputFiles, Outputs, events_file
from dpg_tf.results.events import find_events
from dpg_tf.results.schema import SOURCE
from dpg_tf.results.side_file import InputRecord

__all__ = ["Recording", "find_events", "write_events"]


class Recording(NamedTuple):
    rows: pa.Table
    record: InputRecord
    files: InputFiles | None = None


def write_events(
    drafts: dict[Path, Path],
    table: Path,
    recordings: Iterable[Recording],
    outputs: Outputs,
    people: int | None,
) -> None:
    """A still face beside a moving one is taken for a picture, and gets no episodes."""
    assert outputs.events
    rule = outputs.events, outputs.min_duration
    with drafts[events_file(table)].open("w", encoding="utf-8", newline="") as file:
        for index, (rows, record, files) in enumerate(recordings):
            faces = rows.to_pandas()
            still = faces["face_id"].isin(record.still_faces)
            if faces["success"][~still].any():
                faces["success"] = faces["success"].mask(still, 0)
            events = find_events(faces, *rule)
            if SOURCE in events:
                events[SOURCE] = as_cell_text(events[SOURCE])
            events.to_csv(file, index=False, header=not index, lineterminator="\n")
            if files and (eaf := files.eaf(outputs.settings())):
                text = eaf_text(faces, files.source.path, eaf.parent, *rule, people)
                drafts[eaf].write_text(text, encoding="utf-8")
