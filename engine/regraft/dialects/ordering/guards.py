"""The guards against in-place ops, references, dead branches and loop frames."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from regraft.dialects.ordering.dependences import Dependences
from regraft.dialects.ordering.hazards import Hazard
from regraft.ir import traits as t
from regraft.ir.draft import Refusal
from regraft.ir.graph import Node, Value
from regraft.ir.plan import Plan


def check_reads(order: Dependences, plan: Plan, replaced: Collection[Node]) -> None:
    if order.hazards.volatile and _is_near(order.hazards.volatile, plan, replaced):
        _buffers(order, plan, replaced, "inplace")
        _buffers(order, plan, replaced, "reference")
    if order.traits & t.REFERENCE or plan.draft.nodes:
        _references(order, plan, replaced)


def _is_near(volatile: Mapping[Value, Hazard], plan: Plan, replaced: Collection[Node]) -> bool:
    touched = [*plan.inspected, *plan.borrowed]
    for node in (*replaced, *plan.draft.nodes):
        touched += node.inputs + node.outputs
    for move in plan.moves:
        touched += move.values.values()
    return not volatile.keys().isdisjoint(touched)


def _buffers(order: Dependences, plan: Plan, replaced: Collection[Node], code: str) -> None:
    """A volatile buffer must be read when it was before, and shared exactly as it was before."""
    hazards = order.hazards

    def refuse(value: Value, hazard: Hazard | None, why: str) -> None:
        if hazard and hazard.code == code:
            writer = hazard.writer
            by = "a caller" if writer.traits & t.RESULTS else f"{writer.op} `{writer.name}`"
            raise Refusal(code, why.format(f"`{value.name}`", by), writer)

    for value in (*(v for node in replaced for v in node.outputs), *plan.inspected):
        if value in hazards.written:
            refuse(value, hazards.volatile[value], "{} feeds {}")
    for value in (*plan.inspected, *plan.borrowed):
        if value.node not in replaced:
            refuse(value, hazards.volatile.get(value), "{} may be overwritten by {}")
    if any(node.has_dependents_besides(replaced) for node in plan.inner) or len(plan.moves) > 1:
        for value in (value for node in replaced for value in node.inputs):
            refuse(value, hazards.volatile.get(value), "the read of {} might move past {}")
    new: dict[Value, Hazard] = {}
    for node in plan.draft.nodes:
        if hazard := hazards.of_new(node, new):
            new |= dict.fromkeys(node.outputs, hazard)
    for old, value in plan.values:
        before, after = hazards.volatile.get(old), new.get(value) or hazards.volatile.get(value)
        if value in hazards.written and (plan.is_merge or not before):
            refuse(value, after, "{} feeds {}")
        if before and after and (plan.is_merge or (before.is_certain and after.is_certain)):
            continue
        refuse(old, before, "{} would no longer share the buffer that {} writes")
        refuse(old, after, "{} would share the buffer that {} writes")


def _references(order: Dependences, plan: Plan, replaced: Collection[Node]) -> None:
    """Only a root may read a reference, and only if its new root reads it in its place."""
    for node in replaced:
        if node.traits & t.REFERENCE:
            raise Refusal("reference", f"`{node.name}` gives a reference", node)
    for node in replaced:
        for value in node.inputs:
            if value.node.traits & t.REFERENCE and not _reads_in_place(plan, node, value):
                reason = f"the read of `{value.name}` by `{node.name}` would move"
                raise Refusal("reference", reason, value.node)
    for node in plan.draft.nodes:
        if not (node.traits & (t.EFFECT | t.REFERENCE) and (op := order.dialect.op(node.op))):
            continue
        for (arg, _), value in zip(op.input_slots(node.attrs), node.inputs, strict=False):
            if arg.is_reference and not value.node.traits & t.REFERENCE:
                reason = f"{node.op} takes a reference as `{arg.name}`, and would get a value"
                raise Refusal("reference", reason, value.node if value.node.alive else None)


def _reads_in_place(plan: Plan, reader: Node, reference: Value) -> bool:
    move, *others = plan.moves
    readers = [node for node in plan.draft.nodes if reference in node.inputs]
    if reader is not move.root or others or not readers or reference in move.values.values():
        return False
    return all(not (node.traits ^ reader.traits) & t.ALIASES for node in readers)


def check_flow(order: Dependences, plan: Plan, replaced: Collection[Node]) -> None:
    flow = t.FLOW & ~(t.BRANCH | t.JOIN) if plan.is_merge else t.FLOW
    for node in (*replaced, *plan.draft.nodes):
        if node.traits & flow:
            reason = f"{node.op} decides what is dead, or which frame a value is in"
            raise Refusal("control", reason, node if node.alive else None)
    if len(plan.moves) > 1 and order.keeps_dropped_operands:
        first, *others = (move.root for move in plan.moves)
        for root in others:
            if order.needs.behind(root) != order.needs.behind(first):
                reason = f"`{first.name}` and `{root.name}` wait for different things"
                raise Refusal("control", reason, root)
    for value in (value for value in plan.borrowed if not value.node.pins & t.FED):
        if not order.needs.of(value) <= order.needs.behind(plan.moves[0].root):
            reason = f"`{value.name}` waits for what the match does not"
            raise Refusal("control", reason, value.node)
