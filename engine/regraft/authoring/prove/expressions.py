"""The engine's evaluator, for a match whose constants, sizes and attributes are not known."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import z3

from regraft.authoring.prove import elements, functions, moves, numerics
from regraft.authoring.prove.attributes import read, spelling
from regraft.authoring.prove.elements import AnyType
from regraft.authoring.prove.fields import TensorField, assume_everywhere, everywhere
from regraft.authoring.prove.instance import Instance
from regraft.authoring.prove.logic import (
    Formula,
    all_of,
    any_of,
    implies,
    is_same_term,
    negated,
    pick,
)
from regraft.authoring.prove.numerics import Senseless, concretely, field_of, is_known, truth
from regraft.authoring.prove.paths import (
    assume,
    current,
    decide,
    either,
    fresh,
    has_axes,
    require,
    requirements,
    settle,
)
from regraft.authoring.prove.solver import OutOfBudget, Undecided
from regraft.ir.dtypes import F32, F64, DType
from regraft.ir.facts import Fact
from regraft.ir.graph import Value
from regraft.ir.ops import AttrSpec, Op
from regraft.lang import values
from regraft.lang.evaluate import Bindings, Evaluator, is_of_the_graph
from regraft.lang.forms import Expr
from regraft.lang.values import NONE, Output, Rest, Template, is_list

# When the engine may find a condition true, and when false. It may also find it unknown.
Outcomes = tuple[Formula, Formula]

_NO_FACTS: Any = {}
_INHERITED = ("literal", "param", "let", "list", "data", "defined", "field", "fallback")


class Circumstance(Undecided):
    """A fact about the rest of the model. A rule must hold whichever way it goes."""


class SymbolicEvaluator(Evaluator):
    """It allows all that the engine might do, and takes no fact to be known to inference."""

    def __init__(self, instance: Instance, params: Mapping[str, Any], bindings: Bindings) -> None:
        super().__init__(_NO_FACTS, params, bindings)
        self.instance = instance
        self._is_tolerant = False  # whether the match may go on although this part fails

    def __call__(self, expr: Expr) -> Any:
        method = f"_{expr.kind}"
        if expr.kind not in _INHERITED and method not in vars(SymbolicEvaluator):
            raise Undecided(f"an expression of the kind `{expr.kind}` has no meaning yet")
        with requirements(self._demand):
            return getattr(self, method)(expr)

    def _demand(self, condition: Formula | TensorField) -> None:
        """An expression makes sense only if this holds."""
        if not self._is_tolerant:
            assume_everywhere(condition)
            return
        holds = everywhere(condition) if isinstance(condition, TensorField) else condition
        if not either(holds, not has_axes() or negated(holds)):
            raise Senseless

    # Conditions.

    def assume(self, expr: Expr) -> None:
        for part in expr.parts if expr.kind == "conjunction" else ():
            self.assume(part)
        assume(expr.kind == "conjunction" or self.outcomes(expr)[0])

    def holds(self, expr: Expr) -> bool:
        if_true, if_false = self.outcomes(expr)
        require(any_of([if_true, if_false]) is not False)
        return either(if_true, if_false)

    def outcomes(self, expr: Expr) -> Outcomes:
        if expr.kind == "comparison" and expr.value == ("!=",):
            return self.outcomes(expr._replace(value=("==",)))[::-1]
        if expr.kind == "not":
            return self.outcomes(expr.parts[0])[::-1]
        if expr.kind == "provably":
            return self.tolerantly(expr.parts[0])[0], True
        if expr.kind in ("conjunction", "disjunction"):
            step, found = 1 if expr.kind == "conjunction" else -1, []
            for part in expr.parts:
                found.append(self.tolerantly(part)[::step])
                if found[-1][0] is False and found[-1][1] is True:
                    break
            return (all_of(pair[0] for pair in found), any_of(pair[1] for pair in found))[::step]
        try:
            with requirements(self._demand):
                holds = truth(self.data(self(expr)))
        except OutOfBudget:
            raise
        except Undecided as obstacle:
            current().guesses += [] if type(obstacle) is Circumstance else [str(obstacle)]
            return True, True
        return holds, negated(holds)

    def tolerantly(self, expr: Expr) -> Outcomes:
        """Where it fails, the engine may have found it unknown first, and gone on."""
        outer, self._is_tolerant = self._is_tolerant, True
        try:
            return self.outcomes(expr)
        except Senseless:
            return False, False
        finally:
            self._is_tolerant = outer

    def _not(self, expr: Expr) -> Any:
        if_true, if_false = self.outcomes(expr)
        if is_same_term(negated(if_true), if_false):
            return if_true
        require(if_true is not False or if_false is not False)
        found = fresh("holds", z3.BoolSort())
        require(all_of([implies(found, if_true), implies(negated(found), if_false)]))
        return found

    _conjunction = _disjunction = _provably = _not

    def _known(self, expr: Expr) -> Any:
        return fresh("known", z3.BoolSort())

    def _conditional(self, expr: Expr) -> Any:
        chosen, condition, otherwise = expr.parts
        return self(chosen if self.holds(condition) else otherwise)

    # Values.

    def field(self, subject: Any) -> TensorField:
        if type(subject) in (Template, Output) and self.builder:
            if self._is_tolerant:  # The engine may not get this far, and so not refuse it.
                raise Undecided("a part of a condition asks about a new node")
            subject = self.builder.value(subject)
        return (
            self.instance.field(subject) if type(subject) is Value else field_of(self.data(subject))
        )

    def type_of(self, subject: Any) -> DType:
        dtype = subject if isinstance(subject, DType) else self.field(subject).dtype
        is_known(dtype)
        return dtype

    def fact(self, subject: Any) -> Fact:
        return Fact(self.type_of(subject))

    def data(self, subject: Any) -> Any:
        if type(subject) in (Template, Output):
            return self.field(subject) if self.builder else subject
        if type(subject) is Value:
            self.instance.read.add(subject)
            field = self.instance.field(subject)
            return field if field.known is None else field.known.array
        return tuple(map(self.data, subject)) if is_list(subject) else values.datum(subject)

    def _variable(self, expr: Expr) -> Any:
        if expr.value not in self.bindings:
            raise Undecided(f"`{expr.value}` is read before it is bound")
        return read(self.bindings[expr.value])

    def _by_the_engine(self, expr: Expr, operands: list[Any]) -> Any:
        literals = tuple(Expr("literal", operand) for operand in operands)
        return concretely(Evaluator(_NO_FACTS, {}, {}), expr._replace(parts=literals))

    def _negative(self, expr: Expr) -> Any:
        operand = self._data(expr)
        if is_known(operand):
            return self._by_the_engine(expr, [operand])
        if is_list(operand):
            return numerics.binary("*", operand, -1)
        return -operand if z3.is_int(operand) else numerics.applied(np.negative, operand)

    def _binary(self, expr: Expr) -> Any:
        return numerics.binary(expr.value, *(self.data(self(part)) for part in expr.parts))

    def _comparison(self, expr: Expr) -> Any:
        operands, symbol = [*map(self, expr.parts)], expr.value[0]
        if symbol in ("==", "!=") and any(operand is NONE for operand in operands):
            return (operands[0] is operands[1]) == (symbol == "==")
        if symbol in ("==", "!=", "in", "not in") and all(map(is_of_the_graph, operands)):
            if (
                len(operands) != 2
                or is_list(operands[0])
                or is_list(operands[1]) != ("in" in symbol)
            ):
                raise Undecided("it compares lists of values of the graph")
            others = operands[1] if "in" in symbol else operands[1:]
            same = any_of(self.instance.are_one(operands[0], other) for other in others)
            return same if symbol in ("==", "in") else negated(same)
        operands = [*map(self.data, operands)]
        links = [*map(_compared, expr.value, operands, operands[1:])]
        return links[0] if len(links) == 1 else truth(tuple(links))

    # Lists.

    def spread(self, parts: tuple[Expr, ...]) -> list[Any]:
        items: list[Any] = []
        for part in parts:
            value = self(part.parts[0] if part.kind == "star" else part)
            if part.kind != "star":
                items.append(value)
            elif type(value) is Template:
                items.append(Output(value, None))
            else:
                with requirements(self._demand):
                    items += numerics.items_of(value if is_list(value) else self.data(value))
        return items

    def _comprehension(self, expr: Expr) -> tuple[Any, ...]:
        element, source, *filters = expr.parts
        listed, results = self(source), []
        for item in numerics.items_of(listed if is_list(listed) else self.data(listed)):
            items = numerics.items_of(item) if len(expr.value) > 1 else (item,)
            require(len(items) == len(expr.value))
            bindings = {**self.bindings, **dict(zip(expr.value, items, strict=True))}
            if all(self._with(bindings, Expr("filter", None, (one,))) for one in filters):
                results.append(self._with(bindings, element))
        return tuple(results)

    def _filter(self, expr: Expr) -> bool:
        return self.holds(expr.parts[0])

    def _slice(self, expr: Expr) -> slice:
        given = zip((self.data(self(part)) for part in expr.parts), expr.value, strict=True)
        return slice(*(settle(numerics.integer(n)) if written else None for n, written in given))

    def _index(self, expr: Expr) -> Any:
        subject, *subscripts = (self(part) for part in expr.parts)
        first, *others = subscripts = [self.data(subscript) for subscript in subscripts]
        if type(subject) is Template:
            return Output(subject, settle(numerics.integer(first)))
        subject = subject if is_list(subject) else self.data(subject)
        if is_known((subject, *subscripts)) or (
            is_list(subject) and is_known(first) and not others
        ):
            return self._by_the_engine(expr, [subject, *subscripts])
        if is_list(subject) and not others:
            return _picked(subject, numerics.plain(first))
        picks = [subscript for subscript in subscripts if type(subscript) is not slice]
        if len(picks) > 1 and not all(map(numerics.is_integer, picks)):
            raise Undecided("it picks along several axes at once")
        x = field_of(self.data(subject))
        require(len(subscripts) <= len(x.extent.dims()))
        for axis in reversed(range(len(subscripts))):
            x = _along(x, axis, subscripts[axis])
        return x

    # Calls.

    def _function(self, expr: Expr) -> Any:
        function, arguments = expr.value, self.spread(expr.parts)
        if function.name in functions.OF_TYPES:
            types = [self.type_of(argument) for argument in arguments]
            return self._by_the_engine(expr, types)
        if function.name in functions.OF_THE_GRAPH:
            return functions.OF_THE_GRAPH[function.name](self, *arguments)
        if not function.inspects:
            arguments = [*map(self.data, arguments)]
        if arguments and is_known(tuple(arguments)):
            return self._by_the_engine(expr, arguments)
        if function.name in functions.OF_CIRCUMSTANCES:
            raise Circumstance(f"its result depends on `{function.name}`")
        if function.name not in functions.OF_ELEMENTS:
            raise Undecided(f"the function `{function.name}` has no meaning yet")
        return functions.OF_ELEMENTS[function.name](*arguments)

    def _build(self, expr: Expr) -> Template:
        op, written, rests, _ = expr.value
        attrs: dict[str, Any] = {}
        for rest in map(self, rests):
            attrs |= {} if rest is NONE else _passed_on(rest, op)
        for name, part in written:
            is_bound = part.kind == "variable" and part.value in self.bindings
            value = self.bindings[part.value] if is_bound else self(part)
            value = self.attribute(op.attrs.get(name) or AttrSpec(name, "any"), value)
            attrs |= {} if value is NONE else {name: value}
        return Template(op, self.spread(expr.parts), attrs)

    def attribute(self, spec: AttrSpec, value: Any) -> Any:
        """As a node would hold it."""
        if isinstance(value, AnyType) or _passes_unread(value, spec):
            return value
        value = self.data(read(value))
        if value is NONE:
            return value
        if is_known(value):
            return self.instance.dialect.normalize(spec, concretely(values.attribute, spec, value))
        value = numerics.plain(value)
        if spec.kind.startswith("list(") and is_list(value):
            return tuple(self.attribute(spec._replace(kind=spec.kind[5:-1]), v) for v in value)
        if spec.kind == "float" and z3.is_fp(value):
            return elements.rounded(elements.rounded(value, F32), F64)
        if spec.kind == "bool" and z3.is_bool(value):
            return decide(value)
        if not (spec.kind == "int" and z3.is_int(value)):
            raise Undecided(f"it computes the attribute `{spec.name}`")
        return value


def _passes_unread(value: Any, spec: AttrSpec) -> bool:
    own: AttrSpec | None = getattr(value, "spec", None)
    return own is not None and own._replace(name=spec.name) == spec


def _compared(symbol: str, left: Any, right: Any) -> Any:
    if is_known((left, right)):
        return concretely(values.compare, symbol, left, right)
    if symbol in ("in", "not in"):
        found = any_of(truth(numerics.are_equal(left, item)) for item in numerics.items_of(right))
        return found if symbol == "in" else negated(found)
    if symbol in ("==", "!="):
        same = numerics.are_equal(left, right)
        return same if symbol == "==" else numerics.opposite(same)
    return numerics.binary(symbol, left, right)


def _picked(items: tuple[Any, ...], at: Any) -> Any:
    if is_list(at):
        return tuple(_picked(items, numerics.integer(one)) for one in at)
    place = moves.axis_in(numerics.integer(at), len(items))
    return pick(items, place) if all(map(numerics.is_integer, items)) else items[settle(place)]


def _along(x: TensorField, axis: int, subscript: Any) -> TensorField:
    if type(subscript) is not slice:
        indices = field_of(subscript)
        if not numerics.has_integers(indices):
            raise Undecided("it picks by a mask")
        return moves.gathered(x, indices, axis, wraps=True)
    dims, step = x.extent.dims(), 1 if subscript.step is None else subscript.step
    require(step != 0)
    first, last = (0, dims[axis]) if step > 0 else (dims[axis], -dims[axis] - 1)
    first = first if subscript.start is None else subscript.start
    last = last if subscript.stop is None else subscript.stop
    start, length = moves.span(dims[axis], first, last, step)
    placed = ((start, [0] * len(dims)), (length, dims), (step, [1] * len(dims)))
    return moves.window(x, *(moves.scattered([axis], [n], others) for n, others in placed))


def _passed_on(rest: Rest, op: Op) -> dict[str, Any]:
    """As the engine's: an attribute that `op` lacks must be at its default."""
    old, passed = rest.op, {}
    assert old is not None
    for name, value in rest.node.attrs.items():
        if name in old.derived or old.attrs[name].inferred or name in rest.named:
            continue
        if name in op.attrs:
            passed[name] = value if _passes_unread(value, op.attrs[name]) else read(value)
        elif name not in old.exempt and is_known(read(value)) and read(value) is not NONE:
            require(spelling(value) == spelling(old.attrs[name].default))
    return {name: value for name, value in passed.items() if value is not NONE}
