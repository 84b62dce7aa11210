"""Turning what the engine does into events."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from regraft.ir.graph import Graph, Node, Value
from regraft.ir.model import Program
from regraft.ir.traits import PSEUDO
from regraft.lang import values
from regraft.rewrite.apply import Finding, Skip
from regraft.rewrite.commit import Outcome
from regraft.rewrite.journal import Event, Journal
from regraft.rewrite.plan import Plan

_MOST_DRAWN = 24  # nodes whose inputs one drawing shows
_INPUTS_DRAWN = 8
_USERS_DRAWN = 3


class Detail(enum.IntEnum):
    """How much an event says. Each level costs more time than the one before it."""

    COUNTS = 0  # the rule, the root and the code
    NODES = 1  # the bindings, and the nodes that were removed, added and edited
    DRAWINGS = 2


class Recorder:
    def __init__(self, journal: Journal, detail: Detail) -> None:
        self.journal = journal
        self.detail = detail
        self.program = 0
        self.steps = 0
        self._seen: set[tuple[Any, ...]] = set()
        self._held_back: dict[tuple[Node, str], tuple[str, ...]] = {}

    @property
    def held_back(self) -> Counter[tuple[str, ...]]:
        """For each set of tags, at how many nodes of the result a rule lacks nothing else."""
        pairs = {(node, tags) for (node, _), tags in self._held_back.items() if node.alive}
        return Counter(sorted(tags for _, tags in pairs))

    def hold_back(self, rule: str, node: Node, tags: Iterable[str]) -> None:
        self._held_back[node, rule] = tuple(sorted(tags))

    def is_held_back(self, rule: str, node: Node) -> bool:
        return (node, rule) in self._held_back

    def skip(self, rule: str, graph: Graph, root: Node, skip: Skip) -> None:
        if self._is_new(rule, graph.name, root.name, skip.code):
            blame = skip.blame.name if skip.blame else ""
            event = Event("skip", rule, graph.name, root.name, 0, skip.code, skip.reason, blame)
            self._add(event, skip.bindings or {}, root)

    def warn(self, rule: str, graph: Graph, root: Node, finding: Finding) -> None:
        if self._is_new(rule, graph.name, root.name, "warn"):
            event = Event("warn", rule, graph.name, root.name, message=finding.message)
            self._add(event, finding.bindings, root)

    def before(self, plan: Plan, root: Node) -> dict[str, Any]:
        """What `rewrite` must be told of the graph before the plan is committed."""
        if not self.detail:
            return {}
        fields: dict[str, Any] = {"bindings": _described(plan.bindings)}
        if self.detail is Detail.DRAWINGS:
            changed = [*plan.replaced, *(change.node for change in plan.changes), *plan.doomed]
            changed += [value.node for value in plan.inspected]
            changed += [move.heir for move in plan.moves if move.heir and move.heir.alive]
            fields["before"] = _drawing([*changed, *root.dependents()[:_USERS_DRAWN]])
        return fields

    def rewrite(
        self, rule: str, graph: Graph, root: Node, plan: Plan, done: Outcome, fields: dict[str, Any]
    ) -> None:
        if self.detail:
            heirs = [m.heir for m in plan.moves if m.heir]
            heirs = heirs or [value.node for move in plan.moves for value in move.values.values()]
            fields["removed"], fields["added"] = _names(done.removed), _names(done.added)
            fields["edited"] = [node.name for node in done.edited]
            fields["successors"] = [node.name for node in dict.fromkeys(heirs) if node.alive]
            if plan.consumed:
                staying = (value.node for _, value in plan.consumed if value.node.alive)
                fields["consumed"] = _names(dict.fromkeys(staying))
            if self.detail is Detail.DRAWINGS:
                users = list(done.edited)[:_USERS_DRAWN]
                fields["after"] = _drawing([*done.added, *(n for n in heirs if n.alive), *users])
        self.note(rule, graph.name, root.name, **fields)

    def note(self, rule: str, graph: str, root: str, **fields: Any) -> None:
        """A rewrite, told in names."""
        self.steps += 1
        event = Event("rewrite", rule, graph, root, self.steps, program=self.program, **fields)
        self.journal.events.append(event)

    def note_lapsed_ties(self, number: int, program: Program) -> None:
        """A node that is tied to one that is gone was edited by the rewrite that removed it."""
        tied: dict[tuple[str, str], list[str]] = {}
        for graph in program.graphs if self.detail else ():
            for node in graph:
                for name in program.dialect.ties(node):
                    if name not in graph.nodes:
                        tied.setdefault((graph.name, name), []).append(node.name)
        events = self.journal.events
        for at in reversed(range(len(events))) if tied else ():
            event = events[at]
            removed = event.removed if event.program == number else ()
            if names := [n for name in removed for n in tied.pop((event.graph, name), ())]:
                events[at] = event._replace(edited=list(dict.fromkeys([*event.edited, *names])))

    def _is_new(self, *key: Any) -> bool:
        known = len(self._seen)
        self._seen.add((self.program, *key))
        return len(self._seen) > known

    def _add(self, event: Event, bindings: Mapping[str, Any], root: Node) -> None:
        if self.detail:
            near = [root, *root.sources()[:_MOST_DRAWN]]
            before = _drawing(near) if self.detail is Detail.DRAWINGS else ()
            described = _described(bindings)
            event = event._replace(program=self.program, bindings=described, before=before)
        self.journal.events.append(event)


def _names(nodes: Iterable[Node]) -> list[str]:
    return [node.name for node in nodes if not node.traits & PSEUDO]


def _described(bindings: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: bound.name if isinstance(bound, (Value, Node)) else values.describe(bound)
        for name, bound in bindings.items()
        if "#" not in name  # That marks a named pattern's own variable.
    }


def _drawing(nodes: Iterable[Node]) -> list[Any]:
    """Each node with its inputs, and each of those without theirs."""
    inside = list(dict.fromkeys(nodes))[:_MOST_DRAWN]
    drawn: dict[Node, list[str]] = {}
    for node in inside:
        inputs, controls = node.inputs[:_INPUTS_DRAWN], list(islice(node.controls, _INPUTS_DRAWN))
        if len(node.inputs) > _INPUTS_DRAWN or len(node.controls) > _INPUTS_DRAWN:
            # However wide a node is, its edges from the rest of the drawing are shown.
            inputs += [v for n in inside for v in n.outputs if node in v.uses and v not in inputs]
            controls += [n for n in inside if n in node.controls and n not in controls]
        drawn[node] = [*(value.name for value in inputs), *(f"^{n.name}" for n in controls)]
        for source in (*(value.node for value in inputs), *controls):
            drawn.setdefault(source, [])
    return [[node.name, node.op, inputs] for node, inputs in drawn.items()]
