"""Facts for the values of a graph, computed on demand and forgotten when an edit changes them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeVar, cast

from regraft import limits
from regraft.ir import traits as t
from regraft.ir.dtypes import DType
from regraft.ir.facts import ABSENT, NOTHING_KNOWN, Fact, broadcasts_into, join
from regraft.ir.graph import Graph, Node, Value
from regraft.ir.model import Program
from regraft.ir.sizes import Dim, Name, Shape, Symbol, larger
from regraft.ir.traits import BROADCASTS, FED, INPUT, JOIN, NEXT
from regraft.ir.walk import in_execution_order

T = TypeVar("T")


class Facts(dict[Value, Fact]):
    """`facts[value]` is what is known of it, whether it is in the graph or in a draft.

    `arguments` describes a body's parameters, as far as its callers agree.
    """

    def __init__(self, calls: Calls, graph: Graph, arguments: Sequence[Fact] = ()) -> None:
        super().__init__()
        self.calls = calls
        self._infer = calls.program.dialect.infer
        self.graph = graph
        self._arguments = dict(zip(graph.parameters, arguments, strict=False))
        self.forgotten: list[Node] = []  # the nodes whose facts, or whose inputs', may have changed
        self._mutable: Collection[Value] = ()
        self._invariants: dict[Node, Fact] | None = None

    def set_mutable(self, values: Collection[Value]) -> None:
        """Something overwrites these, so none of them is constant."""
        changed = {*values}.symmetric_difference(self._mutable)
        self._mutable = values
        self.forget(value.node for value in changed)

    def forget_loops(self) -> None:
        """An edit may have made more of what enters a loop hold throughout."""
        self._invariants = None
        self.forget(node for node in self.graph if node.traits & JOIN and _back_edges(node))

    def type_of(self, value: Value) -> DType | None:
        """What inference says; for the output of an unknown op, what its users say."""
        dtype = self[value].dtype
        for user, positions in () if dtype else value.uses.items():
            op = self.calls.program.dialect.op(user.op)
            slots = op.input_slots(user.attrs) if op else ()
            dtype = dtype or (slots[positions[0]][1] if positions[0] < len(slots) else None)
        return dtype

    def __missing__(self, value: Value) -> Fact:
        stack = [value]
        while stack:
            node = stack[-1].node
            inputs = node.inputs
            if stack[-1] in self:
                stack.pop()
                continue
            if node.traits & JOIN and _back_edges(node):
                if self._invariants is None:
                    self._find_invariants()
                    continue
                inputs = [v for v in inputs if not v.node.traits & NEXT]
            known: list[Any] = [*map(self.get, inputs)]
            if all(known):
                self._compute(node, known)
                stack.pop()
            else:
                stack += [v for v in inputs if v not in self]
        return self[value]

    def forget(self, nodes: Iterable[Node]) -> None:
        """Drop the facts of `nodes`, and all that were derived from them."""
        stack = list(nodes)
        while stack:
            self.forgotten.append(node := stack.pop())
            for value in node.outputs:
                if self.pop(value, None) is not None:
                    stack += value.uses

    def revise(self, old: Value, new: Value, users: Sequence[Node]) -> None:
        """`users` have taken `new` for `old`. Forget what they derived, if that could differ."""
        for user in users:
            if user.outputs and user.outputs[0] in self and self.get(old) != self[new]:
                self.forget([user])

    def _compute(self, node: Node, inputs: list[Fact]) -> None:
        facts = [ABSENT] if node.traits & t.ABSENT else self._infer(node, inputs, self.calls)
        if node.op in self.calls.program.declared:
            facts = _as_declared(self.calls.program, node, inputs, facts)
        if node.traits & (INPUT | JOIN):
            facts = self._refined(node, facts)
        for port, value in enumerate(node.outputs):
            fact = facts[port] if port < len(facts) else NOTHING_KNOWN
            if value.inherited:
                fact = _completed(fact, value.inherited)
            if node.pins & FED:
                # Only an input's declared shape binds whoever feeds it.
                fact = fact.like() if node.traits & INPUT else Fact(fact.dtype)
            elif value in self._mutable:
                fact = fact.like()
            if fact.shape and len(fact.shape) > limits.RANK:
                fact = Fact(fact.dtype)
            if fact.shape is None:
                if fact.form is None:
                    fact = fact._replace(form=Symbol.named(node.serial, port))
            else:
                for dim in fact.shape:
                    if dim is None or (type(dim) is Symbol and dim.signed):
                        fact = fact._replace(shape=_named(fact.shape, node.serial, port))
                        break
            self[value] = fact

    def _refined(self, node: Node, facts: Sequence[Fact]) -> Sequence[Fact]:
        given = self._arguments.get(node)
        if given is not None and facts:
            declared = facts[0]
            usable = declared.dtype in (None, given.dtype) and declared.static_shape is None
            return [given] if usable else facts
        if facts and node.traits & JOIN and _back_edges(node):
            entry = facts[0].like()._replace(parts=facts[0].parts)
            invariant = (self._invariants or {}).get(node, entry)
            return [join(entry, invariant), *(fact.like() for fact in facts[1:])]
        return facts

    def _find_invariants(self) -> None:
        """Assume that each loop keeps the shapes it was entered with, and retreat until true."""
        invariants = self._invariants = {}
        heads = [n for n in in_execution_order(self.graph) if n.traits & JOIN and _back_edges(n)]
        settled = False
        while not settled:
            settled = True
            for head in heads:
                widened = assumed = self[head.outputs[0]]
                if head in invariants:
                    widened = assumed = join(assumed, invariants[head])
                for value in _back_edges(head):
                    widened = join(widened, self[value])._replace(dtype=assumed.dtype)
                if widened != assumed:
                    invariants[head], settled = widened, False
                    self.forget([head])


class Calls:
    """What the functions of a program return, for given facts about their arguments.

    Nothing is told of a function in `opaque`.
    """

    def __init__(self, program: Program, opaque: Collection[str] = ()) -> None:
        self.program = program
        self.opaque = opaque
        self._known: dict[tuple[str, tuple[Fact, ...]], list[Fact]] = {}
        self._active: set[str] = set()
        self._surveys: dict[Callable[[Program], Any], Any] = {}

    def once(self, survey: Callable[[Program], T]) -> T:
        """What a walk over the whole program finds, kept for as long as these are: one pass."""
        if survey not in self._surveys:
            self._surveys[survey] = survey(self.program)
        return cast("T", self._surveys[survey])

    def __call__(self, name: str, arguments: Sequence[Fact]) -> Sequence[Fact] | None:
        graph = self.program.functions.get(name)
        if graph is None or graph.results is None or graph.sealed or name in self.opaque:
            return None
        too_deep = name in self._active or len(self._active) >= limits.NESTING
        if too_deep or len(arguments) != len(graph.parameters):
            return None
        key = (name, tuple(arguments))
        if key not in self._known:
            self._active.add(name)
            try:
                inside = Facts(self, graph, arguments)
                visible = {name for fact in arguments for name in _names(fact)}
                self._known[key] = [_within(inside[v], visible) for v in graph.results.inputs]
            finally:
                self._active.remove(name)
        return self._known[key]


def _as_declared(
    program: Program, node: Node, inputs: Sequence[Fact], known: Sequence[Fact]
) -> Sequence[Fact]:
    op, instantiate = program.declared[node.op]
    if body := instantiate and instantiate(program, node, inputs):
        visible = {name for fact in inputs for name in _names(fact)}
        return [_within(fact, visible).like() for fact in body[1]]
    if any(fact.dtype for fact in known):
        return known
    widest = NOTHING_KNOWN
    if op.traits & BROADCASTS:
        fitting = (a for a in inputs if all(broadcasts_into(b, a) for b in inputs))
        widest = next(fitting, widest)
    types = {arg.type_attr: fact.dtype for arg, fact in zip(op.inputs, inputs, strict=False)}
    slots = op.output_slots(types | node.attrs)
    return [widest.like()._replace(dtype=dtype) for _, dtype in slots]


def _completed(fact: Fact, other: Fact) -> Fact:
    """`fact`, with what it lacks of type and shape from another fact of the same value."""
    dtype, shape = fact.dtype or other.dtype, fact.shape
    if shape is None:
        form = fact.form or other.form if other.shape is None else None
        return fact._replace(dtype=dtype, shape=other.shape, form=form)
    if other.shape is not None and len(other.shape) == len(shape):
        pairs = zip(shape, other.shape, strict=True)
        shape = tuple(b if a is None or type(b) is int else a for a, b in pairs)
    return fact._replace(dtype=dtype, shape=shape)


def _back_edges(node: Node) -> list[Value]:
    return [value for value in node.inputs if value.node.traits & NEXT]


def _named(shape: Shape, serial: int, port: int) -> Shape:
    """Name each unknown after where it first appears, so that inferring again gives the same."""
    sizes = (larger(dim, 0) if type(dim) is Symbol and dim.signed else dim for dim in shape)
    return tuple(Symbol.named(serial, port, at) if n is None else n for at, n in enumerate(sizes))


def _names(fact: Fact) -> list[Name]:
    dims = (*(fact.shape or ()), *(fact.elements or ()), fact.form)
    own = [name for dim in dims if isinstance(dim, Symbol) for name in dim.names]
    return own + [name for part in fact.parts or () for name in _names(part)]


def _within(fact: Fact, visible: set[Name]) -> Fact:
    """`fact` without the unknowns that a callee named: they differ from one call to the next."""

    def seen(dim: Dim) -> bool:
        return not isinstance(dim, Symbol) or visible.issuperset(dim.names)

    return fact._replace(
        shape=fact.shape and tuple(dim if seen(dim) else None for dim in fact.shape),
        elements=fact.elements and tuple(dim if seen(dim) else None for dim in fact.elements),
        parts=fact.parts and tuple(_within(part, visible) for part in fact.parts),
        form=fact.form if seen(fact.form) else None,
    )
