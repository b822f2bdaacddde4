"""`train`: a label table in, a model folder out."""

from __future__ import annotations

import logging
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from dpg_tf.data.crop_cache import crop_job
from dpg_tf.errors import InputError
from dpg_tf.inference.sources import Inputs
from dpg_tf.models.folder import check_destination
from dpg_tf.models.info import INFO_FILE
from dpg_tf.quiet import load_tensorflow
from dpg_tf.training.cpu_time import announce_cpu_time
from dpg_tf.training.job import Job, Options

if TYPE_CHECKING:
    import tensorflow as tf

log = logging.getLogger(__name__)


@crop_job()
def train(
    table: str | Path | pd.DataFrame,
    out: str | Path,
    *,
    recipe: str | None = None,
    features: str | None = None,
    init: str | Path | None = None,
    weights: str | Path | None = None,
    settings: dict[str, Any] | None = None,
    unlabelled: Inputs | None = None,
    seed: int = 0,
    overwrite: bool = False,
    strategy: tf.distribute.Strategy | None = None,
) -> Path:
    """Train DPG on a label table, write the model folder `out`, and return its path.

    The same call resumes a run that was stopped, and leaves a finished one alone.

    Args:
        recipe: "paper", "shared", "fast" or "default". None is `fast`, or follows `init`.
        features: "pixels" or "landmarks". None is pixels, or follows the model of `init`.
        init: A model folder to fine-tune, or "default" for the packaged one.
        weights: A local copy of the backbone's ImageNet weights, in place of the download.
        settings: Changes to the recipe, such as {"encoder_epochs": 8}.
        unlabelled: Videos, photos, folders or globs with no coding, to learn from as well.
        overwrite: Replace another model in `out`.
        strategy: By default the cluster in TF_CONFIG, or else all local GPUs, or else the CPU.
    """
    job = Job(table, Options(recipe, features, init, weights, settings, unlabelled), seed)
    out = Path(out)
    work = out.resolve().parent / f"{out.resolve().name}.dpg-work"

    load_tensorflow()  # only now that the table has passed its checks
    from dpg_tf.training.devices import Devices
    from dpg_tf.training.run import Run
    from dpg_tf.training.workspace import open_workspace

    devices = Devices(strategy)
    done = devices.from_chief(lambda: already_trained(job, out, overwrite))
    with open_workspace(work, devices) as workspace:
        if not done:
            if not devices.gpus:
                announce_cpu_time([job])
            log.info("Checkpoints and TensorBoard logs are in %s until training ends.", work)
            run = Run(job, workspace)
            description = f"Trained with the `{job.recipe.name}` recipe on {Path(job.source).name}."
            run.save(run.head("DPG"), out, overwrite, description)
            log.info("Wrote the model to %s", out)
        devices.from_chief(lambda: _clear_away(work, out))
    return out


def already_trained(job: Job, out: Path, overwrite: bool) -> bool:
    """Whether `out` holds this job's model. Anything else that must not be replaced is refused."""
    if not overwrite and job.is_done(out):
        log.info("%s is already trained, from the same data and settings; it is left alone.", out)
        return True
    if not overwrite and (out / INFO_FILE).is_file():
        raise InputError(
            f"{out}: already holds a model from other data or settings. "
            "Choose another --out, or pass --overwrite to replace it."
        )
    check_destination(out, overwrite)
    return False


def _clear_away(work: Path, out: Path) -> None:
    """Keep the logs with the model, and free the rest."""
    if (work / "logs").is_dir():
        shutil.copytree(work / "logs", out / "logs", dirs_exist_ok=True)
    shutil.rmtree(work, ignore_errors=True)  # some file systems keep the open lock file
