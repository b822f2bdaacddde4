"""Predicts to files. A batch survives broken inputs, resumes, and splits into shards."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from dpg_tf.errors import InputError
from dpg_tf.faces.frame import IncompleteVideoError
from dpg_tf.files import atomic_file
from dpg_tf.inference import progress
from dpg_tf.inference.columns import Row
from dpg_tf.inference.outputs import Outputs, refuse_overwriting, unique_names
from dpg_tf.inference.overlay import open_overlay
from dpg_tf.inference.record import Record, describe_input, describe_model, side_file, stored
from dpg_tf.inference.sources import Source
from dpg_tf.inference.stream import Stream
from dpg_tf.inference.tables import join_rows, read_intensities, write_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Job:
    source: Source
    table: Path
    events: Path | None
    timeline: Path | None
    overlay: Path | None

    @property
    def extras(self) -> list[Path]:
        return [path for path in (self.events, self.timeline, self.overlay) if path]


class Batch:
    """One run of `dpg predict` over pictures.

    Each input gets a table of its own. For one table of several inputs, these wait in a hidden
    folder until they are joined, so that such a run can resume too.
    """

    def __init__(self, stream: Stream, outputs: Outputs, neutral: Path | int | None) -> None:
        self._stream, self._outputs = stream, outputs
        self._photos = [neutral] if isinstance(neutral, Path) else []
        self._settings: dict[str, Any] = {
            **asdict(stream.columns),
            **{name: getattr(outputs, name) for name in ("plot", "overlay", "events")},
            "neutral": describe_input(neutral, [neutral]) if isinstance(neutral, Path) else neutral,
        }
        del self._settings["aus"], self._settings["calibrated"]
        shard = "-{}-of-{}".format(*outputs.shard) if outputs.shard else ""
        self._parts = outputs.out.parent / f".{outputs.out.name}{shard}.parts"

    def run(self, sources: Sequence[Source], several: bool) -> list[str]:
        """Writes all that is not finished yet, and returns what went wrong with any input."""
        outputs, joined = self._outputs, several and not self._outputs.is_folder
        jobs = [
            self._job(s, name, joined)
            for s, name in zip(sources, unique_names(sources), strict=True)
        ]
        written = [path for job in jobs for path in (job.table, side_file(job.table), *job.extras)]
        read = [*self._photos, *(file for source in sources for file in source.files)]
        refuse_overwriting(
            read, [outputs.out, outputs.events_of(outputs.out) if joined else None, *written]
        )
        if outputs.shard:
            index, count = outputs.shard
            jobs = jobs[(index - 1) % count :: count]
        return self._run_joined(jobs) if joined else self._run_each(jobs)

    def _job(self, source: Source, name: Path, joined: bool) -> _Job:
        outputs, out = self._outputs, self._outputs.out
        if outputs.is_folder:
            stem, table = out / name, out / f"{name}.{outputs.format or 'csv'}"
        elif joined:
            stem, table = out.with_suffix("") / name, self._parts / f"{name}.rows"
        else:
            stem, table = out.with_suffix(""), out
        events = None if joined else outputs.events_of(table)
        return _Job(source, table, events, *outputs.pictures(stem, source))

    def _record(self, jobs: Sequence[_Job], **settings: object) -> Record:
        inputs = [describe_input(job.source.path, job.source.files) for job in jobs]
        fps = next((job.source.fps for job in jobs if job.source.fps), None)
        model = describe_model(self._stream.model)
        return Record(model, {**self._settings, "sequence_fps": fps, **settings}, inputs)

    def _is_finished(self, table: Path, record: Record, extras: Sequence[Path | None]) -> bool:
        present = all(path.is_file() for path in extras if path)
        return present and not self._outputs.overwrite and record.is_finished(table)

    def _run_each(self, jobs: Sequence[_Job]) -> list[str]:
        faults, skipped = [], 0
        for job in progress.over_inputs(jobs):
            record = self._record([job])
            if not job.source.is_live and self._is_finished(job.table, record, job.extras):
                skipped += 1
                continue
            try:
                self._refuse_foreign(job, record)
                self._write(job, record)
            except InputError as error:
                record.faults.append(str(error))
                if job.table.is_relative_to(self._parts):
                    job.table.unlink(missing_ok=True)  # from an earlier state of the input
            for fault in record.faults:
                log.error("error: %s", fault)
            faults += record.faults
        if skipped:
            log.info("Skipped %d finished of %d; --overwrite does them again.", skipped, len(jobs))
        return faults

    def _run_joined(self, jobs: Sequence[_Job]) -> list[str]:
        out, shard = self._outputs.out, self._outputs.shard
        record = self._record(jobs, shard=shard and list(shard))
        events = self._outputs.events_of(out)
        if self._is_finished(out, record, [events, *(path for job in jobs for path in job.extras)]):
            log.info("%s is finished already; --overwrite does it again.", out)
            return []
        self._refuse_other_shard(record)
        record.faults = self._run_each(jobs)
        parts = {job.source.name: job.table for job in jobs if job.table.exists()}
        if parts or not jobs:
            self._refuse_other_shard(record)
            with record.writing(out) as rows:
                join_rows(rows, self._stream.columns.names, parts)
                self._write_events(rows, events)
        if self._parts.exists() and not (parts and record.faults):
            shutil.rmtree(self._parts)
        return record.faults

    def _refuse_foreign(self, job: _Job, record: Record) -> None:
        """A table whose name we chose, or one from a camera, may be someone's only copy."""
        if self._outputs.overwrite or not job.table.exists():
            return
        if job.source.is_live:
            raise InputError(f"{job.table}: already exists; name another file or use --overwrite.")
        origins = [origin["path"] for origin in stored(job.table).get("inputs", [])]
        if self._outputs.is_folder and origins != [record.inputs[0]["path"]]:
            raise InputError(
                f"{job.table}: exists, and did not come from {job.source.name}; "
                "name another folder or use --overwrite."
            )

    def _refuse_other_shard(self, record: Record) -> None:
        own = record.settings["shard"]
        other = stored(self._outputs.out).get("settings", {}).get("shard")
        if own and other and own != other and not self._outputs.overwrite:
            raise InputError(
                f"{self._outputs.out}: holds shard {other[0]}/{other[1]}; give each shard a file "
                "of its own, or all of them one folder."
            )

    def _write(self, job: _Job, record: Record) -> None:
        with record.writing(job.table) as rows:
            write_rows(rows, self._stream.columns.names, self._rows(job, record))
            self._write_events(rows, job.events)
            if job.timeline:
                from dpg_tf.plots.timeline import draw_timeline

                with atomic_file(job.timeline) as draft:
                    draw_timeline(read_intensities(rows), job.source.name).savefig(draft, dpi=120)

    def _rows(self, job: _Job, record: Record) -> Iterator[Row]:
        aus = self._stream.columns.aus
        with open_overlay(job.overlay, aus) if job.overlay else nullcontext() as add_to_overlay:
            measurements = progress.over_frames(self._stream, job.source, bool(job.overlay))
            try:
                for measurement in measurements:
                    if add_to_overlay:
                        add_to_overlay(measurement)
                    yield from measurement.rows
            except IncompleteVideoError as error:
                record.faults.append(f"{error} The table is marked as incomplete.")

    def _write_events(self, rows: Path, path: Path | None) -> None:
        if path and self._outputs.events:
            from dpg_tf.inference.events import find_events

            with atomic_file(path) as draft:
                find_events(read_intensities(rows), self._outputs.events).to_csv(draft, index=False)
