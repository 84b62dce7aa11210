"""Turning what the engine does into events."""

from __future__ import annotations

import enum
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from operator import attrgetter
from typing import Any, Protocol

from regraft.ir.graph import Graph, Node, Value
from regraft.ir.inference import Facts
from regraft.ir.model import Program, StoredModel
from regraft.ir.plan import Outcome, Plan
from regraft.ir.traits import PSEUDO
from regraft.lang import values
from regraft.rewrite.apply import Finding, Skip
from regraft.rewrite.journal import Event, Journal

_MOST_DRAWN = 24  # nodes whose inputs one drawing shows
_INPUTS_DRAWN = 8
_USERS_DRAWN = 3
_QUOTED = re.compile("`([^`]+)(?=`)")
_name_of = attrgetter("name")

# For the name of a root, where each rule and code is in the journal.
_Seen = dict[str, dict[tuple[str, str], int]]


class Detail(enum.IntEnum):
    """How much an event says. Each level costs more time than the one before it."""

    COUNTS = 0  # the rule, the root and the code
    NODES = 1  # the bindings, and the nodes that were removed, added and edited
    DRAWINGS = 2


class Observer(Protocol):
    """Follows a run as it goes, for what names alone cannot tell."""

    def start(self, model: StoredModel) -> None:
        """The model has been frozen and cut, and no rule has run."""

    def will_rewrite(self) -> None: ...

    def did_rewrite(self, event: Event, done: Outcome | None) -> None:
        """There is no outcome if a whole function went."""


class Recorder:
    def __init__(self, journal: Journal, detail: Detail) -> None:
        self.journal = journal
        self.detail = detail
        self.program = 0
        self.steps = 0
        self._observer: Observer | None = None
        self._drawn: dict[Node, list[str]] = {}  # before the rewrite that is being made
        self._seen: dict[tuple[int, str], _Seen] = {}  # by program and graph
        self._held_back: dict[tuple[Node, str], tuple[str, ...]] = {}
        self._opsets: dict[Node, int] = {}  # the oldest that would let a rule rewrite each

    @property
    def held_back(self) -> Counter[tuple[str, ...]]:
        """For each set of tags, at how many nodes of the result a rule lacks nothing else."""
        pairs = {(node, tags) for (node, _), tags in self._held_back.items() if node.alive}
        return Counter(sorted(tags for _, tags in pairs))

    def opset_hints(self) -> list[str]:
        """At how many nodes of the result a rule could go on, under each newer opset."""
        needs = [opset for node, opset in self._opsets.items() if node.alive]
        counts = {opset: sum(need <= opset for need in needs) for opset in sorted(set(needs))}
        return [f"--opset {opset} would add {count:,}" for opset, count in counts.items()]

    def attach(self, observer: Observer | None, model: StoredModel) -> None:
        self._observer = observer
        if observer:
            observer.start(model)

    def is_held_back(self, rule: str, node: Node, allowed: frozenset[str]) -> bool:
        return not allowed.issuperset(self._held_back.get((node, rule), ()))

    def skip(self, rule: str, facts: Facts, root: Node, skip: Skip) -> None:
        graph = facts.graph
        if skip.lacking:
            self._held_back[root, rule] = tuple(skip.lacking)
        if skip.opset:
            self._opsets[root] = min(skip.opset, self._opsets.get(root, skip.opset))
        if self._is_new(rule, graph, root, skip.code):
            blame = skip.blame.name if skip.blame else ""
            event = Event("skip", rule, graph.name, root.name, 0, skip.code, skip.reason, blame)
            if self.detail and skip.code == "where":
                event = event._replace(seen=skip.seen(facts))
            self._add(event, skip.bindings or {}, graph, root)

    def warn(self, rule: str, graph: Graph, root: Node, finding: Finding) -> None:
        if self._is_new(rule, graph, root, ""):
            event = Event("warn", rule, graph.name, root.name, message=finding.message)
            self._add(event, finding.bindings, graph, root)

    def before(self, plan: Plan, root: Node) -> dict[str, Any]:
        """What `rewrite` must be told of the graph before the plan is committed."""
        if self._observer:
            self._observer.will_rewrite()
        if not self.detail:
            return {}
        fields: dict[str, Any] = {"bindings": _described(plan.bindings)}
        fields["named"] = [node.name for node in _bound(plan.bindings) if node is not root]
        if self.detail is Detail.DRAWINGS:
            changed = [*plan.replaced, *(edit.node for edit in plan.edits), *plan.doomed]
            changed += [value.node for value in plan.inspected]
            changed += [
                move.new_root for move in plan.moves if move.new_root and move.new_root.alive
            ]
            self._drawn = _around([*changed, *root.dependents()[:_USERS_DRAWN]])
            fields["before"] = _drawing(self._drawn)
        return fields

    def rewrite(
        self, rule: str, graph: Graph, root: Node, plan: Plan, done: Outcome, fields: dict[str, Any]
    ) -> None:
        if self.detail:
            new_roots = [m.new_root for m in plan.moves if m.new_root]
            new_roots = new_roots or [
                value.node for move in plan.moves for value in move.values.values()
            ]
            fields["removed"], fields["added"] = _names(done.removed), _names(done.added)
            fields["edited"] = [node.name for node in done.edited]
            fields["successors"] = [node.name for node in dict.fromkeys(new_roots) if node.alive]
            if plan.consumed:
                staying = (value.node for _, value in plan.consumed if value.node.alive)
                fields["consumed"] = _names(dict.fromkeys(staying))
            if self.detail is Detail.DRAWINGS:
                fields["after"] = self._after(
                    [*done.added, *new_roots, *done.edited[:_USERS_DRAWN]]
                )
        self._count(rule, graph.name, root.name, fields, done)

    def note(self, rule: str, graph: str, root: str, **fields: Any) -> None:
        """A rewrite, told in names."""
        self._count(rule, graph, root, fields, None)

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

    def _count(
        self, rule: str, graph: str, root: str, fields: dict[str, Any], done: Outcome | None
    ) -> None:
        self.steps += 1
        event = Event("rewrite", rule, graph, root, self.steps, program=self.program, **fields)
        self.journal.events.append(event)
        if seen := self._seen.get((self.program, graph)):
            self._overtake(seen, event, map(_name_of, done.removed) if done else event.removed)
        if self._observer:
            self._observer.did_rewrite(event, done)

    def _overtake(self, seen: _Seen, rewrite: Event, removed: Iterable[str]) -> None:
        """Mark the skips that a rewrite makes moot: at what it removes, and its own at its root."""
        events, gone = self.journal.events, set(removed)
        for name in seen.keys() & {rewrite.root, *gone}:
            for (rule, code), at in seen[name].items():
                if code and (name in gone or rule == rewrite.rule) and not events[at].moot_by:
                    events[at] = events[at]._replace(moot_by=rewrite.step)

    def _is_new(self, rule: str, graph: Graph, root: Node, code: str) -> bool:
        """A moot skip that comes again, at the node that now has the name, holds after all."""
        events = self.journal.events
        seen = self._seen.setdefault((self.program, graph.name), {}).setdefault(root.name, {})
        at = seen.setdefault((rule, code), len(events))
        if at < len(events) and events[at].moot_by:
            events[at] = events[at]._replace(moot_by=0)
        return at == len(events)

    def _add(self, event: Event, bindings: Mapping[str, Any], graph: Graph, root: Node) -> None:
        if self.detail:
            # A word in backticks may as well be a variable of the pattern.
            words = _QUOTED.findall(event.message)
            words = [word for word in words if event.code != "where" or word not in bindings]
            quoted = [graph.nodes[word] for word in (event.blame, *words) if word in graph.nodes]
            named = dict.fromkeys([*_bound(bindings), *quoted])
            event = event._replace(
                program=self.program,
                bindings=_described(bindings),
                named=[node.name for node in named if node is not root],
            )
            if self.detail is Detail.DRAWINGS:
                near = [root, *quoted, *root.sources()[:_MOST_DRAWN]]
                event = event._replace(before=_drawing(_around(near)))
        self.journal.events.append(event)

    def _after(self, changed: list[Node]) -> list[Any]:
        """All that was drawn before, and stays, is drawn again: else it would seem to have gone."""
        opened = [node for node, inputs in self._drawn.items() if inputs]
        drawn = _around([node for node in (*changed, *opened) if node.alive])
        return _drawing(drawn | {n: [] for n in self._drawn if n.alive and n not in drawn})


def _names(nodes: Iterable[Node]) -> list[str]:
    return [node.name for node in nodes if not node.traits & PSEUDO]


def _described(bindings: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: bound.name if isinstance(bound, (Value, Node)) else values.describe(bound)
        for name, bound in bindings.items()
        if "#" not in name  # That marks a named pattern's own variable.
    }


def _bound(bindings: Mapping[str, Any]) -> dict[Node, None]:
    """The nodes among the bindings; of a long list, the first few."""
    nodes: dict[Node, None] = {}
    for name, bound in bindings.items():
        for item in bound[:_MOST_DRAWN] if isinstance(bound, (list, tuple)) else (bound,):
            if isinstance(item, (Value, Node)) and "#" not in name:
                nodes[item.node if isinstance(item, Value) else item] = None
    return nodes


def _around(nodes: Iterable[Node]) -> dict[Node, list[str]]:
    """Each node with its inputs, and each of those without theirs."""
    inside = list(dict.fromkeys(nodes))[:_MOST_DRAWN]
    drawn: dict[Node, list[str]] = {}
    for node in inside:
        inputs, controls = node.inputs[:_INPUTS_DRAWN], list(islice(node.controls, _INPUTS_DRAWN))
        if len(node.inputs) > _INPUTS_DRAWN or len(node.controls) > _INPUTS_DRAWN:
            # However wide a node is, its edges from the rest of the drawing are shown.
            inputs += [v for n in inside for v in n.outputs if node in v.uses and v not in inputs]
            controls += [n for n in inside if n in node.controls and n not in controls]
        drawn[node] = [*map(_edge, inputs), *(f"^{n.name}" for n in controls)]
        for source in (*(value.node for value in inputs), *controls):
            drawn.setdefault(source, [])
    return drawn


def _drawing(drawn: Mapping[Node, list[str]]) -> list[Any]:
    return [[node.name, node.op, inputs] for node, inputs in drawn.items()]


def _edge(value: Value) -> str:
    """By its node, whatever the value itself is called."""
    return f"{value.node.name}:{value.port}" if value.port else value.node.name
