"""Finds a document's videos, and the time of each of their frames on the document's clock."""

import logging
import math
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
import pandas as pd

from dpg_tf.coding.annotations import Document, Media, clock
from dpg_tf.coding.elan import read_eaf
from dpg_tf.errors import InputError
from dpg_tf.faces.decode import VIDEO_SUFFIXES, lazy_frames
from dpg_tf.faces.frame import ASSUMED_FPS, IncompleteVideoError
from dpg_tf.files import visible_files
from dpg_tf.results.read import common_end

log = logging.getLogger(__name__)

_SOUND_SUFFIXES = (".wav", ".mp3", ".m4a", ".aif", ".aiff", ".flac")
_SLACK_SECONDS = 1.0  # players disagree about where a video ends, and its sound may outlast it


class Videos:
    """Looks for videos where a document says, then beside it, or else in `place`.

    Args:
        place: The video itself, or a folder that holds the videos at any depth.
        offset: Seconds to add to the annotations' times, in place of what the files say.
        alone: There is only one document, so a folder's only video must be its own.
    """

    def __init__(self, place: Path | None, offset: float | None, alone: bool) -> None:
        if place and not place.exists():
            raise InputError(f"{place}: no such file or folder.")
        self._place, self._offset, self._alone = place, offset, alone
        self._listing, self._times = cache(_videos_in), dict[Path, pd.DataFrame]()

    def frames(
        self, document: Document, person: str, first: float, last: float, whole: bool
    ) -> pd.DataFrame:
        """`video`, `frame`, `start` and `end` of the frames up to `last`, on the document's clock.

        `first` and `last` are the ends of the person's coding, which must lie within the video.
        With `whole`, it gives all frames.
        """
        parts, passed, media = [], 0.0, self._media(document, person)
        since, until = (-math.inf, math.inf) if whole else (first, last)
        for link in media:
            offset = self._offset_of(document, link, first) - passed
            if link.seconds <= since + offset and link is not media[-1]:
                passed += link.seconds
                continue
            video = self._find(document, link)
            own = self._frame_times(video, until + offset)
            parts.append(own.assign(start=own["start"] - offset, end=own["end"] - offset))
            passed += own["end"].iloc[-1] if math.isnan(link.seconds) else link.seconds
            if until < own["end"].iloc[-1] - offset:
                break
        frames = pd.concat(parts, ignore_index=True)
        start, end = frames["start"].iloc[0], frames["end"].iloc[-1]
        if first < start - _SLACK_SECONDS or last > end + _SLACK_SECONDS:
            raise InputError(
                f"is coded from {clock(first)} to {clock(last)}, but {video} "
                + (f"ends at {clock(end)}" if last > end else f"starts at {clock(start)}")
                + "; check the video, or give --video or --offset"
            )
        if document.playlist and not math.isnan(document.seconds):
            self._check_playlist(document)
        return frames

    def _check_playlist(self, document: Document) -> None:
        videos = [self._find(document, link) for link in document.media]
        seconds = sum(self._frame_times(video, math.inf)["end"].iloc[-1] for video in videos)
        if abs(seconds - document.seconds) > _SLACK_SECONDS * len(videos):
            raise InputError(
                "does not name all the videos of its observation, so their times are unknown; "
                "export tabular events instead"
            )

    def _media(self, document: Document, person: str) -> list[Media]:
        """A playlist, or the one video that shows the person."""
        source = document.file.with_name(f"{_stem(document.name or document.file.name)}.eaf")
        exported = document.offset_in_doubt and not document.media and source.is_file()
        media = [
            link
            for link in (read_eaf(source) if exported else document).media
            if not _name(link).lower().endswith(_SOUND_SUFFIXES)
        ]
        given = self._place if self._place and self._place.is_file() else None
        if document.playlist and given:
            raise InputError("has several videos in a row; give their folder as --video")
        if document.playlist or len(media) < 2:
            return media or [Media(())]
        word = rf"(?<![^\W_]){re.escape(given.stem if given else person)}(?![^\W_])"
        own = [link for link in media if re.search(word, _stem(_name(link)), re.IGNORECASE)]
        if (given or person) and len(own) == 1:
            return own
        log.warning(
            "%s: links several videos, and %s is taken to describe the first, %s.",
            *(document, person or "the coding", _name(media[0])),
        )
        return media[:1]

    def _offset_of(self, document: Document, link: Media, first: float) -> float:
        if self._offset is not None:
            return self._offset
        if document.offset_in_doubt and 0 < link.offset <= first:
            raise InputError(
                f"its video has an offset of {link.offset:g} s, and an export does not say whether "
                f"its times include that. Import the .eaf file, or give --offset {link.offset:g} "
                '(or --offset 0 if you chose "Add master media time offset")'
            )
        return link.offset

    def _find(self, document: Document, link: Media) -> Path:
        place, folder = self._place, document.file.parent
        paths = [path for address in link.addresses for path in _spellings(address)]
        if place and place.is_file():
            return _absolute(place)
        linked = next((folder / path for path in paths if os.path.isfile(folder / path)), None)  # noqa: PTH113 (Path raises on long names)
        if linked and not place:
            return _absolute(linked)
        videos = self._listing(place or folder, bool(place))
        names = [path.name for path in paths] or [document.name, document.file.name]
        found = _namesakes(videos, names, paths) or ([linked] if linked else [])
        if not (found or paths) and self._alone and len(videos) == 1:
            log.warning("%s: names no video, so it is taken to describe %s.", document, videos[0])
            found = videos
        if len(found) == 1:
            return _absolute(found[0])
        if found:
            raise InputError(f"its video could be {found[0]} or {found[1]}; give it as --video")
        cause = f"its video {paths[-1]} is not found" if paths else "names no video"
        raise InputError(f"{cause}; give the video or its folder as --video")

    def _frame_times(self, video: Path, until: float) -> pd.DataFrame:
        """Frames are decoded, since only then are they numbered as in prediction."""
        known = self._times.get(video)
        if known is None or (
            known.attrs["until"] < until and known["end"].iloc[-1] > known.attrs["until"]
        ):
            numbers, starts = np.array(list(_read_times(video, until))).T
            step = np.median(np.diff(starts)) if len(starts) > 1 else 1 / ASSUMED_FPS
            columns = {"frame": numbers.astype(np.int64), "start": starts}
            known = pd.DataFrame({"video": str(video), **columns})
            known["end"], known.attrs["until"] = np.r_[starts[1:], starts[-1] + step], until
            self._times[video] = known
        return known


def _read_times(video: Path, until: float) -> Iterator[tuple[int, float]]:
    try:
        for frame in lazy_frames(video):
            yield frame.number, frame.timestamp
            if frame.timestamp > until:
                return
    except IncompleteVideoError as error:
        log.warning("%s", error)


def _spellings(address: str) -> list[PurePosixPath]:
    """ELAN writes "file:" and the plain path; other programs percent-encode it."""
    path = re.sub(r"^file:(//localhost|//(?=/)|/(?=\.))?", "", address.replace("\\", "/"))
    path = re.sub(r"^/(?=[A-Za-z]:/)", "", path)
    return [PurePosixPath(spelling) for spelling in dict.fromkeys([path, unquote(path)])]


def _name(link: Media) -> str:
    return _spellings(link.addresses[0])[-1].name if link.addresses else ""


def _stem(name: str) -> str:
    return PurePosixPath(name).stem


def _absolute(video: Path) -> Path:
    return video.parent.resolve() / video.name


def _videos_in(folder: Path, deep: bool) -> list[Path]:
    files = visible_files(folder) if deep else folder.glob("[!.]*")
    return sorted(file for file in files if file.suffix.lower() in VIDEO_SUFFIXES)


def _namesakes(videos: list[Path], names: list[str], paths: Sequence[PurePosixPath]) -> list[Path]:
    """By whole name, or else without the extension, as a video may have been converted for ELAN.

    Of several, those whose folders are most like the linked one's.
    """
    for name in filter(None, names):
        found = [video for video in videos if video.name.lower() == name.lower()]
        stems = (name.lower(), _stem(name).lower())
        if found := found or [video for video in videos if video.stem.lower() in stems]:
            fits = [
                max(
                    (common_end(video.parent.parts, path.parent.parts) for path in paths), default=0
                )
                for video in found
            ]
            return [video for video, fit in zip(found, fits, strict=True) if fit == max(fits)]
    return []
