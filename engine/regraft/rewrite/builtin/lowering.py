"""Lowerings that only a dialect can spell: to its program's opset, and by its own definitions."""

from __future__ import annotations

from functools import partial

from regraft.ir import traits as t
from regraft.ir.graph import Node, copy_nodes
from regraft.ir.plan import Finder, Move, Plan
from regraft.ir.walk import post_order
from regraft.rewrite import gate
from regraft.rewrite.context import Context


def converter(context: Context) -> Finder:
    return partial(_convert, context)


def expander(context: Context) -> Finder:
    return partial(_expand, context)


def _convert(context: Context, node: Node) -> Plan | None:
    if context.dialect.fits(context.program, node):
        return None
    draft = context.draft(node)
    outputs = context.dialect.convert(draft, node).outputs
    return gate.admit(
        context, Plan(draft, [Move(node, dict(zip(node.outputs, outputs, strict=True)))])
    )


def _expand(context: Context, node: Node) -> Plan | None:
    call = context.dialect.definition(
        context.program, node, [context.facts[v] for v in node.inputs]
    )
    if call is None or call.callee.results is None:
        return None
    draft, results = context.draft(node), call.callee.results.inputs
    outside = dict(zip(call.callee.parameters, call.arguments, strict=True))
    body = post_order((value.node for value in results), Node.sources, outside)
    outside |= {inner: draft.absent() for inner in body if inner.traits & t.ABSENT}
    copies = copy_nodes([inner for inner in body if inner not in outside], outside)
    for copy in copies.values():
        draft.add(copy).name = f"{node.name}/{copy.name}"
    values = (outside.get(v.node) or copies[v.node].outputs[v.port] for v in results)
    plan = gate.admit(
        context, Plan(draft, [Move(node, dict(zip(node.outputs, values, strict=True)))])
    )
    context.program.functions |= {graph.name: graph for graph in call.bodies}
    return plan
