"""Where `dpg predict` writes each file, and what it refuses to replace."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dpg_tf.aus import MAX_LEVEL
from dpg_tf.errors import InputError
from dpg_tf.inference.sources import OVERLAY, TIMELINE, Source
from dpg_tf.inference.tables import FORMATS


@dataclass(frozen=True)
class Outputs:
    """What to write.

    Attributes:
        out: One table for all inputs (.csv or .parquet), or a folder for a table per input.
        format: That of a folder's tables.
        events: The intensity at which an episode counts, or None for no list of episodes.
        shard: (I, N), to do only every Nth input. I may count from 0 or from 1.
        overwrite: Do finished inputs again, and replace tables that came from other inputs.
    """

    out: Path
    format: str | None = None
    plot: bool = False
    overlay: bool = False
    events: float | None = None
    shard: tuple[int, int] | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.events is not None:
            check_event_level(self.events)
        suffix = self.out.suffix[1:].lower()
        if self.is_folder and (self.out.is_file() or (suffix.isalpha() and not self.out.is_dir())):
            raise InputError(
                f"{self.out}: the output must be a .csv or .parquet file, or a folder."
            )
        if not self.is_folder and self.format not in (None, suffix):
            raise InputError(f"{self.out}: is not the name of a {self.format} file.")

    @property
    def is_folder(self) -> bool:
        return self.out.is_dir() or self.out.suffix[1:].lower() not in FORMATS

    def pictures(self, stem: Path, source: Source) -> tuple[Path | None, Path | None]:
        """The timeline and the overlay, where asked for."""
        kind = "png" if source.is_still else "mp4"
        return (
            Path(f"{stem}{TIMELINE}.png") if self.plot else None,
            Path(f"{stem}{OVERLAY}.{kind}") if self.overlay else None,
        )

    def events_of(self, table: Path) -> Path | None:
        return None if self.events is None else table.with_suffix(".events.csv")


def check_event_level(level: float) -> None:
    if not 0 < level <= MAX_LEVEL:
        raise InputError(f"The event level must be above 0 and at most 5. Received {level}.")


def unique_names(sources: Sequence[Source]) -> list[Path]:
    """Each source's name without its suffix; where names would clash, with more of its path."""

    def with_folders(clashing: list[int]) -> dict[int, Path]:
        paths = {index: sources[index].path.resolve() for index in clashing}
        root = os.path.commonpath([path.parent for path in paths.values()])
        return {index: path.relative_to(root) for index, path in paths.items()}

    names = [s.short_name if s.photos else s.short_name.with_suffix("") for s in sources]
    if clashing := _clashing(names):
        longer = with_folders(clashing)
        names = [longer[i].with_suffix("") if i in longer else name for i, name in enumerate(names)]
        for index in _clashing(names):
            names[index] = longer.get(index, sources[index].short_name)
    if clashing := _clashing(names):
        raise InputError(f"{sources[clashing[0]].name}: has the same name as another input.")
    return names


def _clashing(names: Sequence[Path]) -> list[int]:
    counts = Counter(str(name).casefold() for name in names)  # some file systems ignore case
    return [index for index, name in enumerate(names) if counts[str(name).casefold()] > 1]


def refuse_overwriting(inputs: Iterable[Path], outputs: Iterable[Path | None]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        stat = path.stat()
        return stat.st_dev, stat.st_ino

    taken = {identity(path) for path in inputs if path.exists()}
    for output in outputs:
        if output and output.exists() and identity(output) in taken:
            raise InputError(f"{output}: is an input, and would be overwritten by the output.")
