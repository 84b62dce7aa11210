"""The names that a rule file can see: its own, those of the files it uses, and the prelude's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from regraft.errors import did_you_mean
from regraft.ir import dtypes
from regraft.ir.dialect import Dialect
from regraft.ir.ops import AttrSpec, Op
from regraft.lang import library
from regraft.lang.diagnostics import Diagnostic, Mistake, Source, Span
from regraft.lang.functions import FUNCTIONS, Function
from regraft.lang.syntax import Syntax

CONSTANTS: dict[str, Any] = {"true": True, "false": False, "inf": float("inf"), "nan": float("nan")}
_TABLES = ("patterns", "families", "defines", "params", "ops")


class Definition(NamedTuple):
    """A `pattern`, `family` or `define`, with the scope in which it was written."""

    syntax: Syntax
    scope: Scope


class Param(NamedTuple):
    spec: AttrSpec
    doc: str


class Scope:
    def __init__(
        self, source: Source, dialect: Dialect, functions: Mapping[str, Function] = FUNCTIONS
    ) -> None:
        self.source = source
        self.dialect = dialect
        self.functions = functions
        self.is_shared = False  # whether its file names other dialects too
        self.patterns: dict[tuple[str, int], Definition] = {}  # One is chosen by its arity too.
        self.families: dict[str, Definition] = {}
        self.defines: dict[str, Definition] = {}
        self.params: dict[str, Param] = {}
        self.ops: dict[str, Op] = {}
        self.checked_defines: dict[str, Any] = {}
        self._members: dict[tuple[str, tuple[str, ...]], list[tuple[Op, ...]]] = {}
        self._borrowed: set[int] = set()  # the definitions that give way to any other

    @cached_property
    def is_shipped(self) -> bool:
        return library.is_shipped(self.source.path)

    def use(self, other: Scope, at: Span) -> None:
        for table in _TABLES:
            mine = getattr(self, table)
            for key, item in getattr(other, table).items():
                if id(item) not in other._borrowed:
                    self.declare(mine, key, item, at)
                elif key not in mine:
                    mine[key] = item
                    self._borrowed.add(id(item))

    def borrow(self, other: Scope) -> None:
        """See the names of the prelude or of a pack, which may gain more in any release."""
        for table in _TABLES:
            mine = getattr(self, table)
            for key, item in getattr(other, table).items():
                if key not in mine:
                    mine[key] = item
                    self._borrowed.add(id(item))

    def declare(self, table: dict[Any, Any], key: Any, item: Any, at: Span) -> None:
        """A name may shadow a borrowed one, of whatever kind, but no other."""
        name = key if isinstance(key, str) else key[0]
        if table.get(key, item) is not item and not self.is_borrowed(table[key]):
            raise Mistake(at, "duplicate", f"`{name}` is defined twice")
        if table is self.ops:  # An op is looked for last.
            for other in (self.patterns, self.families, self.defines):
                self._unborrow(other, name)
        self._borrowed.discard(id(item))
        table[key] = item

    def _unborrow(self, table: dict[Any, Definition], name: str) -> None:
        for key in [key for key, item in table.items() if item.syntax.text == name]:
            if self.is_borrowed(table[key]):
                del table[key]

    def report(self, mistake: Mistake) -> Diagnostic:
        found = mistake.within(self.source)
        return found._replace(message=f"in {self.dialect.name}: " * self.is_shared + found.message)

    def is_borrowed(self, item: Any) -> bool:
        return id(item) in self._borrowed

    def is_defined(self, name: str) -> bool:
        """Whether a bare name stands for something here, and so is no variable."""
        if name == "none":
            return self.dialect.has_optional_inputs
        return name == "_" or name in CONSTANTS or name in self.params or (name, 0) in self.patterns

    @cached_property
    def pattern_names(self) -> frozenset[str]:
        """What may be called in a pattern, and is no op. Ask only once all is declared."""
        return frozenset(["_", "splat", "const", *(name for name, _ in self.patterns)])

    def is_constant(self, name: str) -> bool:
        """Whether it is a `define` with no parameters."""
        return name in self.defines and not self.defines[name].syntax.parts[0].parts

    def op(self, name: str) -> Op | None:
        local = name.removeprefix(f"{self.dialect.name}::")
        return self.ops.get(name) or self.dialect.op(local)

    def unknown_op(self, at: Syntax, others: Iterable[str] = ()) -> Mistake:
        known = [*self.dialect.op_names(), *self.ops, *self.families, *others]
        # Among two thousand names, something is always a little like it. `Neg` is a better guess
        # for `Negate` than `NextAfter` is.
        stems = [name for name in known if len(name) > 2 and at.text.startswith(name)]
        hint = did_you_mean(at.text, known, 1, 0.75) or did_you_mean(at.text, stems, 1, 0.5)
        hint = hint or "; a custom op needs an `op` declaration"
        return Mistake(at.head, "unknown-op", f"unknown op `{at.text}`{hint}")

    def members(self, members: Syntax, within: tuple[str, ...] = ()) -> list[tuple[Op, ...]]:
        """The ops of `A | B` or the groups of ops of `(A, B) | (C, D)`, families opened."""
        groups: list[tuple[Op, ...]] = []
        for member in members.parts:
            if member.kind == "group":
                groups.append(tuple(self._one_op(part) for part in member.parts))
            elif member.text in self.families and member.text not in within:
                groups += self.family(member.text, within)
            else:
                groups.append((self._one_op(member),))
        return list(dict.fromkeys(groups))

    def family(self, name: str, within: tuple[str, ...] = ()) -> list[tuple[Op, ...]]:
        """A family may name the op that it is named after: `family Add = Add | AddV2`."""
        syntax, scope = self.families[name]
        if (name, within) not in scope._members:
            scope._members[name, within] = scope.members(syntax.parts[0], (*within, name))
        return scope._members[name, within]

    def _one_op(self, member: Syntax) -> Op:
        op = self.op(member.text)
        if op is None and member.text in self.families:
            raise Mistake(member, "unknown-op", f"the family `{member.text}` cannot stand here")
        if op is None:
            raise self.unknown_op(member)
        return op


def type_named(name: Syntax) -> dtypes.DType:
    if name.text not in dtypes.NAMED:
        hint = did_you_mean(name.text.replace("float", "f").replace("int", "i"), dtypes.NAMED, 1)
        hint = did_you_mean(name.text, ["const"], 1) or hint
        raise Mistake(name.head, "unknown-type", f"unknown type `{name.text}`{hint}")
    return dtypes.NAMED[name.text]
