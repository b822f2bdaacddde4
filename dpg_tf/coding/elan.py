"""Reads ELAN documents (.eaf)."""

import math
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, parse

import numpy as np

from dpg_tf.coding.annotations import Document, Media, Tier
from dpg_tf.coding.eaf import FORMAT_VERSION, PROPERTY
from dpg_tf.errors import InputError
from dpg_tf.files import reading_json

_SECONDS = {"milliseconds": 0.001, "PAL-frames": 1 / 25, "NTSC-frames": 1001 / 30000}

Spans = dict[str, tuple[float, float]]
"""Start and end, by annotation id."""


def read_eaf(path: Path) -> Document:
    try:
        root = parse(path).getroot()
    except (ParseError, LookupError, ValueError) as error:  # the last two: an odd encoding
        raise InputError(f"{path}: is no whole ELAN file: {error}.") from None
    if root.tag != "ANNOTATION_DOCUMENT" or (header := root.find("HEADER")) is None:
        raise InputError(f"{path}: is XML, but no ELAN document.")
    document = Document(path)
    try:
        document.media = list(_media(header))
        _add_tiers(document, root, _SECONDS[header.get("TIME_UNITS", "milliseconds")])
    except KeyError as error:
        raise InputError(f"{path}: is damaged: {error} is missing or unknown.") from None
    except CycleError:
        raise InputError(f"{path}: is damaged: a tier is its own parent.") from None
    except ValueError as error:
        raise InputError(f"{path}: is damaged: {error}.") from None
    if stored := header.findtext(f"PROPERTY[@NAME='{PROPERTY}']"):
        with reading_json(path, FORMAT_VERSION, "an .eaf file of dpg", stored) as fields:
            document.people = fields["people"] and int(fields["people"])
            document.faces = {
                int(face): [(int(first), int(last), int(own)) for first, last, own in runs]
                for face, runs in fields["faces"].items()
            }
    return document


def _media(header: Element) -> Iterator[Media]:
    """The relative address comes first, as it still holds in a folder that was copied."""
    for link in header.iterfind("MEDIA_DESCRIPTOR"):
        addresses = filter(None, map(link.get, ("RELATIVE_MEDIA_URL", "MEDIA_URL")))
        if not link.get("MIME_TYPE", "").startswith("audio"):
            yield Media(tuple(addresses), int(link.get("TIME_ORIGIN") or 0) / 1000)
    if (old := header.get("MEDIA_FILE")) and header.find("MEDIA_DESCRIPTOR") is None:
        yield Media((old,))


def _add_tiers(document: Document, root: Element, unit: float) -> None:
    slots = {
        slot.attrib["TIME_SLOT_ID"]: unit * int(time)
        if (time := slot.get("TIME_VALUE"))
        else math.nan
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
    }
    elements = {tier.attrib["TIER_ID"]: tier for tier in root.iterfind("TIER")}
    parents = {name: tier.get("PARENT_REF", "") for name, tier in elements.items()}
    participants, spans = {"": ""}, Spans()
    graph = {name: [parent] * bool(parent) for name, parent in parents.items()}
    for name in TopologicalSorter(graph).static_order():
        element, parent = elements[name], parents[name]
        participants[name] = element.get("PARTICIPANT", "").strip() or participants[parent]
        tier = Tier(name, participants[name], parent, element.get("ANNOTATOR", "").strip())
        aligned = element.findall("ANNOTATION/ALIGNABLE_ANNOTATION")
        referring = element.findall("ANNOTATION/REF_ANNOTATION")
        spans |= _aligned_spans(aligned, slots) | _referring_spans(referring, spans)
        document.tiers[tier] = []
        for annotation in (*aligned, *referring):
            start, end = spans[annotation.attrib["ANNOTATION_ID"]]
            document.add(tier, start, end, annotation.findtext("ANNOTATION_VALUE", ""))


def _aligned_spans(annotations: list[Element], slots: dict[str, float]) -> Spans:
    """Unaligned slots get the times at which ELAN shows them: evenly between the aligned ones."""
    ends = {
        own.attrib["ANNOTATION_ID"]: (own.attrib["TIME_SLOT_REF1"], own.attrib["TIME_SLOT_REF2"])
        for own in annotations
    }
    following = dict(ends.values())
    for start in [slot for slot in following if not math.isnan(slots[slot])]:
        chain = [start, following.pop(start)]
        while math.isnan(slots[chain[-1]]) and chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        if len(chain) > 2:
            times = np.linspace(slots[start], slots[chain[-1]], len(chain))
            slots.update(zip(chain[1:-1], times[1:-1].tolist(), strict=True))
    return {name: (slots[start], slots[end]) for name, (start, end) in ends.items()}


def _referring_spans(annotations: list[Element], spans: Spans) -> Spans:
    """Those that subdivide one parent share its time evenly, in the order of their links."""
    children: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for own in annotations:
        before = own.get("PREVIOUS_ANNOTATION")
        name = own.attrib["ANNOTATION_ID"]
        children[own.attrib["ANNOTATION_REF"]][name] = [before] if before else []
    found = Spans()
    for parent, links in children.items():
        edges = np.linspace(*spans[parent], len(links) + 1).tolist()
        found.update(zip(TopologicalSorter(links).static_order(), pairwise(edges), strict=True))
    return found
