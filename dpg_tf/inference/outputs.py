"""Where `dpg predict` writes each file."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dpg_tf.errors import InputError
from dpg_tf.inference.sources import OVERLAY, TIMELINE, Source
from dpg_tf.results.events import check_event_level, check_min_duration
from dpg_tf.results.write import FORMATS


@dataclass(frozen=True)
class Outputs:
    """What to write.

    Attributes:
        out: One table for all inputs (.csv or .parquet), or a folder for a table per input.
        format: That of a folder's tables.
        events: The intensity at which an episode counts, or None for no list of episodes.
        min_duration: The seconds that an episode must last, if not the default.
        eaf: Also write each video's episodes for ELAN.
        shard: (I, N), to do only every Nth input. I may count from 0 or from 1.
        overwrite: Do finished inputs again, and replace files that are edited or not ours.
    """

    out: Path
    format: str | None = None
    plot: bool = False
    overlay: bool = False
    events: float | None = None
    min_duration: float | None = None
    eaf: bool = False
    shard: tuple[int, int] | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.events is not None:
            check_event_level(self.events)
        check_min_duration(self.min_duration)
        if self.format not in (None, *FORMATS):
            raise InputError(f"`format` must be one of {FORMATS}. Received {self.format!r}.")
        if self.shard and not (self.shard[1] > 0 and 0 <= self.shard[0] <= self.shard[1]):
            raise InputError(f"`shard` must be (I, N) with I from 0 to N. Received {self.shard}.")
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

    def settings(self) -> dict[str, Any]:
        """For each kind of file beside the table, all that decides it; false for none."""
        rule = self.events if self.min_duration is None else [self.events, self.min_duration]
        return {
            "plot": self.plot,
            "overlay": self.overlay,
            "events": rule,
            "eaf": self.eaf and rule,
        }

    def files(self, sources: Sequence[Source], joined: bool) -> list[InputFiles]:
        files = []
        for source, name in zip(sources, unique_names(sources), strict=True):
            if self.is_folder:
                stem, table = self.out / name, self.out / f"{name}.{self.format or 'csv'}"
            else:
                stem, table = self.out.with_suffix("").joinpath(*[name] * joined), self.out
            files.append(InputFiles(source, table, stem))
        return files


@dataclass(frozen=True)
class InputFiles:
    """One input, its table, and the start of its pictures' paths."""

    source: Source
    table: Path
    stem: Path

    def pictures(self, settings: Mapping[str, Any]) -> dict[str, Path]:
        """By the setting that asks for each."""
        pictures = {"plot": Path(f"{self.stem}{TIMELINE}.png")} if settings.get("plot") else {}
        if settings.get("overlay"):
            kind = "png" if self.source.is_single_photo() else "mp4"
            pictures["overlay"] = Path(f"{self.stem}{OVERLAY}.{kind}")
        return pictures

    def eaf(self, settings: Mapping[str, Any]) -> Path | None:
        """ELAN plays only video files."""
        wanted = settings.get("eaf") and not self.source.is_photo and self.source.path.is_file()
        return Path(f"{self.stem}.eaf") if wanted else None


def extra_files(
    table: Path, inputs: Sequence[InputFiles], settings: Mapping[str, Any]
) -> list[Path]:
    """All the files beside a table that these settings ask for."""
    paths = [
        path for own in inputs for path in (*own.pictures(settings).values(), own.eaf(settings))
    ]
    return [*filter(None, paths), *[events_file(table)] * bool(settings.get("events"))]


def events_file(table: Path) -> Path:
    return table.with_suffix(".events.csv")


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
