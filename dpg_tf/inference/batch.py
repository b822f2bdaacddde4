"""Predicts to files. A batch survives broken inputs, resumes, and splits into shards."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from dpg_tf.errors import InputError
from dpg_tf.inference import progress
from dpg_tf.inference.account import Account, measure_source
from dpg_tf.inference.outputs import InputJob, Outputs, events_file, extra_files, unique_names
from dpg_tf.inference.overlay import with_overlay
from dpg_tf.inference.sources import Source
from dpg_tf.inference.stream import Stream
from dpg_tf.results.destination import (
    Destination,
    open_destination,
    refuse_other_model,
    refuse_replacing_inputs,
)
from dpg_tf.results.schema import core_columns, with_source
from dpg_tf.results.side_file import FORMAT_VERSION, InputRecord, SideFile, side_file_of
from dpg_tf.results.write import read_batches, write_batches


class FileRun:
    """One run of `dpg predict` over pictures. `settings` are those that decide the rows."""

    def __init__(self, stream: Stream, outputs: Outputs, settings: dict[str, Any]) -> None:
        self._stream, self._outputs = stream, outputs
        self._settings = settings | outputs.settings()
        self._account = Account()

    def run(self, sources: Sequence[Source], several: bool, also_read: Sequence[Path]) -> Account:
        """Write all that is not finished yet."""
        outputs, joined = self._outputs, several and not self._outputs.is_folder
        jobs = outputs.jobs(sources, joined)
        tables = list(dict.fromkeys(job.table for job in jobs))
        written = [path for job in jobs for path in extra_files(job.table, [job], self._settings)]
        read = [*also_read, *(file for source in sources for file in source.files)]
        refuse_replacing_inputs(read, [*tables, *map(side_file_of, tables), *written])
        if not outputs.overwrite:
            refuse_other_model(tables, self._side_file([]))
        if outputs.shard:
            index, count = outputs.shard
            jobs = jobs[(index - 1) % count :: count]
        if joined:
            self._join(jobs)
        else:
            self._do_each(jobs, self._settings, outputs.overwrite, alone=len(sources) == 1)
        return self._account

    def _side_file(self, jobs: Sequence[InputJob], **changes: object) -> SideFile:
        fps = next((job.source.fps for job in jobs if job.source.fps), None)
        settings = {**self._settings, "sequence_fps": fps, **changes}
        return SideFile(self._stream.model.describe(), settings, [j.source.record() for j in jobs])

    def _do_each(
        self, jobs: Sequence[InputJob], settings: dict[str, Any], overwrite: bool, alone: bool
    ) -> None:
        for job in progress.over_inputs(jobs):
            try:
                with open_destination(job.table, overwrite) as destination:
                    wanted = self._side_file([job], **settings)
                    if not self._skips(destination, wanted, [job]):
                        self._refuse_other_origin(destination, job, overwrite)
                        self._write(destination, wanted, job)
            except InputError as error:
                if alone:
                    raise
                self._account.add_failure(job.source, error)

    def _skips(self, destination: Destination, wanted: SideFile, jobs: Sequence[InputJob]) -> bool:
        extras = extra_files(destination.table, jobs, wanted.settings)
        if self._outputs.overwrite or not (stored := destination.finished(wanted, extras)):
            return False
        self._account.inputs |= zip([job.source.name for job in jobs], stored.inputs, strict=True)
        self._account.skipped += len(jobs)
        return True

    def _refuse_other_origin(
        self, destination: Destination, job: InputJob, overwrite: bool
    ) -> None:
        """A table whose name we chose may belong to a namesake of this input."""
        if overwrite or not self._outputs.is_folder or not (stored := destination.stored):
            return
        record = job.source.record()
        if not any(old.path == record.path or old.is_now(record) for old in stored.inputs):
            raise InputError(
                f"{job.table}: exists, and did not come from this input; "
                "name another folder or use --overwrite."
            )

    @contextmanager
    def _replacing(
        self, destination: Destination, wanted: SideFile, jobs: Sequence[InputJob]
    ) -> Iterator[dict[Path, Path]]:
        extras, stored = extra_files(destination.table, jobs, wanted.settings), destination.stored
        with destination.replacing(wanted, extras) as drafts:
            yield drafts
        if stored and stored.format_version < FORMAT_VERSION:  # which did not list its extras
            for path in {*extra_files(destination.table, jobs, stored.settings)} - {*extras}:
                path.unlink(missing_ok=True)

    def _write(self, destination: Destination, wanted: SideFile, job: InputJob) -> None:
        [record], level = wanted.inputs, wanted.settings["events"]
        schema, pictures = self._stream.schema.arrow, job.pictures(wanted.settings)
        kept: list[pa.RecordBatch] = []

        def batches() -> Iterator[pa.RecordBatch]:
            for chunk in chunks:
                if level or "plot" in pictures:
                    kept.append(core_columns(chunk.rows))
                yield chunk.rows

        with self._replacing(destination, wanted, [job]) as drafts:
            chunks = measure_source(self._stream, job.source, record, "overlay" in pictures)
            if "overlay" in pictures:
                chunks = with_overlay(
                    chunks, drafts[pictures["overlay"]], self._stream.model.info.aus
                )
            with closing(chunks):
                write_batches(drafts[job.table], schema, batches())
            if level:
                from dpg_tf.inference.events import write_events

                rows = pa.Table.from_batches(kept)
                write_events(drafts[events_file(job.table)], [(rows, record)], level)
            if "plot" in pictures:
                from dpg_tf.plots.timeline import draw_timeline

                table = pa.Table.from_batches(kept).to_pandas()
                figure = draw_timeline(table, job.source.name, record.still_faces)
                figure.savefig(drafts[pictures["plot"]], dpi=120)
        self._account.inputs[job.source.name] = record

    def _join(self, jobs: Sequence[InputJob]) -> None:
        """Each input's files wait in a hidden folder, so that such a run can resume too."""
        out, shard = self._outputs.out, self._outputs.shard
        folder = out.with_name(f".{out.name}.parts")
        names = unique_names([job.source for job in jobs])
        parts = [
            replace(job, table=folder / f"{name}.rows", stem=folder / name)
            for job, name in zip(jobs, names, strict=True)
        ]
        with open_destination(out, self._outputs.overwrite) as destination:
            wanted = self._side_file(jobs, shard=shard and list(shard))
            if self._skips(destination, wanted, jobs):
                return
            self._refuse_other_shard(destination, wanted)
            destination.check(wanted, extra_files(out, jobs, wanted.settings))
            self._do_each(parts, {"events": None}, overwrite=True, alone=False)
            wanted.inputs, failed = list(self._account.inputs.values()), self._account.failed
            done = {
                job: p for job, p in zip(jobs, parts, strict=True) if p.source.name not in failed
            }
            if done or not jobs:
                self._write_joined(destination, wanted, done)
            if not (done and any(record.fault for record in wanted.inputs)):
                shutil.rmtree(folder, ignore_errors=True)

    def _write_joined(
        self, destination: Destination, wanted: SideFile, parts: dict[InputJob, InputJob]
    ) -> None:
        out, level = self._outputs.out, self._outputs.events
        empty = with_source(pa.RecordBatch.from_pylist([], self._stream.schema.arrow), "")

        def batches(part: InputJob) -> Iterator[pa.RecordBatch]:
            return (with_source(batch, part.source.name) for batch in read_batches(part.table))

        def recordings() -> Iterator[tuple[pa.Table, InputRecord]]:
            yield pa.table(empty), InputRecord(out, "")  # for the header
            for part in parts.values():
                rows = pa.Table.from_batches(map(core_columns, batches(part)))
                yield rows, self._account.inputs[part.source.name]

        with self._replacing(destination, wanted, list(parts)) as drafts:
            rows = (batch for part in parts.values() for batch in batches(part))
            write_batches(drafts[out], empty.schema, rows)
            if level:
                from dpg_tf.inference.events import write_events

                write_events(drafts[events_file(out)], recordings(), level)
            for job, part in parts.items():
                for kind, picture in job.pictures(self._settings).items():
                    shutil.copyfile(part.pictures(self._settings)[kind], drafts[picture])

    def _refuse_other_shard(self, destination: Destination, wanted: SideFile) -> None:
        own = wanted.settings["shard"]
        other = destination.stored and destination.stored.settings.get("shard")
        if own and other and own != other and not self._outputs.overwrite:
            raise InputError(
                f"{destination.table}: holds shard {other[0]}/{other[1]}; give each shard a file "
                "of its own, or all of them one folder."
            )
