"""Removing the control edges that order nothing, and the nodes that only pass edges on."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from regraft.ir import traits as t
from regraft.ir.graph import Node
from regraft.rewrite import gate, wiring
from regraft.rewrite.needs import Need, in_order
from regraft.rewrite.plan import Change, Move, Plan
from regraft.rewrite.site import Site

_STAYS = t.INPUT | t.PSEUDO | t.FLOW | t.UNKNOWN | t.REFERENCE


def reducer(site: Site) -> Callable[[Node], Plan | None]:
    return partial(_reduce, site)


def _reduce(site: Site, node: Node) -> Plan | None:
    if node.pins & (t.FED | t.RIGID):
        return None
    if node.followers and _only_orders(site, node) and (plan := _bypass(site, node)):
        return plan
    return _thin(site, node) if node.controls else None


def _only_orders(site: Site, node: Node) -> bool:
    """Whether nothing needs what the node computes, or the effect that it has."""
    if node.traits & _STAYS or node.pins & t.KEPT or any(value.uses for value in node.outputs):
        return False
    if node.traits & t.EFFECT:
        return bool(node.traits & t.DISPOSABLE)
    return not any(value.node.traits & t.REFERENCE for value in node.inputs)


def _bypass(site: Site, node: Node) -> Plan | None:
    """Join its followers to what it waits for; or, if that takes more edges, leave a barrier."""
    waits: list[Need] = wiring.tidied(site, in_order(site.needs.behind(node)), ())
    if any(wiring.hangs_on(site, need, node) for need in waits):
        return None
    plan = Plan(site.draft(node))
    plan.is_bypass = True
    move = Move(node, {})
    plan.moves = [move]
    sources = wiring.edges(site, plan.draft, waits, (), [node])
    before = len(node.inputs) + len(node.controls) + len(node.followers)
    if len(sources) * len(node.followers) <= before:
        move.successors = sources
    elif node.traits & t.GATHERS:
        return None
    else:
        move.heir = site.dialect.make_barrier(plan.draft)
        move.heir.controls, move.successors = dict.fromkeys(sources), [move.heir]
    return gate.admit(site, plan)


def _thin(site: Site, node: Node) -> Plan | None:
    # A join does not wait for all its inputs, and a caller's followers wait for no result.
    inputs = () if node.traits & (t.JOIN | t.RESULTS | t.CALLS | t.STEERS) else node.inputs
    waits = wiring.tidied(site, node.controls, inputs)
    plan = Plan(site.draft(node))
    controls = wiring.sources_of(site, plan.draft, waits, ())
    if len(controls) == len(node.controls) and all(source in node.controls for source in controls):
        return None
    plan.changes = [Change(node, controls=controls)]
    return gate.admit(site, plan)
