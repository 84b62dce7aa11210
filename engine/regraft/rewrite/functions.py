"""What holds across the graphs of a program: effects, writes and arguments."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from regraft.ir import traits as t
from regraft.ir.dialect import Dialect
from regraft.ir.facts import Fact, join
from regraft.ir.graph import Graph, Node
from regraft.ir.model import Program
from regraft.ir.walk import reachable
from regraft.rewrite.context import Context

_STATE = t.EFFECT | t.DISPOSABLE | t.UNIQUE
_LARGEST_ARGUMENT = 1024  # bytes of a constant that a callee may take for its own


def mark_effects(program: Program) -> None:
    """Give each call the effects of what it runs. One that cannot be seen into has them all."""
    if not program.functions:
        return
    states: dict[str, int] = {}
    for graph in program.callees_first():
        for node in graph:
            if node.traits & t.CALLS and node.attrs.callees:
                state = _joined(states.get(name, t.EFFECT) for name in node.attrs.callees)
                node.traits = node.traits & ~_STATE | state
        if graph.results and not graph.sealed:
            states[graph.name] = _joined(n.traits for n in graph if not n.traits & t.INPUT)


def _joined(parts: Iterable[int]) -> int:
    states = {traits & _STATE for traits in parts}
    effects = [state for state in states if state & t.EFFECT]
    unique = t.UNIQUE if any(state & t.UNIQUE for state in states) else 0
    if not effects:
        return unique
    return unique | t.EFFECT | (t.DISPOSABLE if all(s & t.DISPOSABLE for s in effects) else 0)


def writing(program: Program) -> frozenset[str]:
    """The graphs that hold an in-place op, or call one that does."""
    found: set[str] = set()
    for graph in program.callees_first() if program.functions else ():
        if any(n.traits & t.IN_PLACE or found.intersection(n.attrs.callees) for n in graph):
            found.add(graph.name)
    return frozenset(found)


def is_held(graph: Graph) -> bool:
    """Whether something outside the program names the function, or a node in it."""
    return graph.exported or any(node.pins & t.KEPT for node in graph)


def in_use(program: Program) -> dict[Graph, None]:
    def needed_by(graph: Graph) -> list[Graph]:
        companions = Dialect.of(program).companions(program, graph)
        return [*program.callees(graph), *(program.functions[name] for name in companions)]

    return reachable([program.main, *filter(is_held, program.functions.values())], needed_by)


class ArgumentFacts:
    """For each function, what is true of its arguments at every call."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._told: dict[Graph, dict[str, Sequence[Fact]]] = {}  # by each caller
        self._callers: dict[str, list[Graph]] = {}
        self._recursive: set[str] = set()

    def find_callers(self, graphs: Iterable[Graph]) -> None:
        """`graphs` has callers first, so a call of one that has come before closes a cycle."""
        self._callers, passed = {}, set()
        for graph in graphs:
            passed.add(graph)
            for callee in self._program.callees(graph):
                if callee in passed:
                    self._recursive.add(callee.name)
                self._callers.setdefault(callee.name, []).append(graph)
                self._told.get(graph, {}).setdefault(callee.name, ())  # A new call tells nothing.
            for name in Dialect.of(self._program).companions(self._program, graph):
                self._callers.setdefault(name, []).append(Graph())  # which tells nothing

    def learn(self, context: Context) -> None:
        """Note what a graph passes to its callees."""
        told = self._told[context.graph] = {}
        for node in (node for node in context.graph if node.attrs.callees):
            for name, given in _passed(context, node):
                if name not in told:
                    self._callers.setdefault(name, []).append(context.graph)
                told[name] = _join(told.get(name), given)

    def of(self, graph: Graph) -> Sequence[Fact]:
        known: Sequence[Fact] | None = None
        for caller in () if graph.exported else self._callers.get(graph.name, ()):
            told = self._told.get(caller)
            if told is None or graph.name in self._recursive:
                return ()
            if graph.name in told:
                known = _join(known, told[graph.name])
        return known if known and len(known) == len(graph.parameters) else ()


def _passed(context: Context, node: Node) -> list[tuple[str, Sequence[Fact]]]:
    inputs = [context.facts[value] for value in node.inputs]
    given = [
        (name, [fact.like() if _is_large(fact) else fact for fact in facts])
        for name, facts in context.dialect.arguments(node, inputs, context.calls)
    ]
    named = {name for name, _ in given}
    return [*given, *((name, ()) for name in node.attrs.callees if name not in named)]


def _is_large(fact: Fact) -> bool:
    return fact.const is not None and fact.const.stored_bytes > _LARGEST_ARGUMENT


def _join(a: Sequence[Fact] | None, b: Sequence[Fact]) -> Sequence[Fact]:
    return b if a is None else list(map(join, a, b)) if len(a) == len(b) else ()
