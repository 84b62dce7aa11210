"""Mending a rewrite: the control edges that keep its order."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import filterfalse

from regraft.dialects.ordering.dependences import Dependences
from regraft.dialects.ordering.needs import Need, in_order, is_gated, node_in
from regraft.ir import traits as t
from regraft.ir.draft import Draft
from regraft.ir.graph import Node, Value
from regraft.ir.plan import Move, Plan

_MOST_INHERITED = 32  # control inputs that users take over; past this, one node holds them


def wire(order: Dependences, plan: Plan, replaced: Collection[Node]) -> None:
    draft = plan.draft
    made = list(draft.nodes)
    waits = [] if plan.is_merge else _waits(order, plan, replaced)
    for move in plan.moves:
        if code := _hand_over(order, plan, move, waits):
            own = [move.new_root] if move.new_root and not move.values else waits
            new_root = order.forward(plan, move, code)
            new_root.controls = dict.fromkeys(edges(order, draft, own, new_root.inputs, replaced))
    if waits or order.traits & t.ENTER:
        results = {value.node for move in plan.moves for value in move.values.values()}
        for node in made:
            if node.traits & t.CONSTANT and node not in results:
                _keep_frame(order, plan, node, waits)
            elif all(v.node.alive or v.node.traits & t.CONSTANT for v in node.inputs):
                node.controls = dict.fromkeys(edges(order, draft, waits, node.inputs, replaced))


def _waits(order: Dependences, plan: Plan, replaced: Collection[Node]) -> list[Need]:
    """All that the replaced nodes waited for, and that the inputs of the result do not bring."""
    if not order.keeps_dropped_operands:
        return [source for node in replaced for source in node.controls]
    waits: list[Need] = []
    for _, value in plan.dropped:
        if value.node not in replaced:
            waits.append(value)
    for _, value in plan.consumed:
        if value.node in replaced:
            continue
        while value.node.traits & t.FORWARDS and not is_gated(value.node.inputs[0]):
            waits += value.node.controls
            value = value.node.inputs[0]
        waits += value.node.controls if value.node.traits & t.CONSTANT else [value]
    if plan.is_semantic and waits:
        waits = in_order(order.flow.of_all(waits))
    for node in replaced:
        waits += filterfalse(replaced.__contains__, node.controls)
    if len(plan.moves) > 1 or len(plan.moves[0].values) > 1:
        waits += _unevenly_needed(order, plan)
    return waits


def _unevenly_needed(order: Dependences, plan: Plan) -> list[Need]:
    """Each output of a node waits for all its inputs, but each of several results may not."""
    results = [value for move in plan.moves for value in move.values.values()]
    if len({value.node for value in results}) == 1:
        return []
    kept = [*results, *(value for node in plan.draft.nodes for value in node.inputs)]
    needs = order.flow if plan.is_semantic else order.needs
    everything = needs.of_all(value for value in kept if value.node.alive)
    if all(value.node.alive and needs.of(value) == everything for value in results):
        return []
    return in_order(everything)


def _hand_over(order: Dependences, plan: Plan, move: Move, waits: list[Need]) -> str | None:
    """Settle where a root's dependents go. If it takes a forwarding node, say for which guard."""
    if order.settle_name(plan, move):
        return "protected"
    if move.new_root:
        return None
    root, draft, results = move.root, plan.draft, list(move.values.values())
    if waits and any(value.node.alive for value in results):
        inherited = _thinned(order, waits, results if len(results) == 1 else ())
        if inherited and _is_too_much(move, len(inherited)):
            return "control"
        move.waits = sources_of(order, draft, inherited, plan.replaced)
    if root.followers and not move.stays:
        if any(is_gated(v) or v.node.traits & t.PSEUDO for v in results) and not order.tidies:
            return "control"
        after = _thinned(order, [*(value for value in results if value.node.alive), *waits], ())
        if any(hangs_on(order, need, root) for need in after):
            return "control"
        new = [value.node for value in results if not value.node.alive]
        move.successors = [*new, *sources_of(order, draft, after, plan.replaced)]
    return None


def _is_too_much(move: Move, waits: int) -> bool:
    """Whether users cannot inherit control inputs, or would have far more edges than before."""
    users = [user for old in move.values for user in old.uses]
    # A join ignores their deadness, and a caller would not wait for them. A lazy call would wait
    # for them even if it ignored that argument.
    if any(user.traits & (t.JOIN | t.RESULTS | t.LAZY) for user in users):
        return True
    return waits > _MOST_INHERITED or waits * len(users) > 4 * (waits + len(users))


def hangs_on(order: Dependences, need: Need, root: Node) -> bool:
    """Whether the root is the very node that a gated value would need to hang edges on."""
    if not isinstance(need, Value) or not is_gated(need) or not root.traits & t.FORWARDS:
        return False
    return root.inputs[0] is need and anchor_of(order, need, [root]) is None


def _keep_frame(order: Dependences, plan: Plan, constant: Node, waits: list[Need]) -> None:
    """A node without inputs is outside every loop, unless an edge puts it in one."""
    root = plan.moves[0].root
    if order.is_in_loop(root):
        kept = [v for node in plan.draft.nodes for v in node.inputs if v.node.alive]
        inside = _thinned(order, waits, ()) or _thinned(order, kept, ())
        constant.controls = dict.fromkeys(edges(order, plan.draft, inside[:1], (), plan.replaced))


# Control edges.


def edges(
    order: Dependences,
    draft: Draft,
    waits: Sequence[Need],
    inputs: Sequence[Value],
    going: Collection[Node],
) -> list[Node]:
    """The control inputs that make a node with `inputs` wait for `waits`. None is in `going`."""
    return sources_of(order, draft, _thinned(order, waits, inputs), going)


def sources_of(
    order: Dependences, draft: Draft, waits: Iterable[Need], going: Collection[Node]
) -> list[Node]:
    sources: dict[Node, None] = {}
    for need in waits:
        sources[need if isinstance(need, Node) else _source(order, draft, need, going)] = None
    return list(sources)


def _thinned(order: Dependences, waits: Sequence[Need], inputs: Iterable[Value]) -> list[Need]:
    if not waits:
        return []
    if order.tidies:
        return tidied(order, waits, [value for value in inputs if value.node.alive])
    given = {need for v in inputs for need in ((v,) if is_gated(v) else (v, v.node))}
    return [need for need in dict.fromkeys(waits) if need not in given]


def tidied(order: Dependences, waits: Iterable[Need], inputs: Iterable[Value]) -> list[Need]:
    """`waits` less those that order nothing. One that stands for a single need gives way to it."""
    needs = order.needs
    wanted = {wait: own for wait in waits if (own := needs.of(wait))}
    if not wanted:
        return []
    met = set(needs.of_all(inputs))
    unmet = set().union(*wanted.values()) - met
    if not unmet:
        return []
    if met or len(wanted) > 1:
        met |= needs.implied(met | unmet, among=unmet)
    kept: list[Need] = []
    for wait, own in wanted.items():
        left = own - met
        met |= left
        if len(left) == 1 and _can_hang_on(order, *left):
            kept += left
        elif left:
            kept.append(wait)
    return kept


def _can_hang_on(order: Dependences, need: Need) -> bool:
    return isinstance(need, Node) or anchor_of(order, need, ()) is not None


def _source(order: Dependences, draft: Draft, need: Value, going: Collection[Node]) -> Node:
    if not is_gated(need):
        return need.node
    planned = (n for n in draft.nodes if n.traits & t.FORWARDS and n.inputs == [need])
    anchor = anchor_of(order, need, going) or next((n for n in planned if not n.controls), None)
    if anchor is None:
        anchor = order.dialect.make_forward(draft, [need])
        anchor.device = need.node.device
    return anchor


def anchor_of(order: Dependences, value: Value, going: Collection[Node]) -> Node | None:
    """The first node that does nothing but forward a gated value, so that edges can hang on it."""
    known = order.anchors.get(value)
    if known and known.alive and known not in going and not known.controls:
        return known
    plain = (u for u in value.uses if u.traits & t.FORWARDS and not u.controls and u not in going)
    anchors = in_order(user for user in plain if not user.pins & t.FED)
    if not anchors:
        return None
    anchor = order.anchors[value] = node_in(anchors[0])
    return anchor
