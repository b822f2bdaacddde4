"""Predicts to files. A batch survives broken inputs, resumes, and splits into shards."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from dpg_tf.errors import InputError
from dpg_tf.inference.account import Account
from dpg_tf.inference.outputs import InputFiles, Outputs, extra_files
from dpg_tf.inference.parts import PartTask, part_tasks, parts_folder
from dpg_tf.inference.pool import Pool
from dpg_tf.inference.sources import Source
from dpg_tf.inference.tasks import TableTask, replacing, side_file
from dpg_tf.results.destination import (
    Destination,
    open_destination,
    refuse_other_model,
    refuse_replacing_inputs,
)
from dpg_tf.results.schema import SOURCE, core_columns
from dpg_tf.results.side_file import InputRecord, SideFile, side_file_of
from dpg_tf.results.write import with_source, write_batches


class FileRun:
    """One run of `dpg predict` over pictures. `settings` are those that decide the rows."""

    def __init__(self, pool: Pool, outputs: Outputs, settings: dict[str, Any]) -> None:
        self._pool, self._outputs = pool, outputs
        self._settings = settings | outputs.settings()

    def run(self, sources: Sequence[Source], several: bool, also_read: Sequence[Path]) -> Account:
        """Write all that is not finished yet."""
        outputs, settings = self._outputs, self._settings
        joined = several and not outputs.is_folder
        files = outputs.files(sources, joined)
        tables = list(dict.fromkeys(own.table for own in files))
        written = [path for own in files for path in extra_files(own.table, [own], settings)]
        read = [*also_read, *(file for source in sources for file in source.files)]
        refuse_replacing_inputs(read, [*tables, *map(side_file_of, tables), *written])
        if not outputs.overwrite:
            refuse_other_model(tables, side_file(self._pool.stream, settings, []))
        if outputs.shard:
            index, count = outputs.shard
            files = files[(index - 1) % count :: count]
        if joined:
            return self._join(files)
        tasks = [
            TableTask(own.source, own.source.name, own.table, own.stem, settings, outputs)
            for own in files
        ]
        return self._pool.run(tasks, beside=tables[0], alone=len(sources) == 1)[0]

    def _join(self, files: Sequence[InputFiles]) -> Account:
        out, shard, overwrite = self._outputs.out, self._outputs.shard, self._outputs.overwrite
        with open_destination(out, overwrite) as destination:
            settings = self._settings | {"shard": shard and list(shard)}
            wanted = side_file(self._pool.stream, settings, files)
            extras, sources = extra_files(out, files, settings), [own.source for own in files]
            if not overwrite and (stored := destination.finished(wanted, extras)):
                names = [source.name for source in sources]
                return Account(dict(zip(names, stored.inputs, strict=True)), skipped=len(names))
            self._refuse_other_shard(destination, wanted)
            destination.check(wanted, extras)
            if overwrite:
                shutil.rmtree(parts_folder(out), ignore_errors=True)
            parts = part_tasks(out, sources, wanted)
            account, _ = self._pool.run(parts, beside=out)
            wanted.inputs, failed = list(account.inputs.values()), account.failed
            done = {own: p for own, p in zip(files, parts, strict=True) if p.name not in failed}
            if done or not files:
                with replacing(destination, wanted, list(done)) as drafts:
                    self._write_joined(done, account, drafts)
            if not (done and any(record.fault for record in wanted.inputs)):
                shutil.rmtree(parts_folder(out), ignore_errors=True)
        return account

    def _write_joined(
        self, parts: dict[InputFiles, PartTask], account: Account, drafts: dict[Path, Path]
    ) -> None:
        out, stream = self._outputs.out, self._pool.stream
        schema = stream.schema.arrow.append(pa.field(SOURCE, pa.string()))

        def batches(part: PartTask) -> Iterator[pa.RecordBatch]:
            return (with_source(batch, part.name) for batch in part.batches())

        write_batches(drafts[out], schema, (b for part in parts.values() for b in batches(part)))
        if self._outputs.events:
            from dpg_tf.inference.events import Recording, write_events

            def recordings() -> Iterator[Recording]:
                yield Recording(schema.empty_table(), InputRecord(out, ""))  # for the header
                for own, part in parts.items():
                    rows = pa.Table.from_batches(map(core_columns, batches(part)))
                    yield Recording(rows, account.inputs[part.name], own)

            write_events(drafts, out, recordings(), self._outputs, stream.people)
        for own, part in parts.items():
            drawn = part.pictures
            for kind, picture in own.pictures(self._settings).items():
                shutil.copyfile(drawn[kind], drafts[picture])

    def _refuse_other_shard(self, destination: Destination, wanted: SideFile) -> None:
        own = wanted.settings["shard"]
        other = destination.stored and destination.stored.settings.get("shard")
        if own and other and own != other and not self._outputs.overwrite:
            raise InputError(
                f"{destination.table}: holds shard {other[0]}/{other[1]}; give each shard a file "
                "of its own, or all of them one folder."
            )
