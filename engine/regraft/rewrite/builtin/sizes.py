"""Merging computations of sizes that differ in form, and provably give the same numbers."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property, lru_cache

from regraft.ir import traits as t
from regraft.ir.graph import Node, Value
from regraft.ir.plan import Finder, Move, Plan
from regraft.ir.walk import forward_sources, in_execution_order, post_order, reachable
from regraft.rewrite import gate
from regraft.rewrite.context import Context

NOT_A_SIZE = t.CONSTANT | t.INPUT | t.PSEUDO | t.FLOW | t.EFFECT | t.UNIQUE | t.UNKNOWN
_REMEMBERED = 32  # measured nodes, for each of which it is kept what does and does not follow it


def merger(context: Context) -> Finder:
    return _EqualSizes(context).merge


class _EqualSizes:
    """A size gives way to the first equal one, if that measures only what comes before it anyway.

    Otherwise a run would need inputs, or meet errors, that it did not before.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._firsts: dict[Hashable, Value] = {}
        self._follows = lru_cache(_REMEMBERED)(lambda earlier: {earlier: True})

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
        """Walks only what runs between the two. Edits since the pass began may hide a path."""
        places, follows = self._places, self._follows(earlier)
        placed = reachable([earlier], lambda node: () if node in places else node.sources())
        start = max(places.get(node, 0) for node in placed)

        def since(node: Node) -> list[Node]:
            return [n for n in forward_sources(node) if places.get(n, start) >= start]

        inputs = [value.node for value in later.inputs]
        for node in post_order(inputs, since, follows):
            follows[node] = any(map(follows.get, forward_sources(node)))
        return any(map(follows.get, inputs))

    @cached_property
    def _places(self) -> dict[Node, int]:
        return {node: at for at, node in enumerate(in_execution_order(self._context.graph))}
