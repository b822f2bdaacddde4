"""A table of several inputs is joined from a part for each, so that such a run can resume too.

A part is an Arrow file with the input's record on its last batch. Its name is a hash of all that
decides its content, so it needs no lock or side file, which would take as long as a small photo.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from dpg_tf.files import scratch_beside
from dpg_tf.inference.outputs import InputFiles
from dpg_tf.inference.sources import Source
from dpg_tf.inference.stream import Stream
from dpg_tf.inference.tasks import Outcome, Task
from dpg_tf.results.side_file import InputRecord, SideFile

_RECORD = "record"
_FROM_ROWS = ("events", "eaf")  # made when the parts are joined


@dataclass(frozen=True)
class PartTask(Task):
    """Writes one input's part and pictures, unless they are finished."""

    path: Path
    settings: dict[str, Any]

    @property
    def pictures(self) -> dict[str, Path]:
        return InputFiles(self.source, self.path, self.path.with_suffix("")).pictures(self.settings)

    def absolute(self) -> Self:
        return replace(super().absolute(), path=self.path.absolute())

    def run(self, stream: Stream) -> Outcome:
        if (record := self._stored_record()) and not record.fault:
            return Outcome(record, skipped=True)
        record, schema, pictures = self.source.record(), stream.schema.arrow, self.pictures
        with scratch_beside(self.path) as scratch:
            drafts = {kind: scratch / picture.name for kind, picture in pictures.items()}
            with (
                closing(self.measure_and_draw(stream, record, drafts)) as batches,
                (scratch / "rows").open("wb") as file,
                pa.ipc.new_file(file, schema) as writer,
            ):
                for batch in batches:
                    writer.write_batch(batch)
                text = json.dumps(asdict(record), default=str)
                writer.write_batch(batch.slice(0, 0), custom_metadata={_RECORD: text})
            for kind, draft in drafts.items():
                draft.replace(pictures[kind])
            (scratch / "rows").replace(self.path)
        return Outcome(record)

    def batches(self) -> Iterator[pa.RecordBatch]:
        with self.path.open("rb") as file:
            reader = pa.ipc.open_file(file)
            yield from map(reader.get_batch, range(reader.num_record_batches - 1))

    def _stored_record(self) -> InputRecord | None:
        # A power cut can leave a part empty.
        with suppress(FileNotFoundError, pa.ArrowInvalid), self.path.open("rb") as file:
            reader = pa.ipc.open_file(file)
            last = reader.get_batch_with_custom_metadata(reader.num_record_batches - 1)
            fields = json.loads(last.custom_metadata[_RECORD])
            return InputRecord(**fields | {"path": self.source.path.resolve()})
        return None


def parts_folder(table: Path) -> Path:
    return table.with_name(f".{table.name}.parts")


def part_tasks(table: Path, sources: list[Source], wanted: SideFile) -> list[PartTask]:
    """Their names stay the same when the inputs and the table are moved together."""
    fields, folder, tasks = wanted.fields(table), parts_folder(table), []
    settings = {name: value for name, value in wanted.settings.items() if name not in _FROM_ROWS}
    common = json.dumps([wanted.dpg_tf, wanted.model | {"name": ""}, settings], sort_keys=True)
    for source, entry in zip(sources, fields["inputs"], strict=True):
        key = hashlib.sha256(ascii([common, str(entry["path"]), entry["stamp"]]).encode())
        path = folder / f"{key.hexdigest()[:32]}.arrow"
        tasks.append(PartTask(source, source.name, path, settings))
    return tasks
