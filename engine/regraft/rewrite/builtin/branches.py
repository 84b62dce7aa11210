"""Removing the side of a branch that a constant predicate never takes."""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import partial

from regraft.ir import traits as t
from regraft.ir.draft import Refusal
from regraft.ir.dtypes import I32
from regraft.ir.graph import Node, Value
from regraft.ir.tensor import Tensor
from regraft.ir.walk import reachable
from regraft.lang.evaluate import Evaluator
from regraft.lang.values import Sketch
from regraft.rewrite import gate, wiring
from regraft.rewrite.build import Builder
from regraft.rewrite.needs import Need, in_order, node_in
from regraft.rewrite.plan import Change, Move, Plan
from regraft.rewrite.site import Site


def pruner(site: Site) -> Callable[[Node], Plan | None] | None:
    return partial(_decide, site) if site.traits & (t.BRANCH | t.CALLS) else None


def _decide(site: Site, branch: Node) -> Plan | None:
    """The branch, and each join that is left with one input, becomes a plain forwarding node."""
    if not branch.traits & t.BRANCH or len(branch.inputs) != 2:
        return None
    data, predicate = branch.inputs
    taken = _port_taken(site, branch)
    if taken is None:
        return None
    dead, joins = _dead_after(branch.outputs[1 - taken])
    plan = Plan(site.draft(branch))
    plan.doomed = list(dead)
    heir = site.dialect.make_forward(plan.draft, [data])
    waits: list[Need] = [predicate, *branch.controls]
    heir.controls = dict.fromkeys(wiring.edges(site, plan.draft, waits, [data], dead))
    moves = [Move(branch, {branch.outputs[taken]: heir.outputs[0]}, heir)]
    changes = []
    for join in joins:
        controls = [source for source in join.controls if source not in dead]
        live = [v for v in join.inputs if v.node not in dead and v is not branch.outputs[1 - taken]]
        if site.traits & t.EFFECT:
            controls += _effects_left_behind(site, join, live, dead)
        if len(live) == len(join.inputs):
            changes.append(Change(join, controls=controls))
        else:
            moves.append(_narrowed(site, plan, join, live, controls))
    for move in moves:
        move.successors = [move.heir] if move.heir else []
    plan.moves, plan.changes = moves, changes
    return gate.admit_flow(plan)


def _port_taken(site: Site, branch: Node) -> int | None:
    predicate = branch.inputs[-1]
    decided = site.facts[predicate].const
    if decided is None or decided.shape or predicate.node.traits & t.STEERS:
        return None
    return int(bool(decided.array))


def _effects_left_behind(
    site: Site, join: Node, live: list[Value], dead: Container[Node]
) -> list[Node]:
    """An effect runs if a fetch needs it, even through a side that is not taken."""
    needs, flow = site.needs, site.flow
    met = set(needs.of_all(live))
    met |= needs.implied(met)

    def earlier(need: Need) -> list[Need]:
        node = node_in(need)
        if need in met or node.pins & t.FED or (_changes_state(node) and runs(node)):
            return []
        return in_order(needs.behind(node))

    def runs(node: Node) -> bool:
        gates = set(flow.behind(node))
        sides = (v for v in gates | flow.implied(gates) if isinstance(v, Value))
        decided = ((v, _port_taken(site, v.node)) for v in sides if v.node.traits & t.BRANCH)
        return node not in dead and all(taken in (None, v.port) for v, taken in decided)

    behind = reachable(in_order(needs.behind(join)), earlier)
    found = (node_in(need) for need in behind if need not in met)
    effects = [node for node in found if _changes_state(node) and runs(node)]
    is_in_loop = site.is_in_loop(join)
    if is_in_loop and effects:  # Needs say nothing of what comes before a loop.
        still_needed = reachable((value.node for value in live), Node.sources)
        effects = [effect for effect in effects if effect not in still_needed]
    for effect in effects:
        # No control edge may cross from one frame into another.
        if not flow.behind(effect) <= met if site.is_in_loop(effect) else is_in_loop:
            raise Refusal("control", f"`{effect.name}` runs, and would be left behind", effect)
    return effects


def _changes_state(node: Node) -> bool:
    return node.traits & (t.EFFECT | t.DISPOSABLE) == t.EFFECT


def _dead_after(never: Value) -> tuple[dict[Node, None], list[Node]]:
    """The nodes that never run, and the joins that outlive some of their sources."""
    dead: dict[Node, None] = {}
    joins: dict[Node, None] = {}
    stack = list(never.uses)
    while stack:
        node = stack.pop()
        if node in dead:
            continue
        if node.traits & t.JOIN:
            entering = (value for value in node.inputs if not value.node.traits & t.NEXT)
            if not all(value is never or value.node in dead for value in entering):
                joins[node] = None
                continue
        dead[node] = None
        stack += node.dependents()
    for node in dead:
        if node.traits & t.STEERS and len(node.inputs) != 1:
            raise Refusal("control", f"{node.op} `{node.name}` runs even so", node)
    return dead, [join for join in joins if join not in dead]


def _narrowed(site: Site, plan: Plan, join: Node, live: list[Value], controls: list[Node]) -> Move:
    value, index = join.outputs
    is_index_used = bool(index.uses or index.fetched)
    op = site.dialect.op(join.op)
    gates = set(site.flow.of_all(live))
    if len(live) == 1 and site.flow.of_all(controls) <= gates | site.flow.implied(gates):
        heir = site.dialect.make_forward(plan.draft, live)
    elif op and len(live) > 1 and not is_index_used:
        builder = Builder(site, plan.draft, Evaluator(site.facts, {}, {}))
        heir = builder.node(Sketch(op, list(live), {}))
    else:
        raise Refusal("control", f"`{join.name}` cannot do without its dead inputs", join)
    heir.controls = dict.fromkeys(controls)
    values = {value: heir.outputs[0]}
    if index.fetched:
        raise Refusal("protected", f"`{index.name}` is fetched", join)
    if is_index_used:
        position = Tensor.of(join.inputs.index(live[0]), I32)
        values[index] = site.dialect.make_constant(plan.draft, position)
        values[index].node.controls = {heir: None}
    return Move(join, values, heir)
