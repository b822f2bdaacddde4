"""Training subjects, recorded so that a name can be looked up but not read.

Each is stored as "salt:hash". Whoever can guess a name, such as SN001, can confirm the guess, just
as the overlap check does: this is pseudonymisation, and no anonymity.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

_HASHED = re.compile(r"[0-9a-f]{16}:[0-9a-f]{32}")


def hash_subjects(subjects: Iterable[str]) -> tuple[str, ...]:
    """The subjects' hashes, sorted. Those that are hashes already stay as they are."""
    entries = set(map(str, subjects))
    hashed = set(filter(_HASHED.fullmatch, entries))
    names = sorted(entries - hashed)
    salt = _hash("dpg_tf", "\n".join(names))[-16:]  # not random, so that training is repeatable
    return tuple(sorted(hashed | {_hash(salt, name) for name in names}))


def among(names: Iterable[str], subjects: Iterable[str]) -> list[str]:
    """Those of `names` that are in `subjects`, which may be hashes or names."""
    hashed = set(hash_subjects(subjects))
    salts = {entry.partition(":")[0] for entry in hashed}  # one for each round of training
    return [name for name in names if any(_hash(salt, name) in hashed for salt in salts)]


def recording_name(path: str | Path) -> str:
    """What stands for the people in unlabelled footage. It survives a move to another folder."""
    return f"{Path(path).name} of {Path(path).stat().st_size} bytes"


def _hash(salt: str, name: str) -> str:
    # A spreadsheet turns subject 007 into 7, and people retype S1 as s1.
    spelling = name.casefold().lstrip("0")
    return f"{salt}:{hashlib.sha256(f'{salt}:{spelling}'.encode()).hexdigest()[:32]}"
