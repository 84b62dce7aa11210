"""Putting the nodes of a function in the place of a call."""

from __future__ import annotations

from functools import partial

from regraft.ir import traits as t
from regraft.ir.dialect import Call
from regraft.ir.draft import Refusal
from regraft.ir.graph import Node, Value, copy_nodes
from regraft.ir.plan import Finder, Plan
from regraft.ir.walk import in_execution_order, reachable
from regraft.rewrite import gate
from regraft.rewrite.commit import must_stay, short
from regraft.rewrite.context import Context


def inliner(context: Context) -> Finder:
    return partial(_inline, context)


def _inline(context: Context, node: Node) -> Plan | None:
    call = context.dialect.call(
        context.program, node, [context.facts[value] for value in node.inputs]
    )
    if call is None or any(inner.pins & t.KEPT for inner in call.callee):
        return None
    growth = context.call_graph.growth(call.callee, node)
    context.allowance.require(growth, "shared", node)
    plan = gate.admit(context, _plan(context, node, call))
    plan.growth, plan.bindings = growth, {"callee": call.callee.name}
    context.program.functions |= {body.name: body for body in call.bodies}
    context.call_graph.inlined(node, plan.draft.nodes)
    return plan


def _plan(context: Context, node: Node, call: Call) -> Plan:
    """A call runs nothing before what it awaits has come, and gives nothing before it is done."""
    callee, dialect = call.callee, context.dialect
    assert callee.results is not None
    effects = [n for n in callee if must_stay(callee, n) and not n.traits & (t.INPUT | t.RESULTS)]
    effects = effects if call.runs_every_effect else []
    if effects and any(inner.traits & t.FLOW for inner in callee):
        raise Refusal("control", f"the effects of `{callee.name}` may be dead", node)
    needed = reachable([*callee.results.sources(), *effects], Node.sources)
    absent = [node for node in needed if node.traits & t.ABSENT]
    given = {*callee.parameters, *absent}
    body = [n for n in in_execution_order(callee) if n in needed and n not in given]

    plan = Plan(context.draft(node))
    draft, plan.is_unwrapping = plan.draft, True
    start = context.order.enter_call(plan, node, call.awaited)
    outside: dict[Node, Value] = {source: draft.absent() for source in absent}
    for parameter, argument in zip(callee.parameters, call.arguments, strict=True):
        if parameter in needed and (start or argument.node.traits & t.REFERENCE):
            forward = dialect.make_forward(draft, [argument])
            forward.name, forward.controls = f"{node.name}/{parameter.name}", dict.fromkeys(start)
            argument = forward.outputs[0]
        outside[parameter] = argument

    copies = copy_nodes(body, outside)
    for original, copy in copies.items():
        copy.name = f"{node.name}/{original.name}"
        if start and not copy.inputs and not copy.controls:
            copy.controls = dict.fromkeys(start)
    dialect.adapt_inlined(node, list(copies.values()))
    for copy in (copy for copy in copies.values() if copy.traits & t.CALLS):
        copy.name = short(copy.name)
    draft.nodes += copies.values()

    results = [outside.get(v.node) or copies[v.node].outputs[v.port] for v in callee.results.inputs]
    for old, new in zip(node.outputs, results, strict=True):
        if not new.node.alive:  # Inference cannot yet walk the copies, which may hold a loop.
            context.facts[new] = context.facts[old]
    done = [copies[n] for n in (*callee.results.controls, *effects) if n in copies]
    context.order.leave_call(plan, results, done + start)
    for value in results:
        if not value.node.alive:
            context.facts.pop(value, None)
    return plan
