"""Action units: their names, their scale, and the sets that the benchmarks code."""

import re

MAX_LEVEL = 5
LEVELS = MAX_LEVEL + 1
UNKNOWN_CODE = 9

_DESCRIPTIONS = {
    1: "Inner brow raiser",
    2: "Outer brow raiser",
    4: "Brow lowerer",
    5: "Upper lid raiser",
    6: "Cheek raiser",
    7: "Lid tightener",
    9: "Nose wrinkler",
    10: "Upper lip raiser",
    11: "Nasolabial deepener",
    12: "Lip corner puller",
    13: "Sharp lip puller",
    14: "Dimpler",
    15: "Lip corner depressor",
    16: "Lower lip depressor",
    17: "Chin raiser",
    18: "Lip pucker",
    20: "Lip stretcher",
    22: "Lip funneler",
    23: "Lip tightener",
    24: "Lip pressor",
    25: "Lips part",
    26: "Jaw drop",
    27: "Mouth stretch",
    28: "Lip suck",
    43: "Eyes closed",
    45: "Blink",
}


def au_name(number: int) -> str:
    """The standard name: 1 gives "AU01"."""
    return f"AU{number:02d}"


def au_number(name: str) -> int:
    """The number in a standard name: "AU01" gives 1."""
    return int(name[2:])


def parse_au(text: str) -> str | None:
    """The standard name for "au1", "AU 01" or "AU01_r"; None if `text` names no intensity."""
    match = re.fullmatch(r"au[ ._-]?(\d{1,2})(?:[ ._]r)?", text.strip(), re.IGNORECASE)
    return au_name(int(match[1])) if match else None


def describe(name: str) -> str:
    """The name with its FACS description, such as "AU12 Lip corner puller"."""
    return f"{name} {_DESCRIPTIONS.get(au_number(name), '')}".rstrip()


DISFA_AUS = tuple(map(au_name, (1, 2, 4, 5, 6, 9, 12, 15, 17, 20, 25, 26)))
BP4D_AUS = tuple(map(au_name, (6, 10, 12, 14, 17)))
OPENFACE_AUS = tuple(map(au_name, (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)))
ALL_AUS = tuple(sorted({*DISFA_AUS, *BP4D_AUS}))
DEFAULT_AUS = tuple(sorted({*ALL_AUS, *map(au_name, (7, 18, 23, 24, 28, 45))}))

FACE_PARTS = ("brows", "eyes", "mouth")
# The AUs that one half of the face can show alone.
SIDED_AUS = tuple(map(au_name, (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 20, 45)))


def face_part(name: str) -> str:
    """The part of the face that must be visible for an AU to be measured."""
    number = au_number(name)
    return "brows" if number <= 4 else "mouth" if 10 <= number < 40 else "eyes"
