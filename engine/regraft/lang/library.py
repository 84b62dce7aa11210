"""Where named packs are: among the shipped ones, or offered by an installed package."""

from __future__ import annotations

import os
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


def is_shipped(path: Path) -> bool:
    return os.path.realpath(path).startswith(f"{SHIPPED}{os.sep}")


@cache
def renamed(dialect: str) -> dict[str, list[str]]:
    """For each shipped rule that once had other names, those. A line is `rule former…`."""
    table = SHIPPED / dialect / "renamed.txt"
    rows = map(str.split, table.read_text("utf-8").splitlines() if table.exists() else ())
    return {row[0]: row[1:] for row in rows if row and row[0] != "#"}


@cache
def installed() -> dict[str, Path]:
    """An entry point gives a pack its name, and names the package whose folder holds its file.

    The package is found but not imported: a pack is data, and loading one runs no code.
    """
    from importlib.machinery import PathFinder
    from importlib.util import find_spec

    found = {}
    for name, package in _entry_points().items():
        top, *below = package.split(".")
        spec = (PathFinder.find_spec(top) or find_spec(top)) if top.isidentifier() else None
        for folder in (spec and spec.submodule_search_locations) or ():
            if path := _packs_in(Path(folder, *below)).get(name):
                found[name] = path
    return found


def _entry_points() -> dict[str, str]:
    """This reads the metadata of every installed package, so a shipped pack never waits for it."""
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}


def find(name: str, dialect: str) -> Path | None:
    return shipped(dialect).get(name) or installed().get(name)


def why_absent(name: str) -> str:
    """A clause for a message, if a package offers a pack of that name and lacks its file."""
    package = _entry_points().get(name)
    return f"; it is offered, but `{package}` has no {name}.yaml or {name}.rules" if package else ""


def is_path(reference: str) -> bool:
    """Whether an `include` or an argument names a file, rather than a pack or a rule."""
    return reference.lower().endswith(SUFFIXES) or "/" in reference or "\\" in reference


@cache
def _packs_in(folder: Path) -> dict[str, Path]:
    """A YAML pack hides the rule file of its name, which it will usually include."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    named = (path for path in files if path.suffix in SUFFIXES and path.stem != "prelude")
    return {path.stem: path for path in named}
