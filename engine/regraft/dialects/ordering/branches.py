"""Removing the side of a branch that a constant predicate never takes."""

from __future__ import annotations

from collections.abc import Container

from regraft.dialects.ordering import wiring
from regraft.dialects.ordering.dependences import Dependences
from regraft.dialects.ordering.needs import Need, in_order, node_in
from regraft.ir import traits as t
from regraft.ir.draft import Refusal
from regraft.ir.dtypes import I32
from regraft.ir.graph import Node, Value
from regraft.ir.plan import Edit, Move, Plan
from regraft.ir.tensor import Tensor
from regraft.ir.walk import reachable


def decide(order: Dependences, branch: Node) -> Plan | None:
    """The branch, and each join that is left with one input, becomes a plain forwarding node."""
    if len(branch.inputs) != 2:
        return None
    data, predicate = branch.inputs
    taken = _port_taken(order, branch)
    if taken is None:
        return None
    dead, joins = _dead_after(branch.outputs[1 - taken])
    plan = Plan(order.draft(branch))
    plan.doomed, plan.is_unwrapping = list(dead), True
    new_root = order.dialect.make_forward(plan.draft, [data])
    waits: list[Need] = [predicate, *branch.controls]
    new_root.controls = dict.fromkeys(wiring.edges(order, plan.draft, waits, [data], dead))
    moves = [Move(branch, {branch.outputs[taken]: new_root.outputs[0]}, new_root)]
    changes = []
    for join in joins:
        controls = [source for source in join.controls if source not in dead]
        live = [v for v in join.inputs if v.node not in dead and v is not branch.outputs[1 - taken]]
        if order.traits & t.EFFECT:
            controls += _effects_left_behind(order, join, live, dead)
        if len(live) == len(join.inputs):
            changes.append(Edit(join, controls=controls))
        else:
            moves.append(_narrowed(order, plan, join, live, controls))
    for move in moves:
        move.successors = [move.new_root] if move.new_root else []
    plan.moves, plan.edits = moves, changes
    return plan


def _port_taken(order: Dependences, branch: Node) -> int | None:
    predicate = branch.inputs[-1]
    decided = order.facts[predicate].const
    if decided is None or decided.shape or predicate.node.traits & t.STEERS:
        return None
    return int(bool(decided.array))


def _effects_left_behind(
    order: Dependences, join: Node, live: list[Value], dead: Container[Node]
) -> list[Node]:
    """An effect runs if a fetch needs it, even through a side that is not taken."""
    needs, flow = order.needs, order.flow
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
        decided = ((v, _port_taken(order, v.node)) for v in sides if v.node.traits & t.BRANCH)
        return node not in dead and all(taken in (None, v.port) for v, taken in decided)

    behind = reachable(in_order(needs.behind(join)), earlier)
    found = (node_in(need) for need in behind if need not in met)
    effects = [node for node in found if _changes_state(node) and runs(node)]
    is_in_loop = order.is_in_loop(join)
    if is_in_loop and effects:  # Needs say nothing of what comes before a loop.
        still_needed = reachable(
            (value.node for value in live),  # The way back through the loop passes the dead side.
            lambda node: [source for source in node.sources() if source not in dead],
        )
        effects = [effect for effect in effects if effect not in still_needed]
    for effect in effects:
        # No control edge may cross from one frame into another.
        if not flow.behind(effect) <= met if order.is_in_loop(effect) else is_in_loop:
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


def _narrowed(
    order: Dependences, plan: Plan, join: Node, live: list[Value], controls: list[Node]
) -> Move:
    value, index = join.outputs
    is_index_used = bool(index.uses or index.fetched)
    op = order.dialect.op(join.op)
    gates = set(order.flow.of_all(live))
    if len(live) == 1 and order.flow.of_all(controls) <= gates | order.flow.implied(gates):
        new_root = order.dialect.make_forward(plan.draft, live)
    elif op and len(live) > 1 and not is_index_used:
        (run,) = op.inputs
        attrs = {run.type_attr: order.facts.type_of(value), run.count_attr: len(live)}
        new_root = order.dialect.make(plan.draft, op, live, attrs)
    else:
        raise Refusal("control", f"`{join.name}` cannot do without its dead inputs", join)
    new_root.controls = dict.fromkeys(controls)
    values = {value: new_root.outputs[0]}
    if index.fetched:
        raise Refusal("protected", f"`{index.name}` is fetched", join)
    if is_index_used:
        position = Tensor.of(join.inputs.index(live[0]), I32)
        values[index] = order.dialect.make_constant(plan.draft, position)
        values[index].node.controls = {new_root: None}
    return Move(join, values, new_root)
