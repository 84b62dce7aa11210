"""The custom ops that rule files declare, and what their bodies come to at one node."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from regraft.ir import traits as t
from regraft.ir.attrs import Attrs
from regraft.ir.dialect import Dialect
from regraft.ir.draft import Refusal
from regraft.ir.facts import ABSENT, Fact
from regraft.ir.graph import Graph, Node
from regraft.ir.model import Declaration, Program
from regraft.ir.ops import Op
from regraft.ir.plan import Plan
from regraft.lang.declarations import DefinedOp
from regraft.rewrite.apply import attempt
from regraft.rewrite.commit import commit
from regraft.rewrite.context import Context, ProgramContext
from regraft.rewrite.match import Matcher


def declare(program: Program, ops: Mapping[str, Op]) -> None:
    """Take rule files at their word about the custom ops that they declare."""
    program.declared = {**program.declared} | {
        name: Declaration(op, partial(_instantiate, op) if isinstance(op, DefinedOp) else None)
        for name, op in ops.items()
    }
    for node in (node for graph in program.graphs for node in graph) if ops else ():
        program.dialect.adopt(node, ops)
        op = ops.get(node.op)
        if op and node.traits & t.UNKNOWN and not node.traits & t.PSEUDO:
            node.traits, node.attrs = op.traits, Attrs(node.attrs.written, op.defaults)
            for port in range(len(op.output_slots(node.attrs))):
                node.output(port)


def _instantiate(
    op: DefinedOp, program: Program, node: Node, inputs: Sequence[Fact]
) -> tuple[Graph, Sequence[Fact]] | None:
    """The node is copied into a graph of its own, and expanded there."""
    graph, program = Graph(op.name), copy.copy(program)
    program.declared = {**program.declared, op.name: Declaration(op, None)}
    draft = Context(ProgramContext.plain(program), graph).draft(None)
    try:
        make = partial(Dialect.of(program).make_input, draft)
        values = [draft.absent() if fact is ABSENT else make(fact) for fact in inputs]
    except Refusal:
        return None
    ports = len(node.outputs)
    call = draft.add(Node("", node.op, values, node.attrs, outputs=ports, traits=op.traits))
    results = draft.add(Node("<results>", "<results>", call.outputs, outputs=0))
    results.traits, call.origin = t.RESULTS | t.PSEUDO, node.origin
    for made in draft.nodes:
        made.name = graph.free_name(made.name or made.op)
        graph.add(made)
    graph.parameters = [value.node for value in values if not value.node.traits & t.ABSENT]
    context = Context(ProgramContext.plain(program), graph)
    context.facts.update(zip(values, inputs, strict=True))
    matcher = Matcher(context.dialect, context.facts, {})
    with np.errstate(all="ignore"):
        plan = attempt(context, matcher, op.expansion, op.expansion.cases, call, ())
    if not isinstance(plan, Plan):
        return None
    facts = [context.facts[new] for new in plan.moves[0].values.values()]
    commit(context, plan)
    return graph, facts
