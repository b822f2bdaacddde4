"""Videos' names: short ones to show, and which video a trial log means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from dpg_tf.results.read import common_end


def short_names(paths: Sequence[str]) -> list[str]:
    """Without the folders that all have in common."""
    parts = [_parts(path) for path in paths]
    shared = min(common_end(own[-2::-1], parts[0][-2::-1]) for own in parts)
    names = ["/".join(own[shared:]) for own in parts]
    return names if len(set(names)) == len(names) else list(paths)


def match_videos(names: Iterable[str], paths: Sequence[Sequence[str]]) -> dict[str, list[int]]:
    """For each of a log's names, the places of the recordings that fit it best: one if all is well.

    A name may lack its folders and extension, have the folders of another computer, and differ
    in letter case.

    Args:
        paths: For each recording, the paths that it goes by: its video's, and its table's.
    """
    by_stem = defaultdict(list)
    for place, own in enumerate(paths):
        for rank, parts in enumerate(map(_parts, own)):
            for stem in {parts[-1].casefold(), _stem(parts[-1]).casefold()}:
                by_stem[stem].append((place, -rank, parts))
    matches, folders = {}, {}
    closest: dict[int, int] = defaultdict(int)
    for name in names:
        given = _parts(name)
        stems = {given[-1].casefold(), _stem(given[-1]).casefold()}
        near = [candidate for stem in stems for candidate in by_stem[stem]]
        fits = [((*fit, rank), n) for n, rank, parts in near if (fit := _fit(given, parts))]
        best = max(fits)[0] if fits else (0,)
        matches[name], folders[name] = sorted({n for fit, n in fits if fit == best}), best[0]
        for place in matches[name]:
            closest[place] = max(closest[place], best[0])

    def is_outdone(name: str, place: int) -> bool:
        """So p2/a.mp4 is not taken for p1/a.mp4, which the log names too."""
        return folders[name] < min(closest[place], len(_parts(name)) - 1)

    return {name: [n for n in own if not is_outdone(name, n)] for name, own in matches.items()}


def _fit(given: Sequence[str], parts: Sequence[str]) -> tuple[int, ...]:
    """Greater for a closer fit, and empty for none."""
    mine, theirs = given[-1].casefold(), parts[-1].casefold()
    # The table clip.csv may stand for clip.mp4, but the video clip.avi is another one.
    is_table = re.search(r"\.(csv|tsv|parquet|xls.?|ods|gz)$", theirs)
    same_stem = _stem(mine) == (_stem(theirs) if is_table else theirs)
    if not (mine in (theirs, _stem(theirs)) or same_stem):
        return ()
    folders = common_end(list(map(str.casefold, given[:-1])), list(map(str.casefold, parts[:-1])))
    return folders, mine == theirs, not same_stem, given[-1] in (parts[-1], _stem(parts[-1]))


def _parts(path: str) -> list[str]:
    """Windows's separators count on any system, and macOS's decomposed accents are composed."""
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", path))
    return [part for part in parts if part not in ("", ".")] or [""]


def _stem(name: str) -> str:
    """The "1" of "take.1" is no extension."""
    return re.sub(r"(?<=.)\.(?=\d*[a-z])[a-z\d]{2,7}(\.gz)?$", "", name, flags=re.IGNORECASE)
