"""Rules, from files and from text, and the user's functions that they may call."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from regraft import files
from regraft.api.models import StrPath
from regraft.errors import RuleError
from regraft.lang import library
from regraft.lang.functions import users
from regraft.lang.pack import Pack
from regraft.pipeline import loader

F = TypeVar("F", bound=Callable[..., Any])
Functions = Mapping[str, Callable[..., Any]] | None
Names = str | Iterable[str]


class Rules:
    """Rule files and packs that have been loaded and checked, to run on any number of models."""

    def __init__(self, _load: Callable[[str | None], Pack]) -> None:
        self._load = _load
        with files.guarding() as self._sources:
            self._first = _load(None)
        self._packs = {self._first.dialect: self._first}

    @property
    def names(self) -> list[str]:
        return [rule.name for rule in self._first.rules]

    def _pack(self, dialect: str) -> Pack:
        """A file may be for several dialects, and each has packs of the same names."""
        if dialect not in self._packs:
            with files.guarding(self._sources) as self._sources:
                self._packs[dialect] = self._load(dialect)
        for path in self._sources:
            files.source(path)
        return self._packs[dialect]


AnyRules = StrPath | Rules | Iterable[StrPath | Rules]


def load_rules(*sources: StrPath, dialect: str | None = None, functions: Functions = None) -> Rules:
    """Load packs by name and files by path. The dialect is the first file's, or else `tf`."""
    return _rules([_source(source) for source in sources], {}, dialect, functions)


def parse_rules(
    text: str, *, name: str = "rules", dialect: str | None = None, functions: Functions = None
) -> Rules:
    """Load `text` as the rule file `name`, or as a pack if that ends in `.yaml`.

    `dialect` is for a text that does not say.
    """
    path = Path(name if name.lower().endswith(library.SUFFIXES) else f"{name}.rules")
    if dialect and not re.search(r"(?m)^\s*dialect\b", text):
        text += f"\ndialect{':' * (path.suffix.lower() in library.PACK_SUFFIXES)} {dialect}"
    return _rules([path], {path: text}, dialect, functions)


def function(callee: F) -> F:
    """Mark a function as one that `--functions FILE.py` lets rules call."""
    users.mark(callee)
    return callee


def _rules(
    sources: Sequence[str | Path],
    texts: Mapping[Path, str],
    dialect: str | None,
    functions: Functions,
) -> Rules:
    own = users.functions_of(functions)
    return Rules(
        lambda wanted: loader.load(sources, dialect or wanted, loader.Loader(texts, functions=own))
    )


def chosen(rules: AnyRules, dialect: str) -> list[str | Path | Pack]:
    """As the engine takes them."""
    given = [rules] if isinstance(rules, str | PathLike | Rules) else rules
    return [one._pack(dialect) if isinstance(one, Rules) else _source(one) for one in given]


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _source(source: StrPath) -> str | Path:
    if isinstance(source, str) and re.search("->|→", source) and not os.path.exists(source):
        raise RuleError("that is the text of a rule, not a name or a path; `parse_rules` takes it")
    return source if isinstance(source, str) else Path(source)
