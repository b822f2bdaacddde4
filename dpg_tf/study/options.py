"""The choices that decide a summary's figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dpg_tf.aus import au_name
from dpg_tf.errors import InputError
from dpg_tf.results.events import DEFAULT_LEVEL, check_event_level, check_min_duration

_RANGES = {"min_coverage": (0, 1), "min_confidence": (0, 1), "window": (1, 60), "max_lag": (0, 10)}


@dataclass(frozen=True)
class Options:
    """Each field is an option of `dpg summarize`, and a keyword of `dpg_tf.summarize`.

    Attributes:
        aus: Only these, such as [4, "AU12"]; by default all.
        combinations: Such as ["6+12"]. Each is as strong as its weakest AU.
        event_level: The intensity from which a frame is active, and which an episode must reach.
        min_duration: Seconds that an episode must last. By default 0.1, and none for AU45.
        min_coverage: Trials with less stay in `trials`, but are left out of the comparisons.
        min_confidence: Frames with less count as not measured.
        window, max_lag: Of synchrony, in seconds.
        allow_mixed: Accept tables whose values come from different models or settings.
    """

    aus: Sequence[int | str] | str = ()
    combinations: Sequence[str] | str = ()
    event_level: float = DEFAULT_LEVEL
    min_duration: float | None = None
    min_coverage: float = 0.5
    min_confidence: float = 0
    window: float = 4
    max_lag: float = 2
    allow_mixed: bool = False

    def __post_init__(self) -> None:
        check_event_level(self.event_level)
        check_min_duration(self.min_duration)
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"`{name}` must be from {low} to {high}. Received {value}.")

    def measures(self, available: Sequence[str]) -> list[str]:
        """The AUs and then the combinations, by names such as "AU12" and "AU06+AU12"."""
        chosen = [_standard_name(text, available) for text in _items(self.aus)] or available
        combined = [_standard_name(text, available) for text in _items(self.combinations)]
        return list(dict.fromkeys([*chosen, *combined]))


def _items(given: Sequence[int | str] | str) -> list[str]:
    text = ",".join(map(str, [given] if isinstance(given, int | str) else given))
    return [item.strip() for item in text.split(",") if item.strip()]


def _standard_name(text: str, available: Sequence[str]) -> str:
    parts = [re.fullmatch(r"\s*(?:au)?\s*(\d{1,2})(?:_r)?\s*", p, re.I) for p in text.split("+")]
    if not all(parts):
        raise InputError(f"Name an AU like 12, and a combination like 6+12. Received {text!r}.")
    aus = sorted({au_name(int(part[1])) for part in parts if part})
    if lacking := [au for au in aus if au not in available]:
        raise InputError(
            f"{text}: the results have no {' or '.join(lacking)}, only {', '.join(available)}."
        )
    return "+".join(aus)
