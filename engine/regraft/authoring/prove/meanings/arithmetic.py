"""Sums, products, quotients, signs and rounding to whole numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import z3

from regraft.authoring.claims import may_flush
from regraft.authoring.prove import elements, floats
from regraft.authoring.prove.elements import (
    complex_of,
    is_equal,
    is_less,
    literal,
    one_of,
    opaque,
    parts,
)
from regraft.authoring.prove.extents import Extent
from regraft.authoring.prove.fields import TensorField
from regraft.authoring.prove.logic import Element, Formula, all_of, floor_quotient, ite, negated
from regraft.authoring.prove.meanings.elementwise import (
    INTEGER,
    NUMBER,
    REAL,
    Shaped,
    alike,
    elementwise,
)
from regraft.authoring.prove.meanings.table import Operation
from regraft.authoring.prove.paths import require
from regraft.ir.dtypes import DType

# Sums and products.


@elementwise(f"{NUMBER} string", on_indices=operator.add, tf="Add AddV2", onnx="Add", numpy="add")
def add(op: Operation, t: DType, x: Element, y: Element) -> Element:
    if t.kind == "complex":
        return _by_parts(add, op, t, x, y)
    return floats.computed("add", x, y) if t.kind == "float" else x + y


@elementwise(
    NUMBER,
    on_indices=operator.neg,
    tf="Neg",
    hlo="negate",
    rounds=False,
    onnx="Neg",
    numpy="negative",
)
def negate(op: Operation, t: DType, x: Element) -> Element:
    return _by_parts(negate, op, t, x) if t.kind == "complex" else -x


@elementwise(
    NUMBER, on_indices=operator.sub, tf="Sub", hlo="subtract", onnx="Sub", numpy="subtract"
)
def subtract(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return add(op, t, x, negate(op, t, y))


@elementwise(NUMBER, on_indices=operator.mul, tf="Mul", onnx="Mul", numpy="multiply")
def multiply(op: Operation, t: DType, x: Element, y: Element) -> Element:
    if t.kind != "complex":
        return floats.computed("multiply", x, y) if t.kind == "float" else _integer_product(x, y)
    (a, b), (c, d), part = parts(x), parts(y), elements.part_type(t)
    ac, bd, ad, bc = (multiply(op, part, *pair) for pair in ((a, c), (b, d), (a, d), (b, c)))
    return complex_of(t, subtract(op, part, ac, bd), add(op, part, ad, bc))


def _integer_product(x: Element, y: Element) -> Element:
    """With choices outermost, the solver can rearrange the product, and need not build it."""
    for a, b in ((x, y), (y, x)):
        if z3.is_app_of(a, z3.Z3_OP_ITE):
            return z3.If(a.arg(0), *(_integer_product(option, b) for option in a.children()[1:]))
    return x * y


def _by_parts(function: Callable[..., Element], op: Operation, t: DType, *xs: Element) -> Element:
    pairs = zip(*map(parts, xs), strict=True)
    return complex_of(t, *(function(op, elements.part_type(t), *pair) for pair in pairs))


@elementwise(NUMBER, shaping=alike, tf="AddN")
@elementwise(NUMBER, onnx="Sum")
def add_all(op: Operation, t: DType, *xs: Element) -> Element:
    if len(xs) > 2 and not t.is_integer:  # No kernel promises an order.
        return opaque(f"sum of {len(xs)}", t, *xs)
    return reduce(lambda x, y: add(op, t, x, y), xs)


def _along_channels(op: Operation, xs: Sequence[TensorField]) -> Shaped:
    x, bias = xs
    dims = x.extent.dims()
    require(len(dims) >= 2)
    axis = 1 if op.attr("data_format") == "NCHW" else len(dims) - 1
    require(bias.extent.has_dims([dims[axis]]))
    extent = Extent.of(dims)
    return [x, bias.moved(extent, lambda at: (at[axis],))], extent


elementwise(NUMBER, shaping=_along_channels, tf="BiasAdd BiasAddV1")(add)


@elementwise(NUMBER, tf="Square")
def square(op: Operation, t: DType, x: Element) -> Element:
    return multiply(op, t, x, x)


@elementwise(REAL, tf="SquaredDifference")
def squared_difference(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return square(op, t, subtract(op, t, x, y))


# Quotients.


def _overflows(t: DType, x: Element, y: Element) -> Formula:
    return t.kind == "int" and z3.And(x == elements.limits(t)[0], y == -1)


def _divides(op: Operation, t: DType, x: Element, y: Element) -> Formula:
    return all_of([y != 0, op.dialect == "tf" or negated(_overflows(t, x, y))])


def _where_defined(op: Operation, t: DType, x: Element, y: Element, result: Element) -> Element:
    """XLA leaves the rest to its back ends."""
    if op.dialect != "hlo":
        return result
    return z3.If(_divides(op, t, x, y), result, opaque(f"undefined {op.name}", t, x, y))


@elementwise(NUMBER, runs_if=_divides, tf="Div RealDiv", hlo="divide", onnx="Div", numpy="divide")
def divide(op: Operation, t: DType, x: Element, y: Element) -> Element:
    if t.kind == "complex":
        return z3.If(is_equal(y, literal(t, 1)), x, opaque("divide", t, x, y))
    if t.kind == "float":
        return floats.computed("divide", x, y)
    return _where_defined(op, t, x, y, x / y if t.kind == "int" else z3.UDiv(x, y))


@elementwise(REAL, runs_if=_divides, is_step=True, tf="TruncateDiv")
def truncated_quotient(op: Operation, t: DType, x: Element, y: Element) -> Element:
    quotient = divide(op, t, x, y)
    return quotient if t.is_integer else z3.fpRoundToIntegral(z3.RTZ(), quotient)


@elementwise(INTEGER, runs_if=_divides, is_step=True, tf="Mod TruncateMod", hlo="remainder")
def remainder(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return _where_defined(op, t, x, y, z3.SRem(x, y) if t.kind == "int" else z3.URem(x, y))


def _index_quotient(x: Any, y: Any) -> Any:
    return ite(y == 0, 0, floor_quotient(x, y))


def _index_remainder(x: Any, y: Any) -> Any:
    return x % y if type(y) is int and y > 0 else ite(y == 0, 0, x - y * floor_quotient(x, y))


@elementwise(INTEGER, on_indices=_index_quotient, numpy="floor_divide")
@elementwise(REAL, runs_if=_divides, on_indices=_index_quotient, is_step=True, tf="FloorDiv")
def floored_quotient(op: Operation, t: DType, x: Element, y: Element) -> Element:
    quotient = divide(op, t, x, y)
    if t.kind == "float":
        zero = z3.If(z3.fpIsNegative(quotient), -literal(t, 0), literal(t, 0))
        is_flushed = may_flush(t) and z3.fpIsSubnormal(quotient)
        return ite(is_flushed, one_of(zero, floor(op, t, quotient)), floor(op, t, quotient))
    is_rounded_up = t.kind == "int" and z3.And(z3.SRem(x, y) != 0, (x < 0) != (y < 0))
    return z3.If(y == 0, y, ite(is_rounded_up, quotient - 1, quotient))


@elementwise(
    INTEGER,
    runs_if=_divides,
    on_indices=_index_remainder,
    is_step=True,
    tf="FloorMod",
    numpy="remainder",
)
def floored_remainder(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return z3.If(y == 0, y, x % y if t.kind == "int" else z3.URem(x, y))


@elementwise(NUMBER, is_step=True, tf="DivNoNan")
def divide_unless_by_zero(op: Operation, t: DType, x: Element, y: Element) -> Element:
    quotient = divide(op, t, x, y)
    if t.kind == "complex":  # A small divisor counts as zero too.
        return z3.If(is_equal(y, literal(t, 1)), x, opaque("divide unless by zero", t, x, y))
    return z3.If(is_equal(y, literal(t, 0)), literal(t, 0), quotient)


@elementwise("float", tf="MulNoNan")
def multiply_unless_by_zero(op: Operation, t: DType, x: Element, y: Element) -> Element:
    return z3.If(z3.fpIsZero(y), literal(t, 0), multiply(op, t, x, y))


@elementwise("float", onnx="Reciprocal")
def reciprocal(op: Operation, t: DType, x: Element) -> Element:
    return divide(op, t, literal(t, 1), x)


# Signs and steps.


@elementwise(
    REAL,
    on_indices=lambda x: ite(x < 0, -x, x),
    rounds=False,
    tf="Abs",
    hlo="abs",
    onnx="Abs",
    numpy="absolute",
)
def magnitude(op: Operation, t: DType, x: Element) -> Element:
    return z3.fpAbs(x) if t.kind == "float" else ite(is_less(t, x, literal(t, 0)), -x, x)


@elementwise(REAL, is_step=True, tf="Sign", hlo="sign", onnx="Sign", numpy="sign")
def sign(op: Operation, t: DType, x: Element) -> Element:
    zero, one = literal(t, 0), literal(t, 1)
    rest = x
    if t.kind == "float" and op.dialect != "hlo":
        is_plain = z3.fpIsZero(x)
        rest = z3.If(is_plain, zero, opaque("sign", t, x) if op.dialect == "onnx" else x)
    return z3.If(is_less(t, zero, x), one, z3.If(is_less(t, x, zero), -one, rest))


@elementwise(REAL, is_step=True, tf="Floor", hlo="floor", onnx="Floor", numpy="floor")
def floor(op: Operation, t: DType, x: Element) -> Element:
    return x if t.is_integer else floats.computed("floor", x)


@elementwise(REAL, is_step=True, tf="Ceil", hlo="ceil", onnx="Ceil", numpy="ceil")
def ceil(op: Operation, t: DType, x: Element) -> Element:
    return -floor(op, t, -x)


@elementwise(
    REAL, is_step=True, tf="Round Rint", hlo="round_nearest_even", onnx="Round", numpy="rint"
)
def round_to_even(op: Operation, t: DType, x: Element) -> Element:
    return x if t.is_integer else floats.computed("rint", x)


@elementwise("float", is_step=True, hlo="round_nearest_afz")
def round_outwards(op: Operation, t: DType, x: Element) -> Element:
    return z3.fpRoundToIntegral(z3.RNA(), x)
