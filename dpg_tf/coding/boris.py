"""Reads BORIS's exports of tabular and aggregated events, of versions 7 to 10."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dpg_tf.coding.annotations import Document, Media, Tier, clock
from dpg_tf.coding.sheets import Rows, cell_at, to_seconds
from dpg_tf.labels import Problems

# By their letters alone, in lower case.
_COLUMNS = {
    "observationid": "observation",
    "source": "source",
    "mediafile": "file",
    "mediafilepath": "file",
    "mediafilename": "file",
    "mediadurations": "lengths",
    "totallength": "total",
    "timeoffsets": "offset",
    "subject": "subject",
    "behavior": "behavior",
    "behaviour": "behavior",
    "time": "time",
    "status": "status",
    "behaviortype": "status",
    "starts": "start",
    "stops": "stop",
}
_PLAYER = re.compile(r"player ?#(\d+):? *", re.IGNORECASE)
_NOTHING = ("", "na", "nan", "none", "not found", "no focal subject")
# BORIS ends a state this long before the one that replaces it starts.
_SWITCH_SECONDS = 0.001

Event = dict[str, str]
"""A row's cells by the names in `_COLUMNS`, with its `modifiers` and its `row` number."""


def read_boris(path: Path, rows: Rows) -> list[Document]:
    """A document for each observation; none if the rows are no such export."""
    observations: dict[str, list[Event]] = defaultdict(list)
    for event in _events(rows):
        observations[event.get("observation", "")].append(event)
    problems, documents = Problems(path), []
    for name, events in observations.items():
        documents.append(document := Document(path, name, ethogram=True))
        _add_media(document, events, problems)
        for event, start, end in _intervals(events, problems):
            tier = Tier(event["behavior"], event.get("subject", ""))
            document.add(tier, start, end, event["modifiers"])
    problems.raise_any()
    return documents


def _key(cell: str) -> str:
    return re.sub("[^a-z]", "", cell.lower())


def _events(rows: Rows) -> Iterator[Event]:
    """Before version 8, tabular events have the observation's facts above their header."""
    places: dict[str, int] = {}
    facts: Event = {}
    modifiers: list[int] = []
    for number, row in enumerate(rows, 1):
        keys = [_key(cell) for cell in row] if not places or "behavio" in str(row).lower() else []
        # An independent variable may be called "subject" or "time" too, and comes earlier.
        named = {_COLUMNS[key]: place for place, key in enumerate(keys) if key in _COLUMNS}
        label = _key(cell_at(row, 0))
        if "behavior" in named and ("time" in named or {"start", "stop"} <= set(named)):
            places = named
            modifiers = [place for place, key in enumerate(keys) if "modifier" in key]
        elif label == "observationid" and len(named) < 2:
            places, facts = {}, {"observation": cell_at(row, 1)}
        elif not places and label == "timeoffsets":
            facts["offset"] = cell_at(row, 1)
        elif not places and (player := _PLAYER.fullmatch(cell_at(row, 0))):
            facts["source"] = f"{facts.get('source', '')}|player #{player[1]}:{cell_at(row, 1)}"
        elif places and cell_at(row, places["behavior"]):
            event = {name: cell_at(row, place) for name, place in places.items()}
            if event.get("status") == "":  # version 7's rows can be a cell longer than its header
                event["status"] = cell_at(row, places["status"] + 1)
            for name in ("subject", "source", "file"):
                if event.get(name, "").lower() in _NOTHING and event.get(name) != "NA":
                    event.pop(name, None)
            own = (part for place in modifiers for part in cell_at(row, place).split("|"))
            chosen = "|".join(part for part in own if part.strip().lower() not in _NOTHING)
            yield facts | event | {"modifiers": chosen, "row": str(number)}


def _add_media(document: Document, events: list[Event], problems: Problems) -> None:
    """The first player's videos play in turn. Other players show the same time."""
    first = events[0]
    offset = to_seconds(first.get("offset") or "0")
    if math.isnan(offset):
        problems.add(f"row {first['row']}: the time offset {first['offset']!r} is no time")
    parts = _PLAYER.split(first.get("source", ""))
    listed = zip(parts[1::2], parts[2::2], strict=True) if parts[1:] else [("1", parts[0])]
    names = [name for player, own in listed if player == "1" for name in re.split("[;|]", own)]
    names = [name.strip() for name in names if name.strip().lower() not in _NOTHING]
    lengths = [to_seconds(length) for length in first.get("lengths", "").split("|")[0].split(";")]
    if not names:  # the old aggregated export names only the videos that have events
        in_order = sorted(events, key=lambda event: to_seconds(event.get("start", "0")))
        files = (_PLAYER.sub("", event.get("file", "")) for event in in_order)
        names = list({name: None for name in files if name.lower() not in _NOTHING})
        document.seconds = to_seconds(first.get("total", ""))
    if len(lengths) != len(names):
        lengths = [math.nan] * len(names)
    document.media = [Media((name,), -offset, at) for name, at in zip(names, lengths, strict=True)]
    document.media = document.media or [Media((), -offset)]
    document.playlist = len(names) > 1


def _intervals(events: list[Event], problems: Problems) -> list[tuple[Event, float, float]]:
    timed = []
    for event in events:
        names = ["start", "stop"] if "stop" in event else ["time"]
        times = [to_seconds(event[name]) for name in names]
        if event.get("status", "").upper() == "POINT":
            times = times[:1]
        if any(map(math.isnan, times)):
            cells = ", ".join(repr(event[name]) for name in names)
            problems.add_example("an event has no time", f"row {event['row']} ({cells})")
        else:
            timed.append((event, times[0], times[-1]))
    intervals = timed if "stop" in events[0] else list(_paired(timed, problems))
    starts = {(_whose(event), round(start, 3)) for event, start, _ in intervals}
    return [
        (event, start, end + _SWITCH_SECONDS * (start < end and _is_replaced(event, end, starts)))
        for event, start, end in intervals
    ]


def _whose(event: Event) -> str:
    return event.get("subject", "")


def _is_replaced(event: Event, end: float, starts: set[tuple[str, float]]) -> bool:
    return (_whose(event), round(end + _SWITCH_SECONDS, 3)) in starts


def _paired(
    timed: list[tuple[Event, float, float]], problems: Problems
) -> Iterator[tuple[Event, float, float]]:
    """Joins each START to its STOP: the one with the same modifiers, or else the only one open."""
    running: dict[tuple[str, str], list[tuple[Event, float]]] = defaultdict(list)
    for event, time, _ in sorted(timed, key=lambda at: (at[1], at[0].get("status") != "STOP")):
        status, own = event.get("status", "").upper(), running[_whose(event), event["behavior"]]
        same = [state for state in own if state[0]["modifiers"] == event["modifiers"]]
        if status == "POINT":
            yield event, time, time
        elif status == "START":
            own.append((event, time))
        elif status == "STOP" and (same or len(own) == 1):
            own.remove(state := (same or own)[0])
            yield *state, time
        else:
            fault = "a STOP has no START" if status == "STOP" else "is no START, STOP or POINT"
            problems.add_example(fault, _describe(event, time))
    for state in (state for own in running.values() for state in own):
        problems.add_example("a START has no STOP", _describe(*state))


def _describe(event: Event, time: float) -> str:
    return f"row {event['row']} ({event['behavior']!r} at {clock(time)})"
