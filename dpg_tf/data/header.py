"""What the names in a label table's header mean."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from dpg_tf.aus import parse_au
from dpg_tf.labels import PRESENCE, Problems

TEXT_KEYS = ("subject", "video")
KEYS = (*TEXT_KEYS, "frame")
NUMBERING = ("face_id", "people")
BOX = ("face_x", "face_y", "face_width", "face_height")
MAX_POINTS = 1000


def standard_name(text: object) -> str | None:
    """The clean table's name for a header cell; None for a column that is not ours."""
    # R reads a byte-order mark as the start of the first name.
    name = re.sub(r"^(ï\.\.|X\.U\.FEFF\.)", "", str(text)).strip().lower()
    if name in KEYS:
        return name
    if (joined := re.sub(r"^face[ ._-]?", "face_", name)) in (*NUMBERING, *BOX):
        return joined
    if au := name.endswith(("_c", ".c", " c")) and parse_au(name[:-2]):
        return au + PRESENCE
    if point := re.fullmatch(r"([xy])[ ._-]?(\d{1,4})", name):
        return f"{point[1]}_{int(point[2])}"
    return parse_au(name)


class Vocabulary(NamedTuple):
    """The columns of one kind of table, by which its header is told from a title."""

    name_of: Callable[[str], str | None]
    """The standard name for a header cell; None for a column that is not known."""
    text: Collection[str]
    """The standard names of the columns that stay text, so that "001" and "NA" are names."""
    example: str
    """A typical header, for error messages."""

    def count_known(self, cells: Iterable[str]) -> int:
        return len(set(map(self.name_of, cells)) - {None})

    def text_places(self, header: Sequence[str]) -> list[int]:
        return [place for place, cell in enumerate(header) if self.name_of(cell) in self.text]


LABEL_COLUMNS = Vocabulary(standard_name, KEYS, "subject,video,frame,AU01,AU02")


def coordinate_names(points: int) -> list[str]:
    """The landmark columns of a clean table, in order."""
    return [f"{axis}_{point}" for axis in "xy" for point in range(points)]


def is_coordinate(name: str) -> bool:
    return name.startswith(("x_", "y_"))


def locate_columns(header: Sequence[str], labelled: bool, problems: Problems) -> dict[str, int]:
    """The position of each of our columns, by clean name and in the clean table's order."""
    spelt = [cell.strip() for cell in header]
    places: dict[str, int] = {}
    for place, cell in enumerate(spelt):
        name = standard_name(cell)
        if name is None or not (labelled or name in KEYS or is_coordinate(name)):
            continue
        if is_coordinate(name) and cell != cell.lower() and cell.lower() in spelt:
            continue  # OpenFace's X_0 is a 3-D point beside the 2-D x_0
        if name in places:
            problems.add(f"columns {spelt[places[name]]!r} and {cell!r} are both {name}; keep one")
        places[name] = place

    if labelled:
        problems.add(*_unread_aus(spelt, places))
    face = [*NUMBERING * ("face_id" in places), *BOX * (set(BOX) <= set(places))]
    ordered = {name: places[name] for name in (*KEYS, *face) if name in places}
    ordered |= {name: places[name] for name in sorted(places) if name.startswith("AU")}
    return ordered | _locate_landmarks(places, problems)


def _unread_aus(header: Sequence[str], places: dict[str, int]) -> list[str]:
    """Faults of columns that look like labels but would be passed over, such as "AU12L"."""
    faults = []
    for cell in header:
        match = re.fullmatch(r"(au[ ._-]?\d{1,2})(\D.*)", cell, re.IGNORECASE)
        presence = cell.lower().endswith(("_c", ".c", " c"))
        if match and not presence and parse_au(match[1]) not in places:
            faults.append(f"column {cell!r}: name it {parse_au(match[1])} if it holds intensities")
    return faults


def _locate_landmarks(places: dict[str, int], problems: Problems) -> dict[str, int]:
    numbers = {int(name[2:]) for name in places if is_coordinate(name)}
    if len(numbers) < 3:  # no shape, but perhaps a box: x1, y1, x2, y2
        return {}
    first = min(*numbers, 1)  # MATLAB and R count points from 1
    points = max(numbers) - first + 1
    if points > MAX_POINTS:
        problems.add(f"{points:,} landmarks are more than the limit of {MAX_POINTS:,}")
        return {}
    given = {name: f"{name[0]}_{int(name[2:]) + first}" for name in coordinate_names(points)}
    if absent := [name for name in given.values() if name not in places]:
        problems.add(f"{len(absent)} landmark columns are missing: {', '.join(absent[:10])}")
        return {}
    return {name: places[spelt] for name, spelt in given.items()}
