"""The work on one input, in a form that can be sent to another process or machine."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa

from dpg_tf.errors import InputError
from dpg_tf.inference.account import measure_source
from dpg_tf.inference.outputs import InputFiles, Outputs, extra_files
from dpg_tf.inference.sources import Source
from dpg_tf.inference.stream import Stream
from dpg_tf.results.destination import Destination, open_destination
from dpg_tf.results.schema import core_columns
from dpg_tf.results.side_file import FORMAT_VERSION, InputRecord, SideFile
from dpg_tf.results.write import write_batches


class Outcome(NamedTuple):
    """`skipped` says that an earlier run had finished the input."""

    record: InputRecord
    skipped: bool = False
    rows: Sequence[pa.RecordBatch] = ()


@dataclass(frozen=True)
class Task:
    """Measures one input and returns its rows. `name` is the input as the user gave it."""

    source: Source
    name: str

    def run(self, stream: Stream) -> Outcome:
        record = self.source.record()
        rows = [chunk.rows for chunk in measure_source(stream, self.source, record)]
        return Outcome(record, rows=rows)

    def absolute(self) -> Self:
        """The same task, for a worker in another working directory."""
        source = self.source
        photos = tuple(photo.absolute() for photo in source.photos)
        return replace(self, source=replace(source, path=source.path.absolute(), photos=photos))

    def measure_and_draw(
        self,
        stream: Stream,
        record: InputRecord,
        pictures: Mapping[str, Path],
        kept: list[pa.RecordBatch] | None = None,
    ) -> Generator[pa.RecordBatch]:
        """The rows. After the last, the pictures are drawn and `kept` has the core columns."""
        kept = [] if kept is None and "plot" in pictures else kept
        chunks = measure_source(stream, self.source, record, "overlay" in pictures)
        if "overlay" in pictures:
            from dpg_tf.inference.overlay import with_overlay

            chunks = with_overlay(chunks, pictures["overlay"], stream.model.info.aus)
        with closing(chunks):
            for chunk in chunks:
                if kept is not None:
                    kept.append(core_columns(chunk.rows))
                yield chunk.rows
        if "plot" in pictures:
            from dpg_tf.plots.timeline import draw_timeline

            table = pa.Table.from_batches(kept).to_pandas()
            draw_timeline(table, self.name, record.still_faces).savefig(pictures["plot"], dpi=120)


@dataclass(frozen=True)
class TableTask(Task):
    """Writes one input's table and the files beside it, unless they are finished."""

    table: Path
    stem: Path
    settings: dict[str, Any]
    outputs: Outputs

    def absolute(self) -> Self:
        outputs = replace(self.outputs, out=self.outputs.out.absolute())
        table, stem = self.table.absolute(), self.stem.absolute()
        return replace(super().absolute(), outputs=outputs, table=table, stem=stem)

    def run(self, stream: Stream) -> Outcome:
        files, overwrite = InputFiles(self.source, self.table, self.stem), self.outputs.overwrite
        with open_destination(self.table, overwrite) as destination:
            wanted = side_file(stream, self.settings, [files])
            extras = extra_files(self.table, [files], self.settings)
            if not overwrite and (stored := destination.finished(wanted, extras)):
                return Outcome(stored.inputs[0], skipped=True)
            [record] = wanted.inputs
            if self.outputs.is_folder and not overwrite:
                _refuse_other_origin(destination, record)
            with replacing(destination, wanted, [files]) as drafts:
                self._write(stream, record, files, drafts)
        return Outcome(record)

    def _write(
        self, stream: Stream, record: InputRecord, files: InputFiles, drafts: dict[Path, Path]
    ) -> None:
        pictures = {kind: drafts[path] for kind, path in files.pictures(self.settings).items()}
        kept: list[pa.RecordBatch] | None = [] if self.outputs.events else None
        with closing(self.measure_and_draw(stream, record, pictures, kept)) as rows:
            write_batches(drafts[self.table], stream.schema.arrow, rows)
        if self.outputs.events:
            from dpg_tf.inference.events import Recording, write_events

            recording = Recording(pa.Table.from_batches(kept), record, files)
            write_events(drafts, self.table, [recording], self.outputs, stream.people)


def side_file(stream: Stream, settings: dict[str, Any], files: Sequence[InputFiles]) -> SideFile:
    """As far as it is known before anything is measured."""
    fps = next((own.source.fps for own in files if own.source.fps), None)
    records = [own.source.record() for own in files]
    return SideFile(stream.model.describe(), settings | {"sequence_fps": fps}, records)


@contextmanager
def replacing(
    destination: Destination, wanted: SideFile, files: Sequence[InputFiles]
) -> Iterator[dict[Path, Path]]:
    """Yield drafts of a table and of all the files beside it."""
    extras, stored = extra_files(destination.table, files, wanted.settings), destination.stored
    with destination.replacing(wanted, extras) as drafts:
        yield drafts
    if stored and stored.format_version < FORMAT_VERSION:  # which did not list its extras
        for path in {*extra_files(destination.table, files, stored.settings)} - {*extras}:
            path.unlink(missing_ok=True)


def _refuse_other_origin(destination: Destination, record: InputRecord) -> None:
    """A table whose name we chose may belong to a namesake of this input."""
    stored = destination.stored
    if stored and not any(old.path == record.path or old.is_now(record) for old in stored.inputs):
        raise InputError(
            f"{destination.table}: exists, and did not come from this input; "
            "name another folder or use --overwrite."
        )
