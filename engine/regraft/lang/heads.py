"""Which ops a pattern needs, read off its syntax. Most rules fail that, and are not compiled."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from regraft.ir import dtypes
from regraft.ir.ops import Op
from regraft.lang.scope import Scope
from regraft.lang.syntax import Syntax

Heads = frozenset[str] | None  # at least the ops at which a pattern can match; None for any

_WRAPPERS = ("capture", "field", "index", "shared")
_NOT_INPUTS = ("keyword", "rest", "star", "control")
_DEEPEST = 4  # named patterns within each other that are looked into


class Needed(NamedTuple):
    """The root is one of `root`, and for each set in `inputs` it has an input of such an op."""

    root: Heads
    inputs: list[frozenset[str]]

    def are_met(self, op: str, input_ops: Collection[str]) -> bool:
        is_root = self.root is None or op in self.root
        return is_root and not any(ops.isdisjoint(input_ops) for ops in self.inputs)


def needed(scope: Scope, root: Syntax, ops: Mapping[str, Op]) -> Needed:
    """`ops` gives each `for` variable its op."""
    root = unwrapped(root)
    is_op = root.kind == "call" and (root.text, len(root.parts)) not in scope.patterns
    found = _heads(scope, root, ops)
    inputs = (_heads(scope, part, ops) for part in root.parts if is_op and found is not None)
    return Needed(found, [heads for heads in inputs if heads is not None])


def unwrapped(term: Syntax) -> Syntax:
    while term.kind in _WRAPPERS:
        term = term.parts[0]
    return term


def _heads(
    scope: Scope, term: Syntax, ops: Mapping[str, Op], within: tuple[Syntax, ...] = ()
) -> Heads:
    """`within` holds the definitions of the named patterns that lead here."""
    term = unwrapped(term)
    name = term.text
    if term.kind == "either":
        options = [_heads(scope, option, ops, within) for option in term.parts]
        return None if None in options else frozenset().union(*filter(None, options))
    parameters = [part.text for part in within[-1].parts[0].parts] if within else ()
    if term.kind != "call" and (term.kind != "name" or name in parameters):
        return None
    definition = scope.patterns.get((name, len(term.parts)))
    if definition and not any(part.kind in _NOT_INPUTS for part in term.parts):
        body, within = definition.syntax.parts[1], (*within, definition.syntax)
        return _heads(scope, body, ops, within) if len(within) <= _DEEPEST else None
    if term.kind == "name" or name in ("_", "splat", "const") or name in dtypes.NAMED:
        return None
    if name in scope.families and name not in ops:
        return frozenset(group[0].name for group in scope.family(name))
    op = ops.get(name) or scope.op(name)
    return frozenset([op.name]) if op else None
