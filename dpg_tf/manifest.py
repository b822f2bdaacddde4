"""Outputs that know their own checksums, so that a command replaces only what it wrote."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dpg_tf.errors import InputError
from dpg_tf.files import locked, scratch_beside, sha256, to_json

CHECKSUMS = "sha256"


class Manifest:
    """A JSON file that lists the checksums of itself and of the files written along with it.

        with open_manifest(path, overwrite) as manifest:
            with manifest.replacing([picture], fields, version) as drafts:
                draw(drafts[picture])

    The files lie in the manifest's folder or below it.

    Attributes:
        fields: What the file held when it was opened; empty if it was missing or no manifest.
    """

    def __init__(self, path: Path, overwrite: bool = False) -> None:
        self.path, self.overwrite = path, overwrite
        self.fields = _read(path)
        listed = self.fields.get(CHECKSUMS)
        # A renamed copy lists the original's files, which are not its own.
        own = listed if isinstance(listed, dict) and path.name in listed else {}
        self._checksums = {
            path.parent / name: checksum
            for name, checksum in own.items()
            if not Path(name).anchor and ".." not in Path(name).parts
        }

    @property
    def files(self) -> list[Path]:
        """Those that were written with it and are still there."""
        return [path for path in self._checksums if path != self.path and path.is_file()]

    def is_unchanged(self, path: Path) -> bool:
        if path not in self._checksums or not path.is_file():
            return False
        checksum = _own_checksum(_read(path), path) if path == self.path else sha256(path)
        return checksum == self._checksums[path]

    def check(self, paths: Sequence[Path], keep: Sequence[Path] = ()) -> list[Path]:
        """The files that `replacing` would remove. Refuses any that is not as it was written."""
        spared = {*paths, *keep}
        replaced = [*paths, *(path for path in self.files if path not in spared)]
        for path in [*replaced, self.path]:
            if path.is_dir():
                raise InputError(f"{path}: is a folder; give a file name.")
            if path.exists() and not self.overwrite and not self.is_unchanged(path):
                changed = path in self._checksums
                cause = "has changed since dpg wrote it" if changed else "is no known output of dpg"
                raise InputError(
                    f"{path}: {cause}, so it is kept. Move it, name another output, or replace it "
                    "with --overwrite."
                )
        return replaced

    @contextmanager
    def replacing(
        self,
        paths: Sequence[Path],
        fields: Mapping[str, Any],
        version: int,
        keep: Sequence[Path] = (),
    ) -> Iterator[dict[Path, Path]]:
        """Yield a draft for each of `paths`. If the block succeeds, they and `fields` are written.

        The block may still add to `fields`. Files of the earlier manifest go, but for `keep`.
        """
        self.check(paths, keep)
        with scratch_beside(paths[0] if paths else self.path, owner=self.path) as scratch:
            drafts = {path: scratch / f"{n}{path.suffix}" for n, path in enumerate(paths)}
            yield drafts
            checksums = {path: self._checksums[path] for path in keep}
            checksums |= {path: sha256(draft) for path, draft in drafts.items()}
            (scratch / "manifest").write_text(self._text(fields, version, checksums))
            replaced = self.check(paths, keep)  # they may have been edited meanwhile
            # In this order, no file ever stands beside a manifest that does not describe it.
            for path in replaced:
                path.unlink(missing_ok=True)
            (scratch / "manifest").replace(self.path)
            for path, draft in drafts.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(draft, path)

    def _text(self, fields: Mapping[str, Any], version: int, checksums: dict[Path, str]) -> str:
        listed = {
            path.relative_to(self.path.parent).as_posix(): checksum
            for path, checksum in checksums.items()
        }
        plain = json.loads(to_json({**fields, CHECKSUMS: listed}, version))
        plain[CHECKSUMS][self.path.name] = _own_checksum(plain, self.path)
        return to_json(plain, version)


@contextmanager
def open_manifest(path: Path, overwrite: bool = False) -> Iterator[Manifest]:
    """The manifest at `path`, which no other process writes until the block ends."""
    with locked(path):
        yield Manifest(path, overwrite)


def _read(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}


def _own_checksum(fields: dict[str, Any], path: Path) -> str:
    """Of all that a manifest says, except this checksum."""
    listed = fields.get(CHECKSUMS)
    others = {**listed, path.name: None} if isinstance(listed, dict) else None
    text = json.dumps({**fields, CHECKSUMS: others}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()
