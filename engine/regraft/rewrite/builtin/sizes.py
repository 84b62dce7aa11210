"""Merging computations of sizes that differ in form, and provably give the same numbers."""

from __future__ import annotations

from collections.abc import Hashable

from regraft.ir import traits as t
from regraft.ir.graph import Node, Value
from regraft.ir.plan import Finder, Move, Plan
from regraft.ir.walk import reachable
from regraft.rewrite import gate
from regraft.rewrite.context import Context

NOT_A_SIZE = t.CONSTANT | t.INPUT | t.PSEUDO | t.FLOW | t.EFFECT | t.UNIQUE | t.UNKNOWN
_MOST_MEASURED = 32  # nodes in one pass, since finding all that comes after one takes a walk


def merger(context: Context) -> Finder:
    return _EqualSizes(context).merge


class _EqualSizes:
    """A size gives way to the first equal one, if that measures only what comes before it anyway.

    Otherwise a run would need inputs, or meet errors, that it did not before.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._firsts: dict[Hashable, Value] = {}
        self._after: dict[Node, dict[Node, None]] = {}

    def merge(self, node: Node) -> Plan | None:
        context = self._context
        if not self._is_size(node):
            return None
        (value,) = node.outputs
        fact = context.facts[value]
        if fact.const is not None or None in (fact.elements or ()):
            return None
        key = (fact, context.dialect.placement(node), context.order.region(value))
        first = self._firsts.setdefault(key, value)
        if not first.node.alive:
            first = self._firsts[key] = value
        if first is value:
            return None
        behind = reachable([first.node], lambda n: n.sources() if self._is_step(n) else ())
        if not all(self._is_step(n) or self._precedes(n, node) for n in behind):
            return None
        plan = Plan(context.draft(node), [Move(node, {value: first})])
        plan.dropped = [(node, source) for source in node.inputs]
        plan.is_acyclic = node not in behind
        return gate.admit(context, plan)

    def _is_size(self, node: Node) -> bool:
        if node.traits & NOT_A_SIZE or node.pins & t.FED or len(node.outputs) != 1:
            return False
        return self._context.facts[node.outputs[0]].elements is not None

    def _is_step(self, node: Node) -> bool:
        """Whether it is a part of the computation of a size, and not what that measures."""
        return self._is_size(node) or bool(node.traits & t.CONSTANT and not node.pins & t.FED)

    def _precedes(self, earlier: Node, later: Node) -> bool:
        if earlier not in self._after:
            if len(self._after) >= _MOST_MEASURED:
                return False
            self._after[earlier] = reachable([earlier], _dependents_in_one_run)
        after = self._after[earlier]
        return any(value.node in after for value in later.inputs)


def _dependents_in_one_run(node: Node) -> list[Node]:
    return [later for later in node.dependents() if not later.traits & t.NEXT]
