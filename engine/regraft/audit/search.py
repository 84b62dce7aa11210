"""Searching a model for a pattern."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regraft.audit.why import NearMiss
from regraft.audit.why.survey import is_candidate, sites_of, survey
from regraft.ir.attrs import Callee, ShapeAttr
from regraft.ir.dtypes import DType
from regraft.ir.facts import Fact
from regraft.ir.graph import Node, Value
from regraft.ir.model import StoredModel
from regraft.ir.tensor import Tensor
from regraft.ir.walk import in_execution_order
from regraft.lang import values
from regraft.lang.functions import Function
from regraft.lang.pack import Pack
from regraft.lang.rule import Rule
from regraft.pipeline.loader import Loader, load
from regraft.rewrite.apply import Finding, attempt
from regraft.rewrite.context import Context, ProgramContext
from regraft.rewrite.driver import Run
from regraft.rewrite.journal import Journal
from regraft.rewrite.match import Matcher
from regraft.rewrite.recorder import Detail, Recorder


class Hit(NamedTuple):
    context: Context
    program: int
    node: Node
    bindings: dict[str, Any]

    def fact(self, value: Value) -> Fact:
        return self.context.facts[value]._replace(dtype=self.context.type_of(value))


def compiled(
    text: str,
    dialect: str,
    rules: Sequence[str | Path | Pack],
    functions: Mapping[str, Function],
    params: Mapping[str, Any],
) -> tuple[Rule, Pack]:
    """A pattern, and the pack of `rules`, whose definitions it may use."""
    own = Loader(functions=functions)
    pack = load(rules, dialect, own)
    for name, value in params.items():
        pack.set(name, value)
    return own.search(text, dialect, [pack]), pack


def find(model: StoredModel, pattern: Rule, pack: Pack) -> Iterator[Hit]:
    """The first match at each node, sources first. `model` learns the ops that `pack` declares."""
    words = re.findall(r"\w+", pattern.text)  # Its own variables are given, in their order.
    for number, program in enumerate(model.programs):
        contexts = sites_of(program, _dry_run(pack))
        for graph in program.graphs:
            context = contexts.get(graph.name)
            context = context or Context(
                ProgramContext.plain(program)._replace(params=pack.values), graph
            )
            for root, found in _findings(context, pattern).items():
                own = {word: found.bindings[word] for word in words if word in found.bindings}
                yield Hit(context, number, root, own)


def nearest(model: StoredModel, pattern: Rule, pack: Pack) -> NearMiss | None:
    probes = survey(model, _dry_run(pack), pattern, None)
    misses = (NearMiss.of(place, probe) for place, probe in probes.items())
    return max(misses, key=lambda miss: miss.nearness, default=None)


def sizes(fact: Fact) -> tuple[int | None, ...] | None:
    return None if fact.shape is None else tuple(map(plain, fact.shape))


def plain(bound: Any) -> Any:
    """What a variable holds, if that is no value of the graph, in Python's and NumPy's types."""
    if values.is_list(bound):
        return [*map(plain, bound)]
    if type(bound) is values.Rest:
        others = (
            name for name in bound.node.attrs if name not in bound.named and name[0] not in "_<"
        )
        return {name: plain(bound.node.attrs[name]) for name in others}
    if type(bound) is ShapeAttr:
        return plain(bound.dims)
    if type(bound) is Tensor:
        return bound.array.copy()
    if isinstance(bound, DType | Callee | Node):
        return bound.name
    return None if bound is values.NONE or values.is_unknown(bound) else bound


def _dry_run(pack: Pack) -> Run:
    return Run(pack, Recorder(Journal(), Detail.COUNTS), 0, 0)


def _findings(context: Context, pattern: Rule) -> dict[Node, Finding]:
    """By root, since a pattern whose root may be missing gets to one match from two nodes."""
    matcher = Matcher(context.dialect, context.facts, context.params)
    nodes = (node for node in in_execution_order(context.graph) if is_candidate(pattern, node))
    outcomes = (attempt(context, matcher, pattern, pattern.cases, node, ()) for node in nodes)
    with np.errstate(all="ignore"):
        return {found.root: found for found in outcomes if isinstance(found, Finding)}
