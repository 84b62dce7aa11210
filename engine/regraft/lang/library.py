"""Where named packs are: among the shipped ones, or offered by an installed package."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from pathlib import Path

SHIPPED = Path(import_module("regraft.packs").__path__[0]).resolve()
ENTRY_POINT_GROUP = "regraft.packs"
PACK_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (*PACK_SUFFIXES, ".rules")


def prelude(dialect: str) -> Path:
    return SHIPPED / dialect / "prelude.rules"


def shipped(dialect: str) -> dict[str, Path]:
    return _packs_in(SHIPPED / dialect)


@cache
def installed() -> dict[str, Path]:
    """An entry point gives a pack its name, and names the package whose folder holds its file.

    The package is found but not imported: a pack is data, and loading one runs no code.
    """
    from importlib.machinery import PathFinder
    from importlib.metadata import entry_points
    from importlib.util import find_spec

    found = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        top, *below = entry.module.split(".")
        spec = PathFinder.find_spec(top) or find_spec(top)
        for folder in (spec and spec.submodule_search_locations) or ():
            if path := _packs_in(Path(folder, *below)).get(entry.name):
                found[entry.name] = path
    return found


def find(name: str, dialect: str) -> Path | None:
    return shipped(dialect).get(name) or installed().get(name)


def is_path(reference: str) -> bool:
    """Whether an `include` or an argument names a file, rather than a pack or a rule."""
    return reference.endswith(SUFFIXES) or "/" in reference or "\\" in reference


@cache
def _packs_in(folder: Path) -> dict[str, Path]:
    """A YAML pack hides the rule file of its name, which it will usually include."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    named = (path for path in files if path.suffix in SUFFIXES and path.stem != "prelude")
    return {path.stem: path for path in named}
