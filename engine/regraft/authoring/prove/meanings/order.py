"""Comparisons, and the ops that choose among their operands."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import z3

from regraft.authoring.prove import elements
from regraft.authoring.prove.elements import is_equal, is_less, literal, one_of, opaque
from regraft.authoring.prove.extents import Extent
from regraft.authoring.prove.fields import TensorField, mapped
from regraft.authoring.prove.logic import Element, Formula, all_of, any_of, equal, ite
from regraft.authoring.prove.meanings.arithmetic import multiply
from regraft.authoring.prove.meanings.elementwise import (
    ANY,
    REAL,
    Shaped,
    alike,
    broadcasting,
    elementwise,
    reading,
    scalar_or_alike,
)
from regraft.authoring.prove.meanings.table import MEANINGS, Operation, meaning
from regraft.authoring.prove.paths import decide, require
from regraft.authoring.prove.solver import Undecided
from regraft.ir.dtypes import BOOL, F32, DType

_RELATIONS: dict[str, tuple[Callable[..., Formula], Callable[..., Formula]]] = {
    "EQ": (operator.eq, lambda t, x, y: is_equal(x, y)),
    "NE": (operator.ne, lambda t, x, y: z3.Not(is_equal(x, y))),
    "LT": (operator.lt, is_less),
    "GT": (operator.gt, lambda t, x, y: is_less(t, y, x)),
    "LE": (operator.le, lambda t, x, y: z3.Or(is_less(t, x, y), is_equal(x, y))),
    "GE": (operator.ge, lambda t, x, y: z3.Or(is_less(t, y, x), is_equal(x, y))),
}


def _unless_lenient(op: Operation, xs: Sequence[TensorField]) -> Shaped:
    if "incompatible_shape_error" in op.attrs and not op.flag("incompatible_shape_error"):
        raise Undecided(f"{op.name} has no meaning yet for shapes that do not broadcast")
    return broadcasting(op, xs)


def _comparison(direction: str, **names: Any) -> None:
    on_indices, relation = _RELATIONS[direction]

    def run(op: Operation, t: DType, x: Element, y: Element) -> Formula:
        return relation(t, x, y)

    run.__name__ = direction
    kinds = ANY if direction in ("EQ", "NE") else f"{REAL} bool"
    elementwise(
        kinds, shaping=_unless_lenient, gives=BOOL, on_indices=on_indices, is_step=True, **names
    )(run)


_comparison("EQ", tf="Equal", onnx="Equal", numpy="equal EQ")
_comparison("NE", tf="NotEqual", numpy="not_equal NE")
_comparison("LT", tf="Less", onnx="Less", numpy="less LT")
_comparison("LE", tf="LessEqual", onnx="LessOrEqual", numpy="less_equal LE")
_comparison("GT", tf="Greater", onnx="Greater", numpy="greater GT")
_comparison("GE", tf="GreaterEqual", onnx="GreaterOrEqual", numpy="greater_equal GE")


@meaning(is_step=True, hlo="compare")
def compare(op: Operation, x: TensorField, y: TensorField) -> Any:
    if op.attr("type"):
        raise Undecided("a comparison in the total order has no meaning yet")
    return MEANINGS["numpy", op.attr("direction")].run(op, x, y)


def _extreme(op: Operation, t: DType, x: Element, y: Element, *, is_maximum: bool) -> Element:
    """NaN wins. Of two zeros XLA orders -0.0 first, and the others give either."""
    low, high = (x, y) if is_maximum else (y, x)
    if t.kind != "float":
        return z3.If(is_less(t, low, high), y, x)
    tie = z3.If(z3.fpIsNegative(low), y, x) if op.dialect == "hlo" else one_of(x, y)
    ordered = z3.If(low < high, y, z3.If(high < low, x, tie))
    return z3.If(z3.fpIsNaN(x), x, z3.If(z3.fpIsNaN(y), y, ordered))


@elementwise(
    f"{REAL} bool",
    on_indices=lambda *xs: reduce(lambda x, y: ite(x < y, y, x), xs),
    tf="Maximum",
    hlo="maximum",
    rounds=False,
    onnx="Max",
    numpy="maximum",
)
def maximum(op: Operation, t: DType, *xs: Element) -> Element:
    return reduce(lambda x, y: _extreme(op, t, x, y, is_maximum=True), xs)


@elementwise(
    f"{REAL} bool",
    on_indices=lambda *xs: reduce(lambda x, y: ite(x < y, x, y), xs),
    tf="Minimum",
    hlo="minimum",
    rounds=False,
    onnx="Min",
    numpy="minimum",
)
def minimum(op: Operation, t: DType, *xs: Element) -> Element:
    return reduce(lambda x, y: _extreme(op, t, x, y, is_maximum=False), xs)


def _clamp_shape(op: Operation, xs: Sequence[TensorField]) -> Shaped:
    return broadcasting(op, xs) if op.is_new else scalar_or_alike(xs, xs[1].extent)


@elementwise(REAL, shaping=_clamp_shape, rounds=False, hlo="clamp")
def clamp(op: Operation, t: DType, low: Element, x: Element, high: Element) -> Element:
    return minimum(op, t, maximum(op, t, x, low), high)


@elementwise(REAL, shaping=lambda op, xs: scalar_or_alike(xs, xs[0].extent), tf="ClipByValue")
def clip_by_value(op: Operation, t: DType, x: Element, low: Element, high: Element) -> Element:
    """Of bounds that cross, the lower wins."""
    return _unless_nan([low, high], maximum(op, t, minimum(op, t, x, high), low), t, x)


def _unless_nan(bounds: Sequence[Element], result: Element, t: DType, x: Element) -> Element:
    is_odd = t.kind == "float" and any_of(map(z3.fpIsNaN, bounds))
    return ite(is_odd, opaque("clip", t, x, *bounds), result)


@elementwise(REAL, numpy="clip")
def clip_between(op: Operation, t: DType, x: Element, low: Element, high: Element) -> Element:
    return _unless_nan([low, high], clamp(op, t, low, x, high), t, x)


@meaning(onnx="Clip")
def clip(op: Operation, x: TensorField, *bounds: TensorField | None) -> Any:
    """For a bound that is left out, some versions take an infinity, and some the last float."""
    t, given = x.dtype, [*bounds, None, None][:2]

    def missing(is_high: bool) -> Element:
        if t.is_integer:
            return literal(t, elements.limits(t)[is_high])
        infinity = z3.fpPlusInfinity(elements.sort_of(t))
        last = z3.fpBVToFP(z3.fpToIEEEBV(infinity) - 1, infinity.sort())
        bound = z3.If(opaque("clips infinities", BOOL), last, infinity)
        return bound if is_high else -bound

    limits = [
        bound or TensorField.splat(t, Extent.of([]), lambda at=at: missing(bool(at)))  # type: ignore[misc]
        for at, bound in enumerate(given)
    ]
    require(all_of(equal(limit.extent.rank, 0) for limit in limits))
    return MEANINGS["numpy", "clip"].run(op, x, *limits)


@elementwise(REAL, tf="Relu", onnx="Relu")
def relu(op: Operation, t: DType, x: Element) -> Element:
    return maximum(op, t, x, literal(t, 0))


@elementwise(REAL, tf="Relu6")
def relu6(op: Operation, t: DType, x: Element) -> Element:
    return minimum(op, t, relu(op, t, x), literal(t, 6))


@elementwise("float", shaping=reading("alpha"), tf="LeakyRelu", onnx="LeakyRelu")
def leaky_relu(op: Operation, t: DType, x: Element) -> Element:
    alpha, zero = op.real("alpha"), literal(t, 0)
    if op.dialect == "tf":
        return z3.If(x > zero, x, multiply(op, t, x, elements.rounded(alpha, t)))
    wide = F32 if t.size < 4 else t  # ONNX Runtime does not round the slope to 16 bits.
    scaled = multiply(op, wide, *(elements.rounded(factor, wide) for factor in (x, alpha)))
    return z3.If(
        x > zero,
        x,
        z3.If(x < zero, elements.rounded(scaled, t), one_of(x, elements.rounded(scaled, t))),
    )


@elementwise("float", gives=BOOL, tf="IsNan", onnx="IsNaN", numpy="isnan")
def is_nan(op: Operation, t: DType, x: Element) -> Formula:
    return z3.fpIsNaN(x)


@elementwise("float", gives=BOOL, tf="IsInf")
def is_infinite(op: Operation, t: DType, x: Element) -> Formula:
    return z3.fpIsInf(x)


@elementwise(REAL, gives=BOOL, tf="IsFinite", hlo="is_finite", numpy="isfinite")
def is_finite(op: Operation, t: DType, x: Element) -> Formula:
    return elements.is_finite(x)


@elementwise("float", gives=BOOL, numpy="signbit")
def sign_bit(op: Operation, t: DType, x: Element) -> Formula:
    return z3.If(z3.fpIsNaN(x), elements.unknown_element("sign", BOOL), z3.fpIsNegative(x))


@meaning(tf="SelectV2", hlo="select", onnx="Where", numpy="where")
def select(op: Operation, *xs: TensorField) -> TensorField:
    t = xs[1].dtype

    def chosen(condition: Formula, x: Element, y: Element) -> Element:
        return z3.If(condition, *elements.alike(t, x, y))

    return mapped(t, chosen, *broadcasting(op, xs))


@meaning(tf="Select")
def select_rows(op: Operation, condition: TensorField, *xs: TensorField) -> TensorField:
    """A vector of conditions picks whole rows."""
    _, extent = alike(op, xs)
    if decide(all_of([equal(condition.extent.rank, 1), extent.rank > 1])):
        dims = extent.dims()
        require(condition.extent.has_dims(dims[:1]))
        condition = condition.moved(Extent.of(dims), lambda at: at[:1])
    scalar_or_alike([condition], extent)
    return select(op, condition, *xs)
