"""Removing the control edges that order nothing, and the nodes that only pass edges on."""

from __future__ import annotations

from operator import attrgetter

from regraft.dialects.ordering import wiring
from regraft.dialects.ordering.dependences import Dependences
from regraft.dialects.ordering.needs import Need, in_order
from regraft.ir import traits as t
from regraft.ir.graph import Node, Value
from regraft.ir.plan import Edit, Move, Plan

_STAYS = t.INPUT | t.PSEUDO | t.FLOW | t.UNKNOWN | t.REFERENCE
_uses = attrgetter("uses")


def reduce(order: Dependences, node: Node) -> Plan | None:
    if not (node.controls or node.followers) or node.pins & (t.FED | t.RIGID):
        return None
    if node.followers and _only_orders(order, node) and (plan := _bypass(order, node)):
        return plan
    if node.followers and node.traits & t.JOIN and (plan := _bypass_conditional(order, node)):
        return plan
    return _thin(order, node) if node.controls else None


def _only_orders(order: Dependences, node: Node) -> bool:
    """Whether nothing needs what the node computes, or the effect that it has."""
    if any(map(_uses, node.outputs)) or node.traits & _STAYS or node.pins & t.KEPT:
        return False
    if node.traits & t.EFFECT:
        return bool(node.traits & t.DISPOSABLE)
    return not any(value.node.traits & t.REFERENCE for value in node.inputs)


def _bypass(order: Dependences, node: Node) -> Plan | None:
    """Join its followers to what it waits for; or, if that takes more edges, leave a barrier."""
    waits: list[Need] = wiring.tidied(order, in_order(order.needs.behind(node)), ())
    if any(wiring.hangs_on(order, need, node) for need in waits):
        return None
    plan = Plan(order.draft(node))
    plan.is_bypass = True
    move = Move(node, {})
    plan.moves = [move]
    sources = wiring.sources_of(order, plan.draft, waits, [node])
    before = len(node.inputs) + len(node.controls) + len(node.followers)
    if len(sources) * len(node.followers) <= before:
        move.successors = sources
    elif node.traits & t.GATHERS:
        return None
    else:
        move.new_root = order.dialect.make_barrier(plan.draft)
        move.new_root.controls, move.successors = dict.fromkeys(sources), [move.new_root]
    return plan


def _bypass_conditional(order: Dependences, join: Node) -> Plan | None:
    """One side or the other runs. If neither has an effect, their join waits only for the start."""
    if join.controls or join.pins & t.KEPT or any(value.uses for value in join.outputs):
        return None
    sides = [order.needs.of(value) for value in join.inputs]
    gates = [need for side in sides for need in side if isinstance(need, Value)]
    if len(gates) != sum(map(len, sides)) or not all(v.node.traits & t.BRANCH for v in gates):
        return None
    ports = sorted(sorted({v.port for v in gates if v in side}) for side in sides)
    starts = {(v.node.inputs[-1], order.needs.behind(v.node)) for v in gates}
    if ports != [[0], [1]] or len(starts) != 1 or any(v.node.pins & t.FED for v in gates):
        return None
    waits = wiring.tidied(order, in_order(starts.pop()[1]), ())
    plan = Plan(order.draft(join))
    plan.moves = [Move(join, {})]
    plan.is_unwrapping = True
    plan.moves[0].successors = wiring.edges(order, plan.draft, waits, (), [join])
    return plan


def _thin(order: Dependences, node: Node) -> Plan | None:
    # A join does not wait for all its inputs, and a caller's followers wait for no result.
    inputs = () if node.traits & (t.JOIN | t.RESULTS | t.CALLS | t.STEERS) else node.inputs
    waits = wiring.tidied(order, node.controls, inputs)
    plan = Plan(order.draft(node))
    controls = wiring.sources_of(order, plan.draft, waits, ())
    if len(controls) == len(node.controls) and all(source in node.controls for source in controls):
        return None
    plan.edits = [Edit(node, controls=controls)]
    return plan
