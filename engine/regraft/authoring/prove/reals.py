"""A formula about floats, read as one about the real numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import combinations, combinations_with_replacement
from typing import Any

import z3

from regraft.authoring.prove.logic import Element, Formula, all_of, ite
from regraft.authoring.prove.paths import current
from regraft.authoring.prove.solver import Undecided

Real = Any

_SIXTH = Fraction(11184811, 2**26)  # as a float32, which is how ONNX defines HardSwish

_OPERATIONS: dict[int, Callable[..., Any]] = {
    z3.Z3_OP_FPA_ADD: operator.add,
    z3.Z3_OP_FPA_MUL: operator.mul,
    z3.Z3_OP_FPA_NEG: operator.neg,
    z3.Z3_OP_FPA_ABS: lambda x: z3.If(x < 0, -x, x),
    z3.Z3_OP_FPA_LT: operator.lt,
    z3.Z3_OP_FPA_LE: operator.le,
    z3.Z3_OP_FPA_GT: operator.gt,
    z3.Z3_OP_FPA_GE: operator.ge,
    z3.Z3_OP_FPA_EQ: operator.eq,
    z3.Z3_OP_EQ: operator.eq,
    z3.Z3_OP_DISTINCT: z3.Distinct,
    z3.Z3_OP_FPA_IS_ZERO: lambda x: x == 0,
    z3.Z3_OP_FPA_IS_NORMAL: lambda x: x != 0,
    z3.Z3_OP_FPA_IS_NEGATIVE: lambda x: x < 0,
    z3.Z3_OP_FPA_IS_NAN: lambda _: z3.BoolVal(False),
    z3.Z3_OP_FPA_IS_INF: lambda _: z3.BoolVal(False),
    z3.Z3_OP_FPA_IS_SUBNORMAL: lambda _: z3.BoolVal(False),
}


class RealReading:
    """A term has a value, and a condition under which that is defined: no `1 / 0`, no `log(-1)`."""

    def __init__(self) -> None:
        self._facts: list[Formula] = []
        self._read: dict[int, tuple[Element, Real, Formula]] = {}
        self._powers: dict[int, tuple[Real, Real]] = {}  # each exponent of e, and its power
        self._needed: list[Formula] = []

    def __call__(self, term: Element) -> tuple[Real, Formula]:
        if not z3.is_expr(term):
            return term, True
        if term.get_id() not in self._read:
            self._read[term.get_id()] = term, *self._translated(term)
        return self._read[term.get_id()][1:]

    def _translated(self, term: Element) -> tuple[Real, Formula]:
        if narrowing := current().narrowings.get(term.get_id()):
            return self(narrowing[1])
        if z3.is_fp_value(term):
            if term.isNaN() or term.isInf():
                raise Undecided("an infinity or a NaN is no real number")
            return z3.RealVal(Fraction(z3.simplify(z3.fpToReal(term)).as_fraction())), True
        kind, parts = term.decl().kind(), term.children()
        if kind == z3.Z3_OP_ITE:
            condition, is_defined = self(parts[0])
            condition = z3.simplify(condition)
            if z3.is_true(condition) or z3.is_false(condition):
                value, also = self(parts[1 if z3.is_true(condition) else 2])
            else:
                value, also = map(ite, [condition] * 2, self(parts[1]), self(parts[2]))
            return value, all_of([is_defined, also])
        read = [self(part) for part in parts if not z3.is_fprm(part)]
        self._needed = [is_defined for _, is_defined in read]
        return self._applied(term, [value for value, _ in read]), all_of(self._needed)

    def _applied(self, term: Element, xs: list[Real]) -> Real:
        declaration, parts = term.decl(), term.children()
        kind, name = declaration.kind(), declaration.name().removeprefix("numpy ")
        if not any(map(z3.is_fp, [term, *parts])):
            return declaration(*xs) if xs else term
        if kind in _OPERATIONS:
            return _OPERATIONS[kind](*xs)
        if kind == z3.Z3_OP_FPA_DIV:
            return self._quotient(*xs)
        if kind == z3.Z3_OP_FPA_TO_FP and z3.is_fp(parts[-1]):
            return xs[0]
        if kind == z3.Z3_OP_UNINTERPRETED and name.startswith("sum of "):
            return z3.Sum(xs)
        if kind == z3.Z3_OP_UNINTERPRETED and name in _FUNCTIONS:
            return _FUNCTIONS[name](self, *xs)
        modes = [str(part) for part in parts if z3.is_fprm(part)]
        return _unknown(" ".join([name, *modes]), *xs, sort=None if z3.is_fp(term) else term.sort())

    def axioms(self) -> Iterator[Formula]:
        yield from self._facts
        powers = [(z3.RealVal(0), z3.RealVal(1)), *self._powers.values()]
        yield from (power > 0 for _, power in powers)
        for (a, x), (b, y) in combinations(powers, 2):
            yield z3.And((a < b) == (x < y), (b < a) == (y < x))
        for (a, x), (b, y) in combinations_with_replacement(powers[1:], 2):
            yield from (z3.Implies(a + b == c, x * y == z) for c, z in powers)

    def _quotient(self, x: Real, y: Real) -> Real:
        self._needed.append(y != 0)
        return x / y

    def _sqrt(self, x: Real) -> Real:
        root = z3.Real(f"root!{len(self._facts)}")
        self._needed.append(x >= 0)
        self._facts.append(z3.And(root >= 0, z3.Implies(x >= 0, root * root == x)))
        return root

    def _exp(self, x: Real) -> Real:
        return self._powers.setdefault(x.get_id(), (x, z3.Real(f"exp!{len(self._powers)}")))[1]

    def _log(self, x: Real) -> Real:
        exponent = z3.Real(f"log!{len(self._facts)}")
        self._needed.append(x > 0)
        self._facts.append(z3.Implies(x > 0, self._exp(exponent) == x))
        return exponent

    def _power(self, x: Real, y: Real) -> Real:
        root = z3.Real(f"root!{len(self._facts)}")
        self._facts.append(z3.And(root >= 0, z3.Implies(x >= 0, root * root == x)))
        found, is_defined = (
            _unknown("power", x, y),
            _unknown("has a power", x, y, sort=z3.BoolSort()),
        )
        for exponent, value, needed in (
            *(
                (0, 1, True),
                (1, x, True),
                (2, x * x, True),
                (3, x * x * x, True),
                (4, x * x * x * x, True),
            ),
            *(
                (-1, 1 / x, x != 0),
                (-2, 1 / (x * x), x != 0),
                (0.5, root, x >= 0),
                (-0.5, 1 / root, x > 0),
            ),
        ):
            found, is_defined = (
                z3.If(y == exponent, value, found),
                z3.If(y == exponent, needed, is_defined),
            )
        self._needed.append(is_defined)
        return found

    def _tan(self, x: Real) -> Real:
        self._facts.append(_unknown("cos", x) != 0)  # No float is an odd multiple of pi / 2.
        return _unknown("sin", x) / _unknown("cos", x)


def _unknown(name: str, *xs: Any, sort: Any = None) -> Real:
    return z3.Function(name, *(x.sort() for x in xs), z3.RealSort() if sort is None else sort)(*xs)


def _saturated(x: Real) -> Real:
    return z3.If(x < 0, 0, z3.If(x > 1, 1, x))


_FUNCTIONS: dict[str, Callable[..., Real]] = {
    "reciprocal": lambda r, x: r._quotient(1, x),
    "sqrt": RealReading._sqrt,
    "rsqrt": lambda r, x: r._quotient(1, r._sqrt(x)),
    "power": RealReading._power,
    "exp": RealReading._exp,
    "expm1": lambda r, x: r._exp(x) - 1,
    "log": RealReading._log,
    "log1p": lambda r, x: r._log(1 + x),
    "sigmoid": lambda r, x: 1 / (1 + r._exp(-x)),
    "softplus": lambda r, x: r._log(1 + r._exp(x)),
    "softsign": lambda r, x: x / (1 + z3.If(x < 0, -x, x)),
    "hard_sigmoid": lambda r, x, slope, offset: _saturated(slope * x + offset),
    "hard_swish": lambda r, x: x * _saturated(_SIXTH * x + 0.5),
    "elu": lambda r, x: z3.If(x < 0, r._exp(x) - 1, x),
    "erfc": lambda r, x: 1 - _unknown("erf", x),
    "tan": RealReading._tan,
    "sinh": lambda r, x: (r._exp(x) - r._exp(-x)) / 2,
    "cosh": lambda r, x: (r._exp(x) + r._exp(-x)) / 2,
    "tanh": lambda r, x: (r._exp(x) - r._exp(-x)) / (r._exp(x) + r._exp(-x)),
    "asinh": lambda r, x: r._log(x + r._sqrt(x * x + 1)),
    "acosh": lambda r, x: r._log(x + r._sqrt(x - 1) * r._sqrt(x + 1)),
    "atanh": lambda r, x: r._log(r._quotient(1 + x, 1 - x)) / 2,
}
