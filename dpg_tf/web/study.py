"""The study under review, and what review keeps about it: its sample, and where videos went."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dpg_tf.errors import InputError
from dpg_tf.faces.decode import PHOTO_SUFFIXES, VIDEO_SUFFIXES, count_frames, is_photo
from dpg_tf.files import locked, reading_json, visible_files, write_json
from dpg_tf.study.names import match_videos
from dpg_tf.web.footage import sequence_photos
from dpg_tf.web.labels import Labels
from dpg_tf.web.videos import Video, list_videos

FORMAT_VERSION = 1
STATE, LABELS = "review.json", "review.labels.csv"

_MEDIA = PHOTO_SUFFIXES | VIDEO_SUFFIXES
_COUNT_SLACK = 0.02  # a file's own count of its frames may be a little off


class Study:
    def __init__(
        self, results: Path, trials: str | Path | None = None, labels: str | Path | None = None
    ) -> None:
        results = (
            results.parent.resolve() / results.name if results.is_file() else results.resolve()
        )
        self.name, self.videos = results.name, list_videos(results, trials)
        self.folder = results if results.is_dir() else results.parent
        self.labels = Labels(
            Path(labels).expanduser().resolve() if labels else self.folder / LABELS
        )
        self.by_key = {self.key_of(video): video for video in self.videos}
        for key, path in self.state()["locations"].items():
            if key in self.by_key and not self.by_key[key].is_found:
                self.by_key[key].path = (self.folder / path).resolve()

    def key_of(self, video: Video) -> str:
        """A name that holds when the study's folder is moved."""
        return self._relative(video.recorded)

    def state(self) -> dict[str, Any]:
        empty: dict[str, Any] = {"locations": {}, "aus": [], "sample": [], "unsure": {}}
        if not (self.folder / STATE).exists():
            return empty
        with reading_json(self.folder / STATE, FORMAT_VERSION, "a review's state") as fields:
            return {name: type(blank)(fields[name]) for name, blank in empty.items()}

    @contextmanager
    def changing_state(self) -> Iterator[dict[str, Any]]:
        with locked(self.folder / STATE):
            yield (state := self.state())
            write_json(self.folder / STATE, state, FORMAT_VERSION)

    def locate(self, video: Video, answer: str) -> int:
        """Finds a video, and all other missing ones that lie there too. Returns how many."""
        place = self.folder / Path(answer.strip(" \"'")).expanduser()
        if not place.exists():
            raise InputError(f"{place}: no such file or folder.")
        found = _find([other for other in self.videos if not other.is_found], place)
        taken = {other.path for other in self.videos}
        found = {other: path for other, path in found.items() if path not in taken}
        if place.is_file():
            found = {v: path for v, path in found.items() if path != place.resolve()}
            found[video] = place.resolve()
        if video not in found:
            raise InputError(f"{place}: holds no one file that is {video.name}. Name the file.")
        _check_length(video, found[video])
        with self.changing_state() as state:
            self.labels.move({other.path: path for other, path in found.items()})
            for other, path in found.items():
                other.path, state["locations"][self.key_of(other)] = path, self._relative(path)
        return len(found)

    def _relative(self, path: Path) -> str:
        same_drive = path.drive == self.folder.drive
        return (Path(os.path.relpath(path, self.folder)) if same_drive else path).as_posix()


def _find(videos: list[Video], place: Path) -> dict[Video, Path]:
    """By name, in a folder at any depth or beside a file. What is in doubt is left out."""
    near = visible_files(place) if place.is_dir() else place.parent.iterdir()
    files = [file for file in near if file.suffix.lower() in _MEDIA]
    paths = [*files, *{file.parent for file in files if is_photo(file)}]
    # A table that names no video stands for the one of its stem.
    names = [str(v.table.with_suffix("") if v.recorded == v.table else v.recorded) for v in videos]
    matches = match_videos(names, [[str(path)] for path in paths])
    claims = Counter(own[0] for own in matches.values() if len(own) == 1)
    return {
        video: paths[own[0]].resolve()
        for video, name in zip(videos, names, strict=True)
        if len(own := matches[name]) == 1 and claims[own[0]] == 1
    }


def _check_length(video: Video, path: Path) -> None:
    if not (path.is_dir() or path.suffix.lower() in _MEDIA):
        raise InputError(f"{path}: is no video or photo.")
    frames = int(video.open().frames[-1])
    stated = len(sequence_photos(path)) if path.is_dir() else count_frames(path)
    is_renamed = path.stem.casefold() != video.recorded.stem.casefold()
    if is_renamed and abs((stated or frames) - frames) > 2 * (frames > 1) + _COUNT_SLACK * frames:
        raise InputError(f"{path}: has {stated:,} frames, and the table has {frames:,}.")
