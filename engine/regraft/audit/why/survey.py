"""Trying one rule at the nodes of a model, and changing nothing."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from regraft.audit.why.wording import Wording
from regraft.ir import traits as t
from regraft.ir.graph import Node
from regraft.ir.model import Program, StoredModel
from regraft.ir.plan import Plan
from regraft.ir.walk import in_execution_order
from regraft.lang.forms import SKIP_CODES
from regraft.lang.pack import Phase
from regraft.lang.rule import Rule
from regraft.rewrite import bodies
from regraft.rewrite.apply import Skip, attempt
from regraft.rewrite.context import Context
from regraft.rewrite.driver import Driver, Run
from regraft.rewrite.match import Matcher

_CODES = (*SKIP_CODES, "order")
_TOO_LATE = "it matches only at a time when the rule is not run"


class Place(NamedTuple):
    program: int
    graph: str
    node: str


class Probe(NamedTuple):
    code: str
    reason: str
    progress: int = 0  # of the matcher, if the pattern did not fit
    nodes: Sequence[str] = ()  # that it matched, if nothing stood in its way

    @property
    def nearness(self) -> tuple[int, int]:
        return _CODES.index(self.code), self.progress


def survey(
    model: StoredModel, run: Run, rule: Rule, asked: Collection[Place] | None
) -> dict[Place, Probe]:
    """At the places that are `asked` for; with None, wherever the rule's root op is."""
    found = {}
    for number, program in enumerate(model.programs):
        contexts = sites_of(program, run)
        for name, graph in {"": program.main, **program.functions}.items():
            context = contexts.get(name)
            for node in in_execution_order(graph):
                place = Place(number, name, node.name)
                if is_candidate(rule, node) if asked is None else place in asked:
                    sealed = Probe("protected", f"no rule may change `{name}`")
                    found[place] = _probe(context, run, rule, node) if context else sealed
    return found


def sites_of(program: Program, run: Run) -> dict[str, Context]:
    """By name, each graph that rules may change."""
    bodies.declare(program, run.pack.ops)
    surveyor = _Surveyor(run, program, {})
    surveyor.settle()
    return surveyor.contexts


class _Surveyor(Driver):
    """Sets each graph up as a run would, with what its callers tell of its arguments."""

    def __init__(self, run: Run, program: Program, phase: Phase) -> None:
        super().__init__(run, program, phase)
        self.contexts: dict[str, Context] = {}

    def _settle_graph(self, context: Context) -> bool:
        self.contexts[context.graph.name] = context
        return False


def is_candidate(rule: Rule, node: Node) -> bool:
    if rule.builtin or node.traits & t.PSEUDO:
        return False
    return rule.root_ops is None or node.op in rule.root_ops


def _probe(context: Context, run: Run, rule: Rule, node: Node) -> Probe:
    if rule.builtin:
        return Probe("match", f"there is nothing for it to do at this {node.op}")
    if node.op in run.pack.spared.get(rule, ()):
        return Probe("where", f"--only-ops lists {node.op}")
    if not is_candidate(rule, node):
        return Probe("match", f"it is {node.op}, not {' or '.join(sorted(rule.root_ops or ()))}")
    allowed = frozenset().union(*(phase.get(rule, ()) for phase in run.pack.phases))
    matcher = Matcher(context.dialect, context.facts, context.params, traced=True)
    with np.errstate(all="ignore"):
        outcome = attempt(context, matcher, rule, rule.cases, node, allowed)
    if isinstance(outcome, Skip):
        return Probe(
            outcome.code, ": ".join(filter(None, [outcome.reason, outcome.seen(context.facts)]))
        )
    if isinstance(outcome, Plan):
        matched = [*outcome.replaced, *(value.node for value in outcome.inspected), node]
        return Probe("order", _TOO_LATE, 0, [each.name for each in matched])
    if outcome is not None:
        return Probe("order", _TOO_LATE, 0, [node.name])
    if matcher.miss is None:
        return Probe("match", "its roots would have to be one node")
    return Probe("match", Wording(context, rule, node).of(matcher.miss), matcher.miss.progress)
