"""FACS notation: an AU's intensity as "C" or "3", and strings such as "6B+L12C".

A score is a level 0-5, `PRESENT` or `UNKNOWN`. Where scores overlap, the greatest holds.
"""

import re

from dpg_tf.aus import FACE_PARTS, au_name, face_part

PRESENT = 0.5
"""The AU is there, and its intensity was not coded."""
UNKNOWN = -1.0
EVERY_AU = "all"

Scores = dict[str, float]
"""By AU. `UNKNOWN` may also be given for a part of the face, or for `EVERY_AU`."""

_LEVELS = {
    **{str(level): level for level in range(6)},
    **{letter: level for level, letter in enumerate("ABCDE", 1)},
    **{"TRACE": 1, "SLIGHT": 2, "MARKED": 3, "PRONOUNCED": 3, "SEVERE": 4, "EXTREME": 4},
    "MAXIMUM": 5,
}
_ABSENT = r"0|AU ?0+|neutral|absent|none|no|false"
_UNKNOWN = r"\?+|NA|N/A|unknown|unscorable|uncodable|hidden|occluded|not visible"
_PRESENT = r"|X|Y|YES|TRUE|PRESENT|ONSET|APEX|PEAK|OFFSET"
_SIDE = r"LEFT|RIGHT|UNILATERAL|BILATERAL|BOTH|[LRU]"
_LEVEL = re.compile(
    rf"(?:(?:{_SIDE})[ _-]?)?({'|'.join(_LEVELS)})(?:[.,]0+)?(?:[ _-]?(?:{_SIDE}))?"
    r"(?: *\(.*\)| *[-=:] +[A-Z].*)?"
)
# Prefixes say where an action is: left, right, unilateral, asymmetric, top, bottom; M is movement.
_CODE = re.compile(
    r"(?:[LRUATBM] ?)??(?:A[UD][ ._-]?)?[LRUATBM]?(\d{1,2})(?!\d)"
    r"(?:[ _:=-]?([A-E])(?![A-KM-QS-Z\d])| ?[:=(] ?([0-5A-E])\)?)?[LR]?(?:$| *[+,;|&] *| +)"
)
# FACS's own codes for what cannot be seen.
_NOT_VISIBLE = dict(zip((70, 71, 72, 73, 74), (*FACE_PARTS, EVERY_AU, EVERY_AU), strict=True))


def parse_string(text: str) -> Scores | None:
    """The scores in a FACS string; None if it is none. Of two sides, the stronger counts."""
    if re.fullmatch(_ABSENT, text, re.IGNORECASE):
        return {}
    if re.fullmatch(_UNKNOWN, text, re.IGNORECASE):
        return {EVERY_AU: UNKNOWN}
    scores, place, text = Scores(), 0, text.upper()
    while place < len(text):
        if not (code := _CODE.match(text, place)):
            return None
        number, level, place = int(code[1]), code[2] or code[3], code.end()
        if number in _NOT_VISIBLE:
            scores[_NOT_VISIBLE[number]] = UNKNOWN
        elif number:
            au = au_name(number)
            scores[au] = max(scores.get(au, 0), _LEVELS[level] if level else PRESENT)
    return scores


def parse_level(text: str) -> int | None:
    """From "3" or "C", perhaps with a side or a gloss, as in "L C" and "C (marked)"."""
    match = _LEVEL.fullmatch(text.strip().upper())
    return _LEVELS[match[1]] if match else None


def parse_score(text: str, au: str) -> float | None:
    """The value of an annotation on the tier of `au`; None if it means nothing there.

    Of BORIS's modifiers, which stand between bars, those that are about other things are ignored.
    """
    parts = [text] if (_score(text, au) is not None) else re.split("[|,;+]", text)
    scores = {_score(part.strip(), au) for part in parts} - {None}
    if len(scores) > 1:
        scores.discard(PRESENT)
    return scores.pop() if len(scores) == 1 else None


def _score(text: str, au: str) -> float | None:
    if (level := parse_level(text)) is not None:
        return level
    if re.fullmatch(f"{_PRESENT}|{_SIDE}", text.upper()):
        return PRESENT
    scores = parse_string(text)
    if scores == {}:
        return 0
    if text == "9" or scores in ({EVERY_AU: UNKNOWN}, {face_part(au): UNKNOWN}):
        return UNKNOWN
    return scores[au] if scores and list(scores) == [au] else None
