"""`dpg_tf.predict` and `dpg_tf.predict_to_files`."""

from __future__ import annotations

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dpg_tf.errors import InputError
from dpg_tf.inference.account import Account
from dpg_tf.inference.batch import FileRun
from dpg_tf.inference.model import Model
from dpg_tf.inference.neutral import Neutral
from dpg_tf.inference.outputs import Outputs
from dpg_tf.inference.pool import Pool, checked_jobs
from dpg_tf.inference.sources import Inputs, as_paths, find_sources, is_batch, is_table
from dpg_tf.inference.tasks import Task
from dpg_tf.results.destination import write_result
from dpg_tf.results.events import DEFAULT_LEVEL
from dpg_tf.results.options import ColumnOptions
from dpg_tf.results.origin import origin_of
from dpg_tf.results.side_file import SideFile, stamp_of
from dpg_tf.results.write import with_source

if TYPE_CHECKING:  # the command writes its tables without pandas, which is slow to import
    import pandas as pd


def predict(
    inputs: Inputs,
    model: str | Path | None = None,
    *,
    server: str | None = None,
    neutral: Neutral | None = None,
    people: int | None = None,
    device: str = "auto",
    sequence: bool = False,
    fps: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **columns: bool,
) -> pd.DataFrame:
    """Measure AU intensities: a row for each face in each frame, as `dpg predict` writes.

    Args:
        inputs: One or more videos, photos, folders or globs; "camera:0", which runs until
            Ctrl-C; or one table of landmarks, for a model that was trained on landmarks.
        model: A model folder; by default the one that ships with the package.
        server: The URL of a TF Serving that runs the model instead. Face crops are sent there.
        neutral: A photo (path or RGB array) or frame number that shows the person at rest.
        people: How many people each recording shows. Their ids are 0 to N-1, each has a row in
            every frame, and passers-by and portraits are left out.
        device: "cpu", "gpu", or "auto", which keeps all but ResNet50 models on the CPU.
        sequence: Take each folder's photos as the frames of one video.
        fps: The frame rate of such a sequence; by default 30.
        jobs: How many cores to use; by default all that this process is given.
        scheduler: The address of a Dask scheduler, whose workers then measure the inputs. They
            must see the same files under the same paths.
        **columns: `intervals`, `sides`, `box`, `pose`, `gaze`, `landmarks` and `openface` add
            columns. `keep_hidden` gives estimates for hidden parts of the face, not NaN.

    Returns:
        The table. `attrs["incomplete"]` and `attrs["failed"]` give the cause for each input that
        was read in part or not at all, and `attrs["still_faces"]` the ids of faces that may be
        pictures. These are also logged as warnings, as are inputs with no face or much hidden.

    Raises:
        InputError: If an argument is unusable, or no input could be read.
    """
    paths = as_paths(inputs)
    if any(map(is_table, paths)):
        from dpg_tf.inference.landmark_table import predict_landmarks

        others = {"neutral": neutral, "people": people, "sequence": sequence, "fps": fps}
        others |= {"scheduler": scheduler}
        opened = Model(model, server, device, checked_jobs(jobs))
        return predict_landmarks(paths, opened, ColumnOptions(**columns), others).to_pandas()
    sources = find_sources(paths, sequence, fps)
    pool = Pool(jobs, scheduler, model, server, device, neutral=neutral, people=people, **columns)
    account, rows = pool.run([Task(s, s.name) for s in sources], alone=len(sources) == 1)
    if not rows:
        raise InputError(f"No input could be read. {next(iter(account.failed.values()))}")
    several = is_batch(paths, sources)
    batches = [with_source(b, name) if several else b for name, own in rows.items() for b in own]
    account.report()
    table = pa.Table.from_batches(batches).to_pandas()
    table.attrs = {name: getattr(account, name) for name in ("incomplete", "failed", "still_faces")}
    settings = {"neutral": _describe_neutral(neutral), "people": people, **columns}
    table.attrs["origin"] = origin_of(SideFile(pool.stream.model.describe(), settings, []), table)
    return table


def predict_to_files(
    inputs: Inputs,
    out: str | Path,
    model: str | Path | None = None,
    *,
    server: str | None = None,
    neutral: Neutral | None = None,
    people: int | None = None,
    device: str = "auto",
    sequence: bool = False,
    fps: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    format: str | None = None,
    plot: bool = False,
    overlay: bool = False,
    events: bool = False,
    event_level: float | None = None,
    min_duration: float | None = None,
    eaf: bool = False,
    shard: tuple[int, int] | None = None,
    overwrite: bool = False,
    **columns: bool,
) -> Account:
    """`dpg predict`: write tables with their side files. The same call resumes a stopped run.

    Args:
        out: A .csv or .parquet file for one table, or a folder for a table per input.
        format: "csv" or "parquet", for a folder's tables.
        plot, overlay, events: Also write a timeline, an annotated video, a list of episodes.
        event_level: The intensity that an episode must reach; by default 1.
        min_duration: The seconds that it must last; by default 0.1, and none for blinks.
        eaf: Also write each video's episodes for ELAN. These three imply `events`.
        shard: (I, N) does only every Nth input. I may count from 0 or from 1.
        overwrite: Do finished inputs again, and replace files that are edited or not ours.

    The other arguments are those of `predict`.

    Returns:
        What became of each input. Check its `failed` and `incomplete`.

    Raises:
        InputError: If an argument is unusable, or no input could be done.
    """
    if event_level is None and (events or eaf or min_duration is not None):
        event_level = DEFAULT_LEVEL
    extras = plot, overlay, event_level, min_duration, eaf
    outputs = Outputs(Path(out).expanduser(), format, *extras, shard, overwrite)
    paths, options = as_paths(inputs), ColumnOptions(**columns)
    if any(map(is_table, paths)):
        from dpg_tf.inference.landmark_table import predict_landmarks

        others = outputs.settings() | {"neutral": neutral, "people": people, "shard": shard}
        others |= {"sequence": sequence, "fps": fps, "scheduler": scheduler}
        opened = Model(model, server, device, checked_jobs(jobs))
        record = write_result(
            outputs.out,
            paths[0],
            opened.describe(),
            asdict(options),
            lambda: predict_landmarks(paths, opened, options, others),
            overwrite,
        )
        account = Account({str(paths[0]): record})
    else:
        sources = find_sources(paths, sequence, fps)
        pool = Pool(
            jobs, scheduler, model, server, device, neutral=neutral, people=people, **columns
        )
        settings = {"neutral": _describe_neutral(neutral), "people": pool.stream.people}
        run = FileRun(pool, outputs, asdict(options) | settings)
        photos = [Path(neutral)] if isinstance(neutral, str | Path) else []
        account = run.run(sources, is_batch(paths, sources), photos)
    account.report()
    if account.inputs and len(account.failed) == len(account.inputs):
        raise InputError("No input could be done.")
    return account


def _describe_neutral(neutral: Neutral | None) -> object:
    if isinstance(neutral, np.ndarray):
        return {"stamp": hashlib.sha256(neutral.tobytes()).hexdigest()[:16]}
    if isinstance(neutral, str | Path):
        return {"name": Path(neutral).name, "stamp": stamp_of([Path(neutral)])}
    return neutral and int(neutral)
