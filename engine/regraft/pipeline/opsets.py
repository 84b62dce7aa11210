"""Bringing along the nodes that did not follow their program to another opset."""

from __future__ import annotations

from regraft.errors import OpsetError
from regraft.ir.dialect import Dialect
from regraft.ir.draft import Refusal
from regraft.ir.graph import Graph, Node
from regraft.ir.model import Program, StoredModel
from regraft.ir.plan import Outcome
from regraft.pipeline import loader
from regraft.rewrite import functions
from regraft.rewrite.context import Context, ProgramContext
from regraft.rewrite.driver import Driver, Finders, Run
from regraft.rewrite.match import Matcher

CONVERTING_PACK = "convert"
_MOST_NAMED = 8  # ops in an error


class _Converter(Driver):
    """Tries its rules only at the nodes that do not fit."""

    def _visit(
        self, context: Context, matcher: Matcher, finders: Finders, node: Node
    ) -> Outcome | None:
        fits = context.dialect.fits(self.program, node)
        return None if fits else super()._visit(context, matcher, finders, node)


def convert(run: Run, program: Program, phases: int | None = None) -> bool:
    """With so many of the pack's phases, or all. Tells whether that changed anything."""
    steps = run.recorder.steps
    if _misfits(program):
        for phase in filter(
            None, loader.load([CONVERTING_PACK], program.dialect.name).phases[:phases]
        ):
            _Converter(run, program, phase).settle()
    return run.recorder.steps > steps


def require_converted(model: StoredModel, program: Program) -> None:
    by_op: dict[str, list[tuple[Graph, Node]]] = {}
    for graph, node in _misfits(program):
        by_op.setdefault(node.op, []).append((graph, node))
    if by_op:
        named = [_named(program, places) for places in list(by_op.values())[:_MOST_NAMED]]
        more = f"; and {len(by_op) - len(named)} more ops" * (len(by_op) > len(named))
        opset = program.opsets[""]
        raise OpsetError(f"{model.path}: cannot move to opset {opset}: {'; '.join(named)}{more}")


def _misfits(program: Program) -> list[tuple[Graph, Node]]:
    graphs = functions.in_use(program)
    return [(g, node) for g in graphs for node in g if not Dialect.of(program).fits(program, node)]


def _named(program: Program, places: list[tuple[Graph, Node]]) -> str:
    graph, node = places[0]
    name = f"{graph.name}::{node.name}" if graph.name else node.name
    others = f" and {len(places) - 1:,} more" * (len(places) > 1)
    try:
        Dialect.of(program).convert(Context(ProgramContext.plain(program), graph).draft(node), node)
    except Refusal as refusal:
        others += f" ({refusal.reason})"
    return f"{node.op} `{name}`{others}"
