"""Facial action unit intensities from video."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each name is imported on first use, since TensorFlow takes seconds to load.
_HOMES = {
    "DpgError": "errors",
    "InputError": "errors",
    "learn_graphs": "graphs",
    "ProbGraphConv": "layers",
    "ProbGraphConvLSTMCell": "layers",
    "build_dpg": "models.dpg",
    "read_table": "data.table",
    "read_disfa": "data.disfa",
    "read_bp4d": "data.bp4d",
    "train": "training.pipeline",
    "evaluate": "evaluation.run",
    "calibrate": "evaluation.recalibrate",
    "export_model": "serving.export",
    "icc": "evaluation.metrics",
    "mae": "evaluation.metrics",
    "predict": "inference.api",
    "predict_to_files": "inference.api",
    "Stream": "inference.stream",
    "read_results": "results.read",
    "summarize": "study.summary",
    "import_coding": "coding.labels",
    "write_eaf": "coding.eaf",
    "review": "web.server",
    "LatentTree": "latent_tree",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
