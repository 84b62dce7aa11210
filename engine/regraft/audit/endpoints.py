"""What a program most likely takes and gives, where nothing says so."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from regraft.ir import dtypes
from regraft.ir import traits as t
from regraft.ir.facts import Fact
from regraft.ir.graph import Node, Value
from regraft.ir.model import Program
from regraft.ir.walk import executed, in_file_order
from regraft.rewrite.context import Context, ProgramContext

_ENDS = t.JOIN | t.EXIT


class Endpoints:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._context = Context(ProgramContext.plain(program), program.main)

    @cached_property
    def labelled(self) -> dict[str, Value]:
        """The values that have names of their own."""
        return {v.label: v for node in self.program.main for v in node.outputs if v.label}

    @property
    def is_function(self) -> bool:
        """Whether it takes its inputs in order and gives all its results, as a module does."""
        return self.program.main.results is not None and not self.program.signatures

    def fact(self, value: Value) -> Fact:
        """No rule may assume the shape of a fed tensor, but whoever feeds it must keep to it."""
        context, node = self._context, value.node
        fact = context.facts[value]
        if node.pins & t.FED and not node.traits & t.INPUT:
            unfed = context.dialect.infer(
                node, [context.facts[v] for v in node.inputs], context.calls
            )
            fact = unfed[value.port].like() if value.port < len(unfed) else fact
        return fact._replace(dtype=context.type_of(value))

    def inputs(self) -> list[Node]:
        main = self.program.main
        if self.is_function:
            return main.parameters
        return [n for n in in_file_order(main) if n.traits & (t.INPUT | t.PSEUDO) == t.INPUT]

    def required_inputs(self, targets: Iterable[Node], fed: Collection[Value]) -> list[Value]:
        """The inputs with no default that `targets` need, besides those that are `fed`."""
        needed = executed(targets, fed)
        inputs = (node.outputs[0] for node in self.inputs() if node in needed and not node.inputs)
        return [value for value in inputs if value not in fed]

    def outputs(self) -> list[Value]:
        """The values that nothing uses, less those of nodes that are run for their effect."""
        main = self.program.main
        if main.results is not None:
            return main.results.inputs
        unused = [n for n in in_file_order(main) if n.outputs and not n.dependents()]
        computed = [n for n in unused if not is_step(n) and not n.traits & (t.INPUT | t.FLOW)]
        # A conditional or a loop may end a graph, and folding may leave nothing but a constant.
        likely = [n for n in computed if n.inputs] + [n for n in unused if n.traits & _ENDS]
        values = (value for node in likely or computed for value in _results(node))
        return [value for value in values if not _is_handle(self.fact(value))]

    def flat(self, values: Iterable[Value]) -> dict[str, Fact]:
        """Each array inside a tuple by itself, named as in `pair{1}`."""
        return dict(leaf for value in values for leaf in _leaves(value.name, self.fact(value)))


def is_step(node: Node) -> bool:
    """Whether it is run to change state, as a training step or an assignment is."""
    assigns = node.traits & t.EFFECT and node.traits & t.REFERENCE and node.inputs
    return not node.outputs or bool(assigns)


def _results(node: Node) -> list[Value]:
    """A call gives all its outputs. Of other ops, the later ones are mostly by-products."""
    return node.outputs if node.traits & t.CALLS else node.outputs[:1]


def _is_handle(fact: Fact) -> bool:
    return fact.dtype in (dtypes.RESOURCE, dtypes.VARIANT)


def _leaves(name: str, fact: Fact) -> Iterator[tuple[str, Fact]]:
    if fact.dtype is not dtypes.TUPLE:
        yield name, fact
    for index, part in enumerate(fact.parts or ()) if fact.dtype is dtypes.TUPLE else ():
        yield from _leaves(f"{name}{{{index}}}", part)
