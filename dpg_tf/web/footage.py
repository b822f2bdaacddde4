"""The picture behind each of a table's frames, and the sound that goes with it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock

import av
import numpy as np

from dpg_tf.data.footage import frame_files
from dpg_tf.errors import InputError
from dpg_tf.faces.decode import is_photo, lazy_frames, read_image
from dpg_tf.faces.frame import Frame
from dpg_tf.faces.picture import Picture
from dpg_tf.faces.video import open_video
from dpg_tf.inference.sources import find_sources
from dpg_tf.web.seek import Seeker

_SOUND_LEAD_IN = 1.0  # seconds, as a seek may land late


class Footage:
    """A video, a photo, or a folder of photos in sequence.

    Args:
        frames, times: The table's frame numbers and timestamps, ascending.
        true_times: They are the video's own. OpenFace's assume a constant frame rate.
    """

    def __init__(self, path: Path, frames: np.ndarray, times: np.ndarray, true_times: bool) -> None:
        self._path, self._frames, self._times, self._true_times = path, frames, times, true_times
        self._lock = Lock()
        self._following: Iterator[Frame] = iter(())
        self._current: Frame | None = None

    def image(self, index: int) -> np.ndarray:
        """The upright RGB picture of the frame at this place in `frames`."""
        number = int(self._frames[index])
        if self._path.is_dir():
            return read_image(self._photos[number - 1])
        with self._lock:
            picture = None if is_photo(self._path) else self._seek(index)
            return np.asarray(self._play_to(index) if picture is None else picture)

    def sound(self, start: float, seconds: float, rate: int) -> np.ndarray:
        """Mono samples from the table's time `start`; empty if there is no sound."""
        if self._path.is_dir() or is_photo(self._path):
            return np.empty(0, np.float32)
        with self._lock:
            start += self._seeker.origin
        with open_video(self._path) as (container, _):
            samples = np.zeros(round(seconds * rate) * bool(container.streams.audio), np.float32)
            resampler = av.AudioResampler("flt", "mono", rate)
            with suppress(av.FFmpegError, ValueError):  # a video is worth watching without
                if start > _SOUND_LEAD_IN:
                    container.seek(int((start - _SOUND_LEAD_IN) * av.time_base))
                decoded = container.decode(audio=0) if len(samples) else ()
                at = None
                for piece in (piece for frame in decoded for piece in resampler.resample(frame)):
                    stated = round(((piece.time or 0) - start) * rate)
                    # Stamps are rounded, and following each would click.
                    at = stated if at is None or abs(stated - at) > rate / 50 else at
                    if at >= len(samples):
                        break
                    part = piece.to_ndarray()[0, max(-at, 0) : len(samples) - at]
                    samples[max(at, 0) :][: len(part)] = part
                    at += piece.samples
        return samples

    @cached_property
    def _photos(self) -> list[Path]:
        photos = sequence_photos(self._path)
        if len(photos) != self._frames[-1]:
            raise InputError(
                f"{self._path}: holds {len(photos):,} photos, and the table has "
                f"{self._frames[-1]:,} frames, so it is unknown which is which."
            )
        return photos

    @cached_property
    def _seeker(self) -> Seeker:
        return Seeker(self._path)

    @cached_property
    def _seek_times(self) -> np.ndarray | None:
        """Where each frame lies on the video's clock; None if that clock cannot be trusted."""
        if self._true_times:  # in joined files the stamps start over, and the table's time runs on
            last, seeker = len(self._times) - 1, self._seeker
            is_within = self._times[last] <= seeker.duration
            if is_within or seeker.picture(self._times[last], _slack(self._times, last)):
                return self._times
            return None
        times = self._seeker.packet_times()
        if not 0 < len(times) < 1.5 * self._frames[-1]:  # interlaced video has a packet a field
            return None
        return np.r_[times, math.nan][np.clip(self._frames - 1, 0, len(times))]

    def _seek(self, index: int) -> Picture | None:
        if (times := self._seek_times) is None or math.isnan(times[index]):
            return None
        repeat = index - int(np.searchsorted(times, times[index]))
        return self._seeker.picture(times[index], _slack(times, index), repeat)

    def _play_to(self, index: int) -> Picture:
        """Counts frames from the start, as prediction did: slow, but right for any file."""
        number = self._frames[index]
        if self._current is None or self._current.number > number:
            self._following, self._current = lazy_frames(self._path), None
        frame, self._current = self._current, None
        if frame is None or frame.number < number:
            frame = next((later for later in self._following if later.number >= number), None)
        if frame is None or frame.number != number:
            raise InputError(f"{self._path}: has no frame {number}.")
        self._current = frame
        is_off = abs(frame.timestamp - self._times[index]) > _slack(self._times, index)
        if self._true_times and is_off:
            raise InputError(f"{self._path}: is not the video that the table was made from.")
        return frame.picture


def sequence_photos(folder: Path) -> list[Path]:
    """In the order in which `dpg predict --sequence` takes them."""
    return [s.path for s in find_sources([folder]) if s.is_photo and s.path.parent == folder]


def label_keys(path: Path, frames: np.ndarray) -> tuple[list[str], np.ndarray]:
    """`video` and `frame` for a label table, which numbers a folder's photos by their names."""
    if path.is_dir():
        photos = sequence_photos(path)
        with suppress(InputError):
            if frame_files(path) == {n: photo.name for n, photo in enumerate(photos, start=1)}:
                return [str(path)] * len(frames), frames
        if frames.max(initial=0) > len(photos):
            raise InputError(f"{path}: has no frame {frames.max()}.")
        return [str(photos[frame - 1]) for frame in frames], np.ones_like(frames)
    return [str(path)] * len(frames), frames


def _slack(times: np.ndarray, index: int) -> float:
    """A third of the way to the nearest other time."""
    gaps = np.abs(times[max(index - 3, 0) : index + 4] - times[index])
    return float(gaps[gaps > 0].min(initial=0.1)) / 3
