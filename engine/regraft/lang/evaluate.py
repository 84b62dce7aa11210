"""The interpreter for expressions. It walks the checked tree, and has no way into Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from regraft import limits
from regraft.errors import LimitError
from regraft.ir import dtypes, facts
from regraft.ir.attrs import exactly
from regraft.ir.dtypes import DType
from regraft.ir.facts import Fact
from regraft.ir.graph import Value
from regraft.ir.inference import Facts
from regraft.ir.ops import AttrSpec, Op
from regraft.ir.sizes import Symbol
from regraft.ir.tensor import Tensor
from regraft.lang import values
from regraft.lang.forms import Expr
from regraft.lang.values import NONE, Given, NotKnown, Output, Rest, Template, is_list, truth

Bindings = dict[str, Any]

_PLAIN = frozenset({int, str, bool, float, Symbol, DType})  # the types of what is its own data
_ITEMS_PER_STEP = 2  # of a list
_ELEMENTS_PER_STEP = 256  # of an array
_PRODUCTS_PER_STEP = {True: 2**16, False: 2**10}  # in `@`, by whether BLAS can do it

# What an expression raises when it makes no sense for the values at hand.
FAILURES = (NotKnown, TypeError, ValueError, IndexError, ArithmeticError)


def explain(failure: Exception) -> str:
    return f"{failure} is not known" if isinstance(failure, NotKnown) else str(failure)


def _edges(bound: Any) -> int:
    if type(bound) is Value:
        return len(bound.node.inputs) + len(bound.uses)
    return len(bound) if is_list(bound) else 0


def _cost(value: Any) -> int:
    """In steps, of making a value or of going through it."""
    if type(value) is tuple:
        return values.list_size(value) // _ITEMS_PER_STEP
    if type(value) is np.ndarray:
        return value.size // _ELEMENTS_PER_STEP
    return len(value) // _ELEMENTS_PER_STEP if type(value) is str else 0


class Sight:
    """Where expressions have reached into the graph, so that the gate can guard that too."""

    __slots__ = ("asked", "beside", "counted", "opened")

    def __init__(self) -> None:
        self.asked: list[Value] = []  # for the op or the attributes of their nodes
        self.opened: list[Value] = []  # for the inputs of their nodes
        self.beside: list[Value] = []  # for values that are no inputs, such as their users
        self.counted: list[Value] = []  # for how many users they have


class Maker(Protocol):
    """Builds the new nodes that an expression asks about."""

    def value(self, item: Any) -> Value: ...

    def computed(self, item: Any) -> Tensor: ...


class Evaluator:
    """Evaluates the expressions of one match, each `let` at most once."""

    def __init__(
        self,
        facts: Facts,
        params: Mapping[str, Any],
        bindings: Bindings,
        sight: Sight | None = None,
    ) -> None:
        self.facts = facts
        self.params = params
        self.bindings = bindings
        self.builder: Maker | None = None
        self.sight = sight or Sight()
        self._matched = bindings
        self._lets: dict[int, Any] = {}
        self._steps = 0
        self._credited: set[Value] = set()

    def __call__(self, expr: Expr) -> Any:
        self._steps += 1  # It is checked where expressions repeat: in calls and comprehensions.
        kind = expr.kind
        if kind == "variable" and expr.value in self.bindings:
            return self.bindings[expr.value]
        return expr.value if kind == "literal" else _KINDS[kind](self, expr)

    @property
    def steps(self) -> int:
        """A match among a great many edges may take long, so those are deducted."""
        if self._steps > limits.STEPS_PER_EDGE and self._matched:
            self._steps -= limits.STEPS_PER_EDGE * sum(map(_edges, self._matched.values()))
            self._matched = {}
        return self._steps

    def charge(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.EVALUATION_STEPS and self.steps > limits.EVALUATION_STEPS:
            raise LimitError(f"it takes more than {limits.EVALUATION_STEPS} steps to evaluate")

    def _charged(self, value: Any) -> Any:
        if type(value) not in (bool, int, Symbol):
            self.charge(_cost(value))
        return value

    def holds(self, expr: Expr) -> bool:
        """An array holds if all its elements do; but two arrays differ if any elements do."""
        kind, operator, parts = expr
        if kind == "comparison" and operator == ("!=",):
            return not truth(self._compare(("==",), parts))
        self._steps += 1
        value = _KINDS[kind](self, expr)
        return value if type(value) is bool else truth(self.data(value))

    def refutes(self, expr: Expr) -> bool:
        """Whether it is known to be false."""
        try:
            return not self.holds(expr)
        except NotKnown:
            return False

    def fact(self, subject: Any) -> Fact:
        if type(subject) is Value:
            return self.facts[subject]
        if type(subject) in (Template, Output) and self.builder:
            return self.facts[self.builder.value(subject)]
        if type(subject) is Tensor:
            return facts.of_tensor(subject)
        array = values.array(self.data(subject))
        return Fact(dtypes.of_array(array), array.shape)

    def data(self, subject: Any) -> Any:
        """The elements of a value of the graph, also within a list; anything else as it is."""
        if type(subject) in _PLAIN:
            return subject
        if type(subject) is Value:
            fact = self.facts[subject]
            if fact.const is not None:
                if fact.elements is None and subject not in self._credited:
                    self._credited.add(subject)  # Weights may be gone through many times.
                    self._steps -= limits.STEPS_PER_EDGE * (fact.const.size // _ELEMENTS_PER_STEP)
                return values.array_of(fact.const)
            if fact.elements is not None:
                return fact.elements if fact.shape else fact.elements[0]
            raise NotKnown(f"the value of `{subject.name}`")
        if is_list(subject):
            self.charge(len(subject) // _ITEMS_PER_STEP)
            is_plain = _PLAIN.issuperset(map(type, subject))
            return subject if is_plain else tuple(map(self.data, subject))
        if type(subject) in (Template, Output) and self.builder:
            return values.array_of(self.builder.computed(subject))
        return values.datum(subject)

    # Names.

    def _literal(self, expr: Expr) -> Any:
        return expr.value

    def _variable(self, expr: Expr) -> Any:
        if expr.value not in self.bindings:
            raise NotKnown(f"`{expr.value}`")
        return self.bindings[expr.value]

    def _param(self, expr: Expr) -> Any:
        name, default = expr.value
        return self.params.get(name, default)

    def _let(self, expr: Expr) -> Any:
        if id(expr) not in self._lets:
            self._lets[id(expr)] = self._with(self.bindings, expr.parts[0])
        return self._lets[id(expr)]

    def _with(self, bindings: Bindings, expr: Expr) -> Any:
        outer, self.bindings = self.bindings, bindings
        try:
            return self(expr)
        finally:
            self.bindings = outer

    # Operators.

    def _data(self, expr: Expr) -> Any:
        return self.data(self(expr.parts[0]))

    def _negative(self, expr: Expr) -> Any:
        operand = self._data(expr)
        return self._charged(values.arithmetic("*", operand, -1) if is_list(operand) else -operand)

    def _binary(self, expr: Expr) -> Any:
        left, right = self.data(self(expr.parts[0])), self.data(self(expr.parts[1]))
        if expr.value == "@":
            left, right = values.array(left), values.array(right)
            products = left.size * right.size // max(1, left.shape[-1])
            is_quick = np.result_type(left, right).char in "fdFD"
            self.charge(products // _PRODUCTS_PER_STEP[is_quick])
        return self._charged(values.arithmetic(expr.value, left, right))

    def _comparison(self, expr: Expr) -> Any:
        return self._compare(expr.value, expr.parts)

    def _compare(self, symbols: tuple[str, ...], parts: tuple[Expr, ...]) -> Any:
        symbol, left, right = symbols[0], self(parts[0]), self(parts[1])
        if len(symbols) == 1 and type(left) in _PLAIN and type(right) in _PLAIN:
            return values.compare(symbol, left, right)
        operands = [left, right, *map(self, parts[2:])]
        if symbol in ("==", "!=", "in", "not in") and all(map(is_of_the_graph, operands)):
            return values.compare(symbol, left, right)  # The same value, not equal elements.
        if symbol in ("==", "!=") and (left is NONE or right is NONE):
            return (left is right) == (symbol == "==")
        operands = [*map(self.data, operands)]
        links = [*map(values.compare, symbols, operands, operands[1:])]
        return self._charged(links[0]) if len(links) == 1 else truth(tuple(links))

    def _not(self, expr: Expr) -> bool:
        return not self.holds(expr.parts[0])

    def _conjunction(self, expr: Expr) -> bool:
        return values.every(self.holds, expr.parts)

    def _disjunction(self, expr: Expr) -> bool:
        return values.some(self.holds, expr.parts)

    def _fallback(self, expr: Expr) -> Any:
        return next((value for value in map(self, expr.parts) if value is not NONE), NONE)

    def _conditional(self, expr: Expr) -> Any:
        chosen, condition, otherwise = expr.parts
        return self(chosen if self.holds(condition) else otherwise)

    def _provably(self, expr: Expr) -> bool:
        try:
            return self.holds(expr.parts[0])
        except NotKnown:
            return False

    def _known(self, expr: Expr) -> bool:
        try:
            return not values.holds_unknown(self._data(expr))
        except NotKnown:
            return False

    # Lists.

    def _list(self, expr: Expr) -> tuple[Any, ...]:
        return tuple(self.spread(expr.parts))

    def spread(self, parts: tuple[Expr, ...]) -> list[Any]:
        """The values of `parts`, with each `*xs` opened."""
        items = []
        for part in parts:
            if part.kind != "star":
                items.append(self(part))
            elif type(run := self(part.parts[0])) is Template:
                items.append(Output(run, None))
            else:
                items += values.items_of(run if is_list(run) else self.data(run))
                values.require_items(len(items))
                self.charge(len(items) // _ELEMENTS_PER_STEP)
        return items

    def _comprehension(self, expr: Expr) -> tuple[Any, ...]:
        element, source, *filters = expr.parts
        listed, results = self(source), []
        items = values.items_of(listed if is_list(listed) else self.data(listed))
        names, outer = expr.value, self.bindings
        self.bindings = bindings = dict(outer)
        try:
            for item in items:
                if len(names) == 1:
                    bindings[names[0]] = item
                else:
                    bindings.update(zip(names, values.items_of(item), strict=True))
                if not filters or self.holds(filters[0]):
                    results.append(self(element))
                if self._steps > limits.EVALUATION_STEPS:
                    self.charge(0)
        finally:
            self.bindings = outer
        return tuple(results)

    def _slice(self, expr: Expr) -> slice:
        bounds = [self.data(self(part)) for part in expr.parts]
        given = zip(bounds, expr.value, strict=True)
        return slice(*(values.integer(bound) if written else None for bound, written in given))

    def _index(self, expr: Expr) -> Any:
        subject, *subscripts = map(self, expr.parts)
        if type(subject) is tuple and len(subscripts) == 1 and type(subscripts[0]) in (int, slice):
            return subject[subscripts[0]]
        first, *others = subscripts = [self.data(subscript) for subscript in subscripts]
        if type(subject) is Template:
            return Output(subject, values.integer(first))
        subject = subject if is_list(subject) else self.data(subject)
        if type(subject) in (tuple, str) and not others:
            if type(first) is slice:
                return subject[first]
            if np.ndim(first):
                return tuple(subject[i] for i in values.integers(first))
            return subject[values.integer(first)]
        array = values.array(self.data(subject))
        picks = [s if type(s) in (slice, int) else values.array(s) for s in subscripts]
        gathered = [pick.size for pick in picks if isinstance(pick, np.ndarray)]
        if gathered and array.size:
            widest = array.size // min(array.shape[: len(picks)], default=1)
            values.require_size(int(np.prod(gathered, dtype=float)) * widest, array)
        return self._charged(array[tuple(picks)])

    # Calls.

    def _function(self, expr: Expr) -> Any:
        arguments = self.spread(expr.parts)
        if expr.value.inspects:
            result = expr.value.run(self, *arguments)
            self._steps += len(result) // 16 if type(result) is tuple else 0
            return result
        arguments = [*map(self.data, arguments)]
        self.charge(sum([a.size for a in arguments if type(a) is np.ndarray]) // _ELEMENTS_PER_STEP)
        return self._charged(expr.value.run(*arguments))

    def _defined(self, expr: Expr) -> Any:
        names, body = expr.value
        self.charge(0)
        return self._with(dict(zip(names, map(self, expr.parts), strict=True)), body)

    def _build(self, expr: Expr) -> Template:
        op, written, rests, controls = expr.value
        attrs: dict[str, Any] = {}
        for rest in rests:
            attrs |= {} if self(rest) is NONE else _passed_on(self(rest), op)
        for name, part in written:
            value = self(part)
            value = self.data(value) if type(value) in (Value, tuple) else value
            if value is not NONE:
                attrs[name] = values.attribute(op.attrs.get(name) or AttrSpec(name, "any"), value)
        template = Template(op, self.spread(expr.parts), attrs)
        template.controls = [self(control) for control in controls]
        return template

    def _field(self, expr: Expr) -> Output:
        template = self(expr.parts[0])
        return Output(template, [output.name for output in template.op.outputs].index(expr.value))

    # A test's graph.

    def _given(self, expr: Expr) -> Given:
        return Given(*expr.value)

    def _capture(self, expr: Expr) -> Any:
        self.bindings[expr.value] = value = self(expr.parts[0])
        return value


_KINDS: dict[str, Callable[[Evaluator, Expr], Any]] = {
    name[1:]: method for name, method in vars(Evaluator).items() if name[1] != "_"
}


def is_of_the_graph(operand: Any) -> bool:
    return type(operand) is Value or (is_list(operand) and Value in map(type, operand[:1]))


def _passed_on(rest: Rest, op: Op) -> dict[str, Any]:
    """The attributes that `**rest` gives a node of `op`. One that it lacks must not matter."""
    old, passed = rest.op, {}
    for name, value in rest.node.attrs.items():
        spec = old.attrs.get(name) if old else None
        worked_out = name[0] == "_" or (old and name in old.derived) or (spec and spec.inferred)
        if worked_out or name in rest.named:
            continue
        if name in op.attrs or op is old:
            passed[name] = value
        elif not (old and spec and (name in old.exempt or exactly(spec.default) == exactly(value))):
            raise ValueError(f"{op.name} has no `{name}`, which is {values.describe(value)} here")
    return passed
