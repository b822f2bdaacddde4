"""Cache keys: hashes of the data and the code that a cached file was made from."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_PACKAGE = __name__.partition(".")[0]


def fingerprint(*parts: object) -> str:
    """A hash of plain data."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


@cache
def code_key(*modules: str) -> str:
    """A hash of all that these modules of ours can run. Comments and layout do not count.

    It covers whatever they import from this package, however indirectly or late, the `weights`
    folders beside those modules, and the versions of the libraries that they import.
    """
    code: dict[str, str] = {}
    weights: set[Path] = set()
    libraries: set[str] = set()
    pending = set(modules)
    while pending:
        name = pending.pop()
        if (library := name.partition(".")[0]) != _PACKAGE:
            libraries.add(library)
        elif name not in code:
            source = _source(name)
            tree = _WithoutDocstrings().visit(ast.parse(source.read_bytes()))
            code[name] = ast.dump(tree)
            pending.update(_imports(tree))
            weights.update(source.parent.glob("weights/*"))
    providers = packages_distributions()
    return fingerprint(
        sorted(code.items()),
        [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(weights)],
        sorted((name, version(name)) for top in libraries for name in providers.get(top, ())),
    )


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _source(module: str) -> Path:
    path = _ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if _source(name).is_file() else str(node.module)
