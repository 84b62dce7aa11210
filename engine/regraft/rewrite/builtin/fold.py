"""Replacing a node by the constants that it is known, or computed, to give."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from regraft import limits
from regraft.ir import traits as t
from regraft.ir.draft import Refusal
from regraft.ir.facts import Fact
from regraft.ir.graph import Node, Value
from regraft.ir.plan import Finder, Move, Plan
from regraft.ir.tensor import Tensor
from regraft.rewrite import gate
from regraft.rewrite.context import Context

NOT_COMPUTED = t.CONSTANT | t.INPUT | t.PSEUDO | t.FLOW | t.EFFECT | t.UNIQUE | t.REFERENCE


def folder(context: Context) -> Finder:
    return partial(_fold, context)


def _fold(context: Context, node: Node) -> Plan | None:
    if not node.outputs or node.pins & t.FED:
        return None
    facts = context.facts
    wanted = node.outputs
    if len(wanted) > 1 and not node.pins & t.KEPT:
        wanted = [value for value in wanted if value.uses] or wanted[:1]
    is_known = facts[wanted[0]].const is not None and _are_known(context, wanted)
    if not (is_known or _are_known(context, node.inputs)):
        return None
    if node.traits & t.FORWARDS and not node.inputs[0].node.traits & t.CONSTANT:
        return None  # It holds edges for a value that has its own reason to be no constant.
    if not context.dialect.may_fold(node):
        return None
    freed = [tensor for value in dict.fromkeys(node.inputs) if (tensor := _freed(context, value))]
    tensors = _known(context, wanted) if is_known else _computed(context, node, wanted, freed)
    if tensors is None:
        return None
    plan = Plan(context.draft(node))
    plan.growth = _growth(context, node, tensors, freed)
    constants = (context.dialect.make_constant(plan.draft, tensor) for tensor in tensors)
    plan.moves = [Move(node, dict(zip(wanted, constants, strict=True)))]
    plan.consumed = [(node, value) for value in node.inputs if facts[value].const is not None]
    plan.dropped = [(node, value) for value in node.inputs if facts[value].const is None]
    plan.is_computed = plan.is_acyclic = True
    return gate.admit(context, plan)


def _freed(context: Context, value: Value) -> Tensor | None:
    """The constant that leaves the file when the one user of `value` does."""
    source = value.node
    is_sole = len(value.uses) == 1 and not source.pins & t.KEPT
    return context.facts[value].const if is_sole and source.traits & t.CONSTANT else None


def _are_known(context: Context, values: Sequence[Value]) -> bool:
    for value in values:
        if context.facts[value].const is None and not value.node.traits & t.ABSENT:
            return False
    return True


def _known(context: Context, values: Sequence[Value]) -> list[Tensor]:
    return [tensor for value in values if (tensor := context.facts[value].const)]


def _computed(
    context: Context, node: Node, wanted: Sequence[Value], freed: list[Tensor]
) -> list[Tensor] | None:
    """None if there is no kernel, or the runtime would raise. The size is checked beforehand."""
    attempt = (node, *node.inputs)
    if attempt in context.unfoldable or not context.dialect.has_kernel(node.op):
        return None
    inputs = _known(context, node.inputs)
    size = sum(_full_bytes(context.facts[value]) for value in wanted)
    may_be_splat = bool(inputs) and inputs[0].is_splat and all(x.is_splat for x in inputs[2:])
    most = limits.SPLAT_BYTES if may_be_splat else limits.GROWTH_BYTES
    if size > most + sum(tensor.full_bytes for tensor in freed):
        raise Refusal("where", f"`{node.name}` would become a constant of {size} bytes", node)
    outputs = context.dialect.evaluate(node, [context.facts[value].const for value in node.inputs])
    if outputs is None:
        context.unfoldable.add(attempt)
        return None
    return [outputs[value.port] for value in wanted]


def _full_bytes(fact: Fact) -> int:
    shape = fact.static_shape
    return math.prod(shape) * (fact.dtype.size or 8) if fact.dtype and shape else 0


def _growth(context: Context, node: Node, tensors: list[Tensor], freed: list[Tensor]) -> int:
    in_file = context.dialect.stored_bytes
    stored = sum(map(in_file, tensors)) - sum(map(in_file, freed))
    allocated = sum(x.full_bytes for x in tensors) - sum(x.full_bytes for x in freed)
    if stored > limits.GROWTH_BYTES or allocated > limits.SPLAT_BYTES:
        size = sum(x.full_bytes for x in tensors)
        raise Refusal("where", f"`{node.name}` would become a constant of {size} bytes", node)
    if stored <= limits.NODE_BYTES:
        return 0
    context.allowance.require(stored, "where", node)
    return stored
