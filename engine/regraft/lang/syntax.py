"""The syntax tree, of rules and of YAML alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class Syntax(NamedTuple):
    """`kind` is a rule's name in grammar/rules.lark, and `text` its named token if it has one."""

    kind: str
    text: str
    parts: tuple[Syntax, ...]
    start: int
    end: int

    @classmethod
    def from_json(cls, data: Any) -> Syntax:
        kind, text, parts, start, end = data
        # NamedTuple's own constructor would double the time that this takes.
        return tuple.__new__(cls, (kind, text, tuple(map(cls.from_json, parts)), start, end))

    @property
    def head(self) -> Syntax:
        """The span of the name that this starts with."""
        return self._replace(end=self.start + len(self.text))

    @property
    def tail(self) -> Syntax:
        """The span of the name that this ends with."""
        return self._replace(start=self.end - len(self.text))

    def walk(self) -> Iterator[Syntax]:
        stack = [self]
        while stack:
            yield (syntax := stack.pop())
            stack += reversed(syntax.parts)

    def mapped(self, change: Callable[[Syntax], Syntax]) -> Syntax:
        """This tree with `change` applied to each part, leaves first."""
        kind, text, parts, start, end = self
        changed = tuple([part.mapped(change) for part in parts])
        return change(self if changed == parts else Syntax(kind, text, changed, start, end))


# The kinds whose text is the name of a variable, if it is not that of a pattern or a constant.
NAMING = frozenset({"name", "typed", "capture", "rest", "let"})
