"""Writing a model folder, whole or not at all. Imports no Keras."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dpg_tf.errors import InputError
from dpg_tf.files import atomic_folder, require_vacant, sha256
from dpg_tf.models.info import INFO_FILE, ModelInfo, model_folder, read_info, verified


def check_destination(folder: str | Path, overwrite: bool) -> None:
    """Refuse a place that holds anything but a model that `overwrite` allows to be replaced."""
    if overwrite and (Path(folder) / INFO_FILE).is_file():
        read_info(folder)
    else:
        require_vacant(folder)


@contextmanager
def writing_model(folder: str | Path, info: ModelInfo, overwrite: bool) -> Iterator[Path]:
    """Yield a draft to fill with `info.weight_files`; it is then described and put in place.

    `overwrite` replaces a model, and keeps whatever else is in its folder.
    """
    check_destination(folder, overwrite)
    with atomic_folder(folder, overwrite) as draft:
        yield draft
        checksums = {name: sha256(draft / name) for name in info.weight_files}
        (draft / INFO_FILE).write_text(info.to_json(sha256=checksums))
        _keep_other_files(Path(folder), draft)


def copy_model(
    source: str | Path | None, folder: str | Path, info: ModelInfo, overwrite: bool = False
) -> None:
    """Write the weights of `source` (None: the default model) to `folder`, described by `info`.

    `info` may differ from the source's in anything but the network. With `overwrite`, `folder`
    may be `source` itself.
    """
    original = read_info(source)
    for name in ("aus", "architecture", "adjacencies", "probs"):
        if not np.array_equal(getattr(info, name), getattr(original, name)):
            raise InputError(f"`{name}` belongs to the weights, so a copy cannot change it.")
    with writing_model(folder, info, overwrite) as draft:
        for name in info.weight_files:
            shutil.copyfile(verified(model_folder(source), name), draft / name)


def _keep_other_files(folder: Path, draft: Path) -> None:
    if (folder / INFO_FILE).is_file():
        own = {*read_info(folder).weight_files, *(path.name for path in draft.iterdir())}
        shutil.copytree(
            folder,
            draft,
            symlinks=True,
            ignore=lambda place, _: own if Path(place) == folder else (),
            dirs_exist_ok=True,
        )
