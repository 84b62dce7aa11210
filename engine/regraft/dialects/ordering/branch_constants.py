"""Moving a constant into the one side of a branch that uses it."""

from __future__ import annotations

from regraft import limits
from regraft.dialects.ordering import wiring
from regraft.dialects.ordering.dependences import Dependences
from regraft.dialects.ordering.needs import Need
from regraft.ir import traits as t
from regraft.ir.graph import Node, Value
from regraft.ir.plan import Move, Plan


def move(order: Dependences, pivots: dict[Value, Node | None], branch: Node) -> Plan | None:
    """The constant waits for that side of a pivot: a branch of the predicate on itself."""
    if len(branch.inputs) != 2 or branch.followers or branch.pins:
        return None
    data, predicate = branch.inputs
    used = [value for value in branch.outputs if value.uses]
    if len(used) != 1 or not data.node.traits & t.CONSTANT or data is predicate:
        return None
    tensor = order.facts[used[0]].const
    if tensor is None or predicate.node.traits & (t.STEERS | t.REFERENCE):
        return None
    is_large = tensor.stored_bytes > limits.NODE_BYTES
    if is_large and (len(data.uses) > 1 or data.node.pins & t.KEPT):
        return None  # The file would hold it twice.
    if order.dialect.placement(data.node) != order.dialect.placement(branch):
        return None

    plan = Plan(order.draft(branch))
    pivot = _pivot(pivots, predicate)
    if pivot is None:
        op = order.dialect.op(branch.op)
        if op is None or not is_large:
            return None  # A pivot costs more than a small constant gains.
        typed = {op.inputs[0].type_attr: order.facts.type_of(predicate)}
        pivot = pivots[predicate] = order.dialect.make(plan.draft, op, [predicate] * 2, typed)
    constant = order.dialect.make_constant(plan.draft, tensor)
    waits: list[Need] = [pivot.outputs[used[0].port], *branch.controls, *data.node.controls]
    constant.node.controls = dict.fromkeys(wiring.sources_of(order, plan.draft, waits, [branch]))
    plan.moves, plan.is_unwrapping = [Move(branch, {used[0]: constant})], True
    return plan


def _pivot(pivots: dict[Value, Node | None], predicate: Value) -> Node | None:
    known = pivots.get(predicate)
    if predicate not in pivots or (known and not known.alive):
        branches = (user for user in predicate.uses if user.traits & t.BRANCH)
        plain = (node for node in branches if not node.controls and not node.pins & t.FED)
        known = pivots[predicate] = next((n for n in plain if n.inputs == [predicate] * 2), None)
    return known
