"""The one gate that every rewrite passes. Each guard raises `Refusal` with its skip code."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice
from operator import attrgetter

from regraft import limits
from regraft.ir import facts
from regraft.ir import traits as t
from regraft.ir.attrs import Attrs
from regraft.ir.draft import Refusal
from regraft.ir.graph import Node, Value
from regraft.ir.ops import Op
from regraft.ir.plan import Plan
from regraft.ir.walk import first_awaited
from regraft.rewrite.commit import release
from regraft.rewrite.context import Context

_COSTS_NOTHING = t.CONSTANT | t.FORWARDS | t.GATHERS
_EFFECTFUL = t.EFFECT | t.UNIQUE
_node_of = attrgetter("node")

Pairs = list[tuple[Value, Value]]  # each value that is replaced, with what replaces it


def admit(context: Context, plan: Plan) -> Plan:
    """Refuse the plan, or complete it with the edges and names that it must keep."""
    replaced = plan.replaced
    if plan.is_unwrapping:
        return _admit_unwrapping(plan, replaced)
    if not replaced and not plan.draft.nodes and not plan.inspected:
        return plan  # It edits nodes that stay, and every value is what it was.
    context.order.check_reads(plan, replaced)
    if plan.is_bypass:
        _pins(plan, replaced)
        return plan  # Nothing takes its value, and the order has seen to its edges.
    traits, is_several = 0, len(replaced) > 1 or plan.borrowed
    for node in (*replaced, *plan.draft.nodes):
        traits |= node.traits
    if traits & _EFFECTFUL and not plan.is_semantic:
        _effects(context, plan, replaced)
    if traits & t.FLOW or is_several:
        context.order.check_flow(plan, replaced)
    if is_several:
        _devices(context, plan, replaced)
    _pins(plan, replaced)
    pairs = plan.values
    is_same = plan.is_merge or _shapes(context, plan, pairs)
    _types(context, plan, pairs, replaced)
    _sharing(context, plan, replaced)
    if plan.moves and not plan.is_acyclic:
        _cycles(plan, pairs, replaced)
    if not is_same:
        _pass_on_facts(context, pairs)
    if plan.moves:
        context.order.wire(plan, replaced)
    return plan


def _admit_unwrapping(plan: Plan, roots: Collection[Node]) -> Plan:
    """The same nodes run on the same buffers, and bring their edges. Only a name can be lost."""
    for node in roots:
        if node.traits & t.REFERENCE:
            raise Refusal("reference", f"`{node.name}` gives a reference", node)
    _pins(plan, roots)
    for move in plan.moves:
        for old in move.root.outputs:
            if old.fetched and (old not in move.values or move.values[old].port != old.port):
                raise Refusal("protected", f"`{old.name}` is fetched", old.node)
    for node in plan.doomed:
        if node.pins & t.KEPT or node.traits & t.RESULTS:
            raise Refusal("protected", f"`{node.name}` never runs, but must be kept", node)
    return plan


def check_attrs(context: Context, node: Node, op: Op, attrs: Attrs) -> None:
    """A node that is given other attributes must be one that could be made, and fit its edges."""
    draft, known = context.draft(node), context.facts
    twin = context.dialect.make(draft, op, node.inputs, attrs.written)
    try:
        context.dialect.check_node(draft, twin, [node])
        if len(twin.outputs) != len(node.outputs) and any(value.uses for value in node.outputs):
            raise Refusal("shape", f"`{node.name}` would have {len(twin.outputs)} outputs", node)
        slots = [*zip(op.input_slots(attrs), node.inputs, strict=False)]
        slots += zip(op.output_slots(attrs), twin.outputs, strict=False)
        types = [(dtype, known[value].dtype) for (_, dtype), value in slots]
        pairs = zip(node.outputs, twin.outputs, strict=False)
        types += [(known[new].dtype, known[old].dtype) for old, new in pairs if old.uses]
        for wanted, found in types:
            if wanted and found and wanted is not found and found is not facts.ABSENT.dtype:
                raise Refusal(
                    "dtype", f"`{node.name}` would have {wanted} in place of {found}", node
                )
    finally:
        release(context, draft.nodes)


def _effects(context: Context, plan: Plan, replaced: Collection[Node]) -> None:
    """A root with an effect may give way to another node of its op, and that is all."""
    old = [node for node in replaced if node.traits & _EFFECTFUL and not node.traits & t.INPUT]
    new = [node for node in plan.draft.nodes if node.traits & _EFFECTFUL]
    passes = (context.dialect.always_passes(n, [context.facts[v] for v in n.inputs]) for n in old)
    if not new and all(passes):
        return
    if not old and new:
        raise Refusal("stateful", f"a new {new[0].op} would have an effect")
    if old and (old != [*replaced][:1] or [node.op for node in new] != [old[0].op]):
        raise Refusal("stateful", f"{old[-1].op} `{old[-1].name}` has an effect", old[-1])


def _devices(context: Context, plan: Plan, replaced: Collection[Node]) -> None:
    placement = context.dialect.placement
    nodes = [*replaced, *[value.node for value in plan.borrowed]]
    for node in nodes[1:]:
        if placement(node) != placement(nodes[0]):
            raise Refusal("device", f"`{node.name}` is not placed with `{nodes[0].name}`", node)


def _pins(plan: Plan, replaced: Collection[Node]) -> None:
    relied_on = [*replaced, *map(_node_of, plan.inspected)]
    if plan.borrowed:
        relied_on += [value.node for value in plan.borrowed if not value.node.traits & t.INPUT]
    for node in relied_on:
        if node.pins & t.FED:
            raise Refusal("protected", f"`{node.name}` may be fed", node)
    for node in replaced:
        is_input = node.traits & t.INPUT and (node.traits & t.PSEUDO or not plan.is_semantic)
        if is_input or (node.traits & t.INPUT and node in plan.draft.graph.parameters):
            raise Refusal("protected", f"`{node.name}` is an input", node)
        if node.pins & t.RIGID and (not plan.is_semantic or node.pins & t.KEPT):
            raise Refusal("protected", f"{node.op} `{node.name}` must stay as it is", node)


def _shapes(context: Context, plan: Plan, pairs: Pairs) -> bool:
    """True if they are proven to stay."""
    known, proven = context.facts, True
    for old, new in pairs:
        if facts.same_shape(known[old], known[new]):
            continue
        if facts.shapes_differ(known[old], known[new]):
            reason = f"`{old.name}` is {known[old]}, and would become {known[new]}"
            raise Refusal("shape", reason, old.node)
        proven = False
    if proven or plan.is_semantic or plan.is_computed:
        return proven
    lost = [
        *plan.dropped,
        *(pair for pair in plan.consumed if not _is_outranked(context, plan, pair)),
    ]
    for node, value in (pair for pair in lost if pair[0].traits & t.BROADCASTS):
        others = [known[other] for other in node.inputs if (node, other) not in lost]
        if known[value].shape != () and not any(
            facts.broadcasts_into(known[value], o) for o in others
        ):
            reason = f"`{value.name}` is {known[value]}, and might have widened `{node.name}`"
            raise Refusal("shape", reason, value.node)
    return False


def _pass_on_facts(context: Context, pairs: Pairs) -> None:
    """What was known of a value still holds, though the new node may not let it be inferred."""
    for old, new in pairs:
        if not new.node.alive:
            new.inherited = context.facts[old].like()
            context.facts.pop(new, None)


def _is_outranked(context: Context, plan: Plan, consumed: tuple[Node, Value]) -> bool:
    """Whether a new constant can be carrying the shape of one that the rule consumed."""
    rank = context.facts[consumed[1]].rank
    new = (context.facts[node.outputs[0]] for node in plan.draft.nodes if node.traits & t.CONSTANT)
    return rank is not None and any(f.const is not None and len(f.const.shape) >= rank for f in new)


def _types(context: Context, plan: Plan, pairs: Pairs, replaced: Collection[Node]) -> None:
    for old, new in pairs:
        before, after = context.facts[old].dtype, context.facts[new].dtype
        if before and after and before is not after:
            raise Refusal("dtype", f"`{old.name}` is {before}, and would become {after}", old.node)
        context.dialect.check_replacement(old, new)
    for node in plan.draft.nodes:
        context.dialect.check_node(plan.draft, node, replaced)


def _sharing(context: Context, plan: Plan, replaced: Collection[Node]) -> None:
    for move in plan.moves:
        for value in move.root.outputs:
            if value not in move.values and (value.uses or value.fetched):
                if move.root not in plan.may_share or not any(old.uses for old in move.values):
                    raise Refusal("shared", f"`{value.name}` is in use too", move.root)
                move.stays = True
    for node in plan.inner if plan.inner and computes(plan) else ():
        require_unshared(plan, node, replaced)
    for _, value in () if plan.is_computed else plan.consumed:
        tensor = context.facts[value].const
        is_large = tensor is not None and tensor.stored_bytes > limits.GROWTH_BYTES
        if is_large and value.node.has_dependents_besides(replaced) and not plan.growth:
            plan.growth = sum(constant_bytes(context, node) for node in plan.draft.nodes)
            made = tuple(node.attrs.key for node in plan.draft.nodes if node.traits & t.CONSTANT)
            context.allowance.require_copy(plan.growth, made, value.node)


def constant_bytes(context: Context, node: Node) -> int:
    """What a node's value takes in the file, if it is a constant."""
    tensor = context.facts[node.outputs[0]].const if node.traits & t.CONSTANT else None
    return context.dialect.stored_bytes(tensor) if tensor else 0


def computes(plan: Plan) -> bool:
    return any(not node.traits & _COSTS_NOTHING for node in plan.draft.nodes)


def require_unshared(plan: Plan, node: Node, replaced: Collection[Node]) -> None:
    is_free = node in plan.may_share or node.traits & _COSTS_NOTHING
    if is_free or not node.has_dependents_besides(replaced):
        return
    users = (user for user in node.dependents() if user not in replaced)
    names = [f"`{user.name}`" for user in islice(users, 4) if not user.traits & t.PSEUDO]
    by = f"used by {', '.join(names[:3])}{' and more' * (len(names) > 3)}" if names else "an output"
    raise Refusal("shared", f"`{node.name}` is also {by}, and would be computed twice", node)


def _cycles(plan: Plan, pairs: Pairs, replaced: Collection[Node]) -> None:
    """What the one root already waits for cannot come after it; all else must be looked at."""
    needed = [new for _, new in pairs]
    for node in plan.draft.nodes:
        needed += node.inputs
    if len(plan.moves) == 1:
        matched = {*replaced, *map(_node_of, plan.inspected)}
        doubtful = [v.node for v in needed if v.node.alive and v.uses.keys().isdisjoint(matched)]
    else:
        needed = [value for value in needed if value.node.alive]
        needed += [value for _, value in (*plan.dropped, *plan.consumed)]
        doubtful = [v.node for v in needed if not all(m.root in v.uses for m in plan.moves)]
        doubtful += [source for node in replaced for source in node.controls]
    if doubtful and (root := first_awaited([move.root for move in plan.moves], doubtful)):
        raise Refusal("cycle", f"the result would depend on `{root.name}`, its root", root)
