"""What the user named (files, folders, globs, a camera) as recordings to measure."""

import glob
import math
import os
import re
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

from PIL import Image

from dpg_tf.errors import InputError
from dpg_tf.faces.decode import (
    PHOTO_SUFFIXES,
    VIDEO_SUFFIXES,
    count_frames,
    is_photo,
    lazy_frames,
    read_camera,
    read_image,
)
from dpg_tf.faces.frame import ASSUMED_FPS, Frame, IncompleteVideoError
from dpg_tf.files import natural_order, visible_files
from dpg_tf.results.side_file import InputRecord, stamp_of

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

OVERLAY, TIMELINE = ".overlay", ".timeline"


@dataclass(frozen=True)
class Source:
    """One recording: a video or photo, a folder's photos in sequence, or a camera."""

    path: Path
    short_name: Path
    """The path below the folder or glob that it was found by."""
    photos: tuple[Path, ...] = ()
    fps: float | None = None
    camera: int | None = None

    @property
    def name(self) -> str:
        """The path as text that a spreadsheet does not take for a formula."""
        name = str(self.path).encode(errors="backslashreplace").decode()
        return f"./{name}" if name.startswith(tuple("=+-@\t\r")) else name

    @property
    def is_live(self) -> bool:
        return self.camera is not None

    @property
    def is_photo(self) -> bool:
        return not self.photos and is_photo(self.path)

    def is_single_photo(self) -> bool:
        """Not so for a stack of TIFF pages or an animation."""
        if not self.is_photo:
            return False
        # The header settles most. Errors are raised again when the photo is measured.
        with suppress(Exception), Image.open(self.path) as photo:
            if not getattr(photo, "is_animated", False):
                return True
        with suppress(InputError):
            return len(list(islice(lazy_frames(self.path), 2))) == 1
        return True

    @property
    def files(self) -> tuple[Path, ...]:
        return () if self.is_live else self.photos or (self.path,)

    def record(self) -> InputRecord:
        """For the side file, before anything is measured."""
        if self.is_live:
            return InputRecord(self.path, "", camera=True)
        return InputRecord(self.path.resolve(), stamp_of(self.files))

    def stated_frames(self) -> int | None:
        return None if self.is_live else len(self.photos) or count_frames(self.path)

    def frames(self) -> Generator[Frame]:
        if self.camera is not None:
            yield from read_camera(self.camera)
        elif self.fps:
            yield from _photo_sequence(self.photos, self.fps)
        else:
            yield from lazy_frames(self.path)


def _photo_sequence(photos: Sequence[Path], fps: float) -> Generator[Frame]:
    faults = []
    for index, photo in enumerate(photos):
        try:
            yield Frame(index + 1, index / fps, read_image(photo))
        except InputError as error:
            faults.append(error)
    if faults:
        kind = IncompleteVideoError if len(faults) < len(photos) else InputError
        raise kind(f"{faults[0]} Left out: {len(faults)} of the sequence's {len(photos)} photos.")


def as_paths(inputs: Inputs) -> list[Path]:
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    if not paths:
        raise InputError("No input was given.")
    return paths


def is_table(path: Path) -> bool:
    if path.suffix.lower() in {"", *PHOTO_SUFFIXES, *VIDEO_SUFFIXES} or path.is_dir():
        return False
    from dpg_tf.data.table_file import TABLE_SUFFIXES  # imports pandas, which videos do not need

    return path.suffix.lower() in TABLE_SUFFIXES


def is_batch(paths: Sequence[Path], sources: Sequence[Source]) -> bool:
    """Whether the table needs `source`; a folder or glob does, however few files it holds."""
    named = sources[0].photos or sources[0].path == paths[0].expanduser()
    return len(sources) > 1 or not named


def find_sources(
    paths: Sequence[Path], sequence: bool = False, fps: float | None = None
) -> list[Source]:
    """Each file once, in the order given; the files of a folder or glob in natural order."""
    if fps is not None and not (sequence and 0 < fps < math.inf):
        raise InputError(f"`fps` is the positive rate of a `sequence` of photos. Received {fps}.")
    found: dict[Path, Source] = {}
    for path in paths:
        for source in _expand(path.expanduser()):
            found.setdefault(source.path.resolve(), source)
    sources = list(found.values())
    if len(sources) > 1 and any(source.is_live for source in sources):
        raise InputError("A camera must be the only input.")
    return _join_photos(sources, fps or ASSUMED_FPS) if sequence else sources


def _expand(path: Path) -> list[Source]:
    if camera := re.fullmatch(r"camera:(\d{1,4})", str(path)):
        return [Source(path, Path(f"camera{camera[1]}"), camera=int(camera[1]))]
    if path.is_dir():
        root, files = path, visible_files(path)
    elif not path.exists() and glob.has_magic(str(path)):
        root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (may be absolute)
        files = [
            file
            for match in matches
            for file in (visible_files(match) if match.is_dir() else [match])
        ]
    else:
        return [Source(path, Path(path.name))]  # if it is missing, it fails alone and in its turn
    media = sorted(filter(_is_media, files), key=natural_order)
    if not media:
        raise InputError(f"{path}: no video or photo was found there.")
    return [Source(file, file.relative_to(root)) for file in media]


def _is_media(path: Path) -> bool:
    ours = path.stem.endswith((OVERLAY, TIMELINE))
    return path.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES and not ours and not path.is_dir()


def _join_photos(sources: list[Source], fps: float) -> list[Source]:
    """One sequence of each folder's photos; the shell's "10" before "2" is put right."""
    joined, photos = list[Source](), list[Source]()
    for source in sources:
        (photos if source.is_single_photo() else joined).append(source)
    photos.sort(
        key=lambda photo: (
            natural_order(photo.path.parent),
            photo.path.parent,
            natural_order(photo.path),
        )
    )
    for folder, group in groupby(photos, lambda photo: photo.path.parent):
        members = list(group)
        below = members[0].short_name.parent
        short_name = below if below.name else Path(folder.resolve().name)
        joined.append(Source(folder, short_name, tuple(photo.path for photo in members), fps))
    return joined
