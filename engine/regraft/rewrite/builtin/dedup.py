"""Common subexpression elimination (CSE): merging nodes that compute the same, by hashing."""

from __future__ import annotations

from collections.abc import Hashable

from regraft.ir import traits as t
from regraft.ir.draft import Refusal
from regraft.ir.graph import Node
from regraft.ir.plan import Finder, Move, Plan
from regraft.rewrite import gate
from regraft.rewrite.context import Context

ONE_OF_A_KIND = t.INPUT | t.PSEUDO | t.UNIQUE | t.UNKNOWN | t.ENTER | t.EXIT | t.NEXT


def merger(context: Context) -> Finder:
    """A pass meets sources first, so twins have the same inputs by the time that it meets them."""
    graph, meaning = context.graph, context.dialect.meaning
    met: dict[int, Node] = {}  # By hash: a key would keep dead weights in memory.

    def key_of(node: Node) -> Hashable:
        inputs = frozenset(node.inputs) if node.traits & t.COMMUTES else tuple(node.inputs)
        controls = frozenset(node.controls) if node.controls else None
        return node.op, meaning(graph, node), node.device, inputs, controls, len(node.outputs)

    def merge(node: Node) -> Plan | None:
        if node.pins & t.FED:
            return None
        key = key_of(node)
        slot = hash(key)
        while (twin := met.get(slot, node)) is not node and twin.alive:
            if key_of(twin) == key:
                break
            slot += 1
        else:
            met[slot] = node
            return None
        first, second = (node, twin) if node.position < twin.position else (twin, node)
        values = dict(zip(second.outputs, first.outputs, strict=True))
        plan = Plan(context.draft(second), [Move(second, values, first)])
        plan.is_merge = plan.is_acyclic = True
        met[slot] = first
        try:
            return gate.admit(context, plan)
        except Refusal:
            if any(value in context.order.overwritten for value in first.outputs):
                met[slot] = second  # A third twin may yet merge with this one.
            raise

    return merge
