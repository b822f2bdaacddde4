"""What a document's tiers say: who is coded, for which AUs, and when."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from dpg_tf.aus import MAX_LEVEL, au_name, au_number, describe
from dpg_tf.coding.annotations import Annotation, Document, Tier, clock
from dpg_tf.coding.facs import PRESENT, Scores, parse_level, parse_score, parse_string
from dpg_tf.labels import Problems

log = logging.getLogger(__name__)

_AU_IN_NAME = re.compile(r"(?<![a-z])(?:[lr]?au|action[ _]?unit)[ ._-]?(\d{1,2})(?!\d)[lr]?", re.I)
_FILLER = r"left|right|[lr]|intensity|level|score|facs|presence"
_STRETCH_NAME = r"coded|coded stretch|coded interval"
_STRING_NAME = r"facs|aus?|action units?"
_INTENSITY_NAME = r"intensit\w*|level|strength"
# Their values, such as "2B", look like FACS.
_OTHER_NAME = r"(trial|block|condition|item|question|task|phase|scene|segment)s?|stimul\w*"


class Mark(NamedTuple):
    """One annotation's scores."""

    start: float
    end: float
    scores: Scores
    tier: Tier


@dataclass
class Person:
    """The coding of one person in one document.

    Attributes:
        name: The participant or subject; "" if there is none.
        face_id: From a name such as "face 1".
        tier_aus: The AUs that have a tier of their own, even an empty one.
        stretches: The annotations of a tier "coded".
    """

    name: str
    face_id: int | None = None
    marks: list[Mark] = field(default_factory=list)
    tier_aus: set[str] = field(default_factory=set)
    stretches: list[Annotation] = field(default_factory=list)
    has_strings: bool = False

    @property
    def aus(self) -> set[str]:
        """Those that are marked."""
        return {name for mark in self.marks for name in mark.scores if name.startswith("AU")}

    @property
    def span(self) -> tuple[float, float]:
        spans = [mark[:2] for mark in self.marks] + [own[:2] for own in self.stretches]
        return min(start for start, _ in spans), max(end for _, end in spans)


def read_people(
    document: Document, patterns: Sequence[str], presence: bool, problems: Problems
) -> tuple[list[Person], list[str]]:
    """The people who have AU coding, and the names of the tiers that hold none.

    With `patterns`, such as "AU*", only the tiers that match one are read.
    """
    tiers = {
        tier: annotations
        for tier, annotations in document.tiers.items()
        if not patterns or any(fnmatchcase(tier.name.lower(), own.lower()) for own in patterns)
    }
    stretches = [tier for tier in tiers if _is_called(tier, _STRETCH_NAME) and not _named(tier)]
    coding = [t for t in tiers if t not in stretches and (_named(t) or _has_strings(t, tiers[t]))]
    ratings = [t for t in tiers if t not in (*stretches, *coding) and _has_levels(t, tiers[t])]
    for tier in (*stretches, *coding, *ratings):
        tiers[tier] = [own for own in tiers[tier] if _is_timed(tier, own, problems)]

    presence = presence or _says_only_presence(document, {t: tiers[t] for t in (*coding, *ratings)})
    people: dict[tuple[str, int | None], Person] = {}
    for tier, who in _owners(coding).items():
        person = people.setdefault(who, Person(*who))
        person.marks += _marks(tier, tiers[tier], presence, problems)
        person.has_strings |= not _named(tier)
        person.tier_aus |= set(_named(tier) or ())
    for who, person in people.items():
        own = [
            t for t in (*stretches, *ratings) if _who(t) in (who, ("", None)) or len(people) == 1
        ]
        person.stretches = [span for tier in own if tier in stretches for span in tiers[tier]]
        for tier in (tier for tier in own if tier in ratings and not presence):
            person.marks += _rated(person.marks, tier, tiers[tier])
        _check_annotators(person, problems)
    others = [tier.name for tier in tiers if tier not in (*stretches, *coding, *ratings)]
    return [person for person in people.values() if person.marks or person.stretches], others


def _title(tier: Tier) -> str:
    """ELAN's users put the participant after an @."""
    return tier.name.partition("@")[0].strip()


def _is_called(tier: Tier, words: str) -> bool:
    return bool(re.search(rf"\b({words})\b", re.sub(r"[_\d]", " ", _title(tier)), re.IGNORECASE))


def _named(tier: Tier) -> Scores | None:
    """The AUs in a name such as "AU12 left", "12C" or "6+12"."""
    if scores := parse_string(_title(tier)):
        return scores
    numbers = _AU_IN_NAME.findall(_title(tier))
    return {au_name(int(number)): PRESENT for number in numbers} or None


def _has_strings(tier: Tier, annotations: list[Annotation]) -> bool:
    """Bare numbers count as AUs only on a tier whose name says so."""
    values = [own.value for own in annotations if own.value]
    strings = [value for value in values if parse_string(value) is not None]
    if _is_called(tier, _INTENSITY_NAME) or _is_called(tier, _OTHER_NAME):
        return False
    if _is_called(tier, _STRING_NAME):
        return bool(strings) or _title(tier).lower() == "facs"
    marked = any(re.search(r"AU|\d[A-E]|\d *\+", value.upper()) for value in strings)
    return marked and 2 * len(strings) > len(values)


def _has_levels(tier: Tier, annotations: list[Annotation]) -> bool:
    """Whether it gives the intensities of another tier's AUs."""
    letters = all(re.fullmatch("[A-E]?", own.value) for own in annotations)
    return _is_called(tier, _INTENSITY_NAME) or (bool(tier.parent) and letters)


def _is_timed(tier: Tier, annotation: Annotation, problems: Problems) -> bool:
    if math.isnan(annotation.start + annotation.end):
        problems.add_example(f"tier {tier.name!r}: not aligned with the video", _quote(annotation))
    elif annotation.end < annotation.start:
        problems.add_example(f"tier {tier.name!r}: ends before it starts", _quote(annotation))
    return annotation.start <= annotation.end


def _says_only_presence(document: Document, tiers: dict[Tier, list[Annotation]]) -> bool:
    """Whether the values are just 0 and 1, or repeat the number of their tier's AU."""
    values = {
        (own.value, *(_named(tier) or ["?"]))
        for tier, annotations in tiers.items()
        for own in annotations
        if own.value not in ("", "0", "?")
    }
    if {value for value, *_ in values} == {"1"} and all("?" not in own for own in values):
        log.warning(
            "%s: its only value is 1, which is taken as present; write A for a trace.", document
        )
        return True
    repeated = all(value.isdecimal() and [au_name(int(value))] == aus for value, *aus in values)
    return repeated and any(int(value) > MAX_LEVEL for value, *_ in values)


def _quote(annotation: Annotation) -> str:
    return f"{annotation.value[:60]!r} at {clock(annotation.start)}"


def _who(tier: Tier) -> tuple[str, int | None]:
    """The participant's name, and the face's id if either name gives one."""
    names = [tier.participant, tier.name.partition("@")[2].strip()]
    faces = [re.fullmatch(r"face[ _]?(?:id)?[ _]?(\d{1,9})", name, re.I) for name in names]
    name = next((name for name, face in zip(names, faces, strict=True) if name and not face), "")
    return name, next((int(face[1]) for face in faces if face), None)


def _owners(tiers: list[Tier]) -> dict[Tier, tuple[str, int | None]]:
    """Where an AU has several tiers, as "AU12_mother" and "AU12_child", their names tell whose."""
    owners = {tier: _who(tier) for tier in tiers}
    rests: dict[tuple, set[str]] = defaultdict(set)
    for tier in tiers:
        if not tier.parent and (aus := _named(tier)):
            rests[owners[tier], *aus].add(_rest_of_name(tier))
    split = {key[0] for key, own in rests.items() if len(own - {""}) > 1}
    by_name = {tier.name: tier for tier in tiers}
    for tier, (name, face_id) in list(owners.items()):
        if (name, face_id) in split:
            rest = _rest_of_name(by_name.get(tier.parent, tier))
            owners[tier] = _who(Tier("", f"{name} {rest}".strip()))
    named = set(owners.values()) - {("", None)}
    if len(named) == 1:  # the coder filled in the participant on some tiers only
        return dict.fromkeys(tiers, named.pop())
    return owners


def _rest_of_name(tier: Tier) -> str:
    if parse_string(_title(tier)):
        return ""
    rest = re.sub(r"[\W_]+", " ", _AU_IN_NAME.sub(" ", _title(tier)))
    glosses = [describe(au).partition(" ")[2] for au in _named(tier) or ()]
    words = "|".join(filter(None, [*glosses, _FILLER]))
    return " ".join(re.sub(rf"\b({words})\b", " ", rest, flags=re.IGNORECASE).split())


def _marks(
    tier: Tier, annotations: list[Annotation], presence: bool, problems: Problems
) -> list[Mark]:
    marks, named = [], _named(tier)
    meanings = {value: _scores(value, named) for value in {own.value for own in annotations}}
    if presence:
        meanings = {value: _as_presence(own, value, named) for value, own in meanings.items()}
    for annotation in annotations:
        if (scores := meanings[annotation.value]) is not None:
            marks.append(Mark(annotation.start, annotation.end, scores, tier))
        else:
            expected = "A-E, 0-5, ? or empty" if named else "a FACS string such as 6B+12C"
            problems.add_example(f"tier {tier.name!r}: expected {expected}", _quote(annotation))
    return marks


def _scores(value: str, named: Scores | None) -> Scores | None:
    if not named:
        # As BORIS's modifiers give it: the AU, and then its intensity.
        return parse_string(re.sub(r"(?<=\d)\|(?=[A-Ea-e0-5]$)", ":", value))
    scores = Scores()
    for au, level in named.items():
        if (score := parse_score(value, au)) is None:
            return (parse_string(value) or None) if len(named) > 1 else None
        scores[au] = level if score == PRESENT else score
    return scores


def _as_presence(scores: Scores | None, value: str, named: Scores | None) -> Scores | None:
    own = named if named and (scores is None or value == "9") else scores
    return own and {au: min(score, PRESENT) for au, score in own.items()}


def _rated(marks: list[Mark], tier: Tier, annotations: list[Annotation]) -> list[Mark]:
    """The levels of an intensity tier, each for the one annotation that it lies within."""
    unrated = sorted(
        (
            own
            for own in marks
            if PRESENT in own.scores.values() and tier.parent in ("", own.tier.name)
        ),
        key=lambda own: -own.start,
    )
    rated, begun = [], list[Mark]()
    for start, end, value in sorted(annotations):
        while unrated and unrated[-1].start <= start:
            begun.append(unrated.pop())
        begun = [own for own in begun if own.end >= start]
        around = [own for own in begun if own.end >= end]
        around = [own for own in around if (own.start, own.end) == (start, end)] or around
        if len(around) == 1 and (level := parse_level(value)) is not None:
            aus = [au for au, score in around[0].scores.items() if score == PRESENT]
            rated.append(Mark(start, end, dict.fromkeys(aus, level), tier))
    return rated


def _check_annotators(person: Person, problems: Problems) -> None:
    coders: dict[str, dict[str, str]] = defaultdict(dict)
    for mark in person.marks:
        for au in mark.scores if mark.tier.annotator and not mark.tier.parent else ():
            coders[au][mark.tier.annotator] = mark.tier.name
    if twice := [au for au in sorted(coders) if len(coders[au]) > 1 and au.startswith("AU")]:
        names = " and ".join(map(repr, coders[twice[0]].values()))
        problems.add(
            f"the tiers {names} code AU{au_number(twice[0])} of one person, by different "
            "annotators; choose one annotator's with --tiers"
        )
