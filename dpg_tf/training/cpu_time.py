"""How long a CPU will take, said before the work begins."""

import logging
from collections.abc import Sequence

from dpg_tf.labels import au_columns
from dpg_tf.models.encoders import encoder_for
from dpg_tf.models.runner import usable_cores
from dpg_tf.training.job import Job
from dpg_tf.training.recipes import RECIPES, Recipe

log = logging.getLogger(__name__)

_QUICKER = {"paper": ("shared", "fast"), "shared": ("fast",)}
_OVERHEAD_SECONDS = 60  # building, tracing and saving one backbone


def announce_cpu_time(jobs: Sequence[Job]) -> None:
    """Log a rough time for `jobs`, which share a recipe, and that of each quicker recipe."""
    if not jobs or (recipe := jobs[0].recipe).on_landmarks:
        return
    time = _duration(_seconds(recipe, jobs))
    log.info("There is no GPU: on this CPU, `%s` will take roughly %s.", recipe.name, time)
    for name in _QUICKER.get(recipe.name, ()):
        time = _duration(_seconds(RECIPES[name], jobs))
        log.info("  --recipe %s would take roughly %s.", name, time)


def _seconds(recipe: Recipe, jobs: Sequence[Job]) -> float:
    (training, encoding), total = encoder_for(recipe.architecture).cpu_seconds, 0.0
    for job in jobs:
        frames = len(job.table)
        work = training * recipe.encoder_steps(frames) * recipe.encoder_batch
        if job.options.unlabelled:
            steps = recipe.encoder_steps(frames, recipe.student_epochs)
            work += training * recipe.rounds * steps * recipe.encoder_batch
        work += encoding * frames * (1.5 + recipe.mirror)  # a test set is about half as large
        backbone = work / usable_cores() + _OVERHEAD_SECONDS
        total += backbone * (len(au_columns(job.table)) if recipe.per_au else 1)
    return total


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.0f} {unit}"
    return "a minute"
