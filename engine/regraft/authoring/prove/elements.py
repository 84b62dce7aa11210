"""One element of each type, as the solver holds it.

An integer is a bit vector, or a plain integer where it serves as an index. A float is one of
IEEE 754, and a complex number a pair of them.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np
import z3

from regraft.authoring.prove.logic import Element, Formula, Integer, all_of, any_of, equal, ite
from regraft.authoring.prove.paths import assume, current, fresh
from regraft.authoring.prove.solver import Undecided
from regraft.ir.dtypes import C64, F32, F64, NAMED, DType

E4M3 = NAMED["f8e4m3fn"]  # It has no infinity, so it is held as an f16.
_FORMATS = {
    "f16": (5, 11),
    "bf16": (8, 8),
    "f32": (8, 24),
    "f64": (11, 53),
    "f8e5m2": (5, 3),
    E4M3.name: (5, 11),
}


class NeedsType(Exception):
    """The rule tells one type from another at these places."""

    def __init__(self, places: Collection[object]) -> None:
        self.places = places


class AnyType(DType):
    """Stands for every type at one place of a pattern, until something asks which it is."""

    def __init__(self, place: object, is_index: bool) -> None:
        self.name = current().name("T")
        self.place = place
        self.is_index = is_index

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("__") else NeedsType([self.place])


def part_type(dtype: DType) -> DType:
    return F32 if dtype is C64 else F64


def sort_of(dtype: DType) -> Any:
    if isinstance(dtype, AnyType):
        return z3.IntSort() if dtype.is_index else z3.DeclareSort(dtype.name)
    return _sort_of(dtype, z3.main_ctx())


@lru_cache(maxsize=32)
def _sort_of(dtype: DType, context: Any) -> Any:
    if dtype.name in _FORMATS:
        return z3.FPSort(*_FORMATS[dtype.name])
    if dtype.is_integer:
        return z3.BitVecSort(dtype.bits)
    if dtype.kind == "complex":
        return z3.TupleSort(dtype.name, [sort_of(part_type(dtype))] * 2)[0]
    if dtype.kind not in ("bool", "string"):
        raise Undecided(f"the type {dtype} has no meaning yet")
    return z3.BoolSort() if dtype.kind == "bool" else z3.StringSort()


def complex_of(dtype: DType, real: Element, imag: Element) -> Element:
    return sort_of(dtype).constructor(0)(real, imag)


def parts(x: Element) -> list[Element]:
    """The floats in it."""
    if not isinstance(x, z3.DatatypeRef):
        return [x] if z3.is_fp(x) else []
    if z3.is_app_of(x, z3.Z3_OP_DT_CONSTRUCTOR):
        return list(x.children())
    return [ite(x.arg(0), *pair) for pair in zip(parts(x.arg(1)), parts(x.arg(2)), strict=True)]


def opaque(name: str, dtype: DType, *arguments: Element, is_index: bool = False) -> Element:
    """A function of which nothing is known, but that it gives the same for the same."""
    if not isinstance(dtype, AnyType) and dtype.kind == "complex":
        halves = (opaque(f"{name}.{part}", part_type(dtype), *arguments) for part in "ri")
        return complex_of(dtype, *halves)
    given = [part for x in arguments for part in parts(x) or [x]]
    sort = z3.IntSort() if is_index else sort_of(dtype)
    result = z3.Function(name, *(x.sort() for x in given), sort)(*given)
    if is_index and not isinstance(dtype, AnyType):
        assume(fits(dtype, result))
    if dtype is E4M3:
        assume(rounded(result, dtype) == result)
    return result


def unknown_element(stem: str, dtype: DType) -> Element:
    return opaque(current().name(stem), dtype)


def literal(dtype: DType, value: Any) -> Element:
    """`value` converted as NumPy would, which is how the runtimes read an attribute."""
    if dtype.kind == "string":
        return z3.StringVal(value.decode("latin-1") if value else "")
    if dtype.is_integer:
        return z3.BitVecVal(int(value), sort_of(dtype))
    if dtype.kind == "bool":
        return z3.BoolVal(bool(value))
    if dtype.kind == "complex":
        number = complex(value)
        return complex_of(
            dtype, *(literal(part_type(dtype), x) for x in (number.real, number.imag))
        )
    with np.errstate(all="ignore"):
        return float_of(float(np.asarray(value).astype(dtype.numpy)), sort_of(dtype))


def float_of(number: float, sort: Any) -> Element:
    context = sort.ctx
    wide = z3.FPRef(z3.Z3_mk_fpa_numeral_double(context.ref(), number, sort_of(F64).ast), context)
    return z3.simplify(z3.fpToFP(z3.RNE(), wide, sort))


def value_in(model: Any, dtype: DType, x: Element) -> Any:
    """As a Python number."""
    if dtype.kind == "complex":
        return complex(*(value_in(model, part_type(dtype), part) for part in parts(x)))
    x = model.eval(x, True)
    if dtype.kind == "float":
        bits = model.eval(z3.fpToIEEEBV(rounded(x, F64)), True).as_long()
        return np.nan if x.isNaN() else float(np.uint64(bits).view(np.float64))
    if dtype.is_integer:
        return as_integer(dtype, x)
    return z3.is_true(x) if dtype.kind == "bool" else x.as_string().encode()


# Integers.


def limits(dtype: DType) -> tuple[int, int]:
    least = -(2 ** (dtype.bits - 1)) if dtype.kind == "int" else 0
    return least, least + 2**dtype.bits - 1


def fits(dtype: DType, n: Integer) -> Formula:
    least, greatest = limits(dtype)
    return all_of([least <= n, n <= greatest])


def wrapped(dtype: DType, n: Integer) -> Integer:
    least, _ = limits(dtype)
    return ite(fits(dtype, n), n, (n - least) % 2**dtype.bits + least)


def as_integer(dtype: DType, x: Element) -> Integer:
    if z3.is_bv_value(x):
        return x.as_signed_long() if dtype.kind == "int" else x.as_long()
    if z3.is_bv(x):
        if z3.is_app_of(x, z3.Z3_OP_ITE):
            condition, *options = x.children()
            return ite(condition, *(as_integer(dtype, option) for option in options))
        return z3.BV2Int(x, dtype.kind == "int")
    if not z3.is_int(x):
        raise Undecided(f"it takes an element of type {dtype.kind} for an index")
    return x.as_long() if z3.is_int_value(x) else x


def as_bits(dtype: DType, x: Element) -> Element:
    """In the sort of its type, even if it is an index."""
    if isinstance(dtype, AnyType) or not z3.is_int(x):
        return x
    return literal(dtype, x.as_long()) if z3.is_int_value(x) else z3.Int2BV(x, dtype.bits)


def alike(dtype: DType, *xs: Element) -> list[Element]:
    """In one sort."""
    if any(map(z3.is_int, xs)) and not all(map(z3.is_int, xs)):
        return [z3.IntSort().cast(as_integer(dtype, x)) for x in xs]
    return list(xs)


def same_element(dtype: DType, a: Element, b: Element, *, signed_zeros: bool = True) -> Formula:
    if not parts(a):
        return equal(*alike(dtype, a, b))
    pairs = zip(parts(a), parts(b), strict=True)
    return all_of(any_of([equal(x, y), not signed_zeros and z3.fpEQ(x, y)]) for x, y in pairs)


def is_equal(x: Element, y: Element) -> Formula:
    """As an op compares them: a NaN equals nothing, and the two zeros each other."""
    return all_of(map(z3.fpEQ, parts(x), parts(y))) if parts(x) else x == y


def is_less(dtype: DType, x: Element, y: Element) -> Formula:
    if dtype.kind == "bool":
        return z3.And(z3.Not(x), y)
    return z3.ULT(x, y) if dtype.kind == "uint" else x < y


# Floats.


def is_finite(x: Element) -> Formula:
    return all_of(z3.Not(any_of([z3.fpIsNaN(part), z3.fpIsInf(part)])) for part in parts(x))


def rounded(x: Element, dtype: DType) -> Element:
    """A float as the nearest of another type."""
    sort = sort_of(dtype)
    if dtype is not E4M3:
        return x if x.sort() == sort else z3.fpToFP(z3.RNE(), x, sort)
    # One format has its denormals, and the other its greatest values.
    small, large = (
        z3.fpToFP(z3.RNE(), z3.fpToFP(z3.RNE(), x, z3.FPSort(e, 4)), sort) for e in (4, 5)
    )
    large = z3.If(z3.fpAbs(large) <= float_of(448, sort), large, z3.fpNaN(sort))
    result = z3.If(z3.fpAbs(x) < float_of(1, x.sort()), small, large)
    current().narrowings[result.get_id()] = result, x
    return result


def one_of(a: Element, b: Element) -> Element:
    """Where a kernel may give either."""
    current().picks.append(fresh("pick", z3.BoolSort()))
    return z3.If(current().picks[-1], a, b)


def converted(x: Element, source: DType, target: DType, *, via_f32: bool | None = None) -> Element:
    """A cast. What C++ leaves undefined is opaque, as is whether it rounds twice, if not told."""
    if source is target:
        return x
    if "string" in (source.kind, target.kind):
        return opaque(f"cast {source} {target}", target, as_bits(source, x))
    if source.kind == "complex":
        if target.kind == "bool":
            return opaque("cast", target, x)
        if target.kind != "complex":
            return converted(parts(x)[0], part_type(source), target, via_f32=via_f32)
        return complex_of(target, *(rounded(part, part_type(target)) for part in parts(x)))
    if target.kind == "complex":
        part = part_type(target)
        return complex_of(target, converted(x, source, part), literal(part, 0))
    if source.kind == "bool":
        return z3.If(x, literal(target, 1), literal(target, 0))
    if target.kind == "bool":
        return z3.Not(z3.fpIsZero(x)) if z3.is_fp(x) else x != 0
    if target.is_integer:
        return _whole_part(x, target) if z3.is_fp(x) else _resized(x, source, target)
    once = _nearest(x, source, target)
    if target.size >= 4 or source.size <= 2 or source is F32 or via_f32 is False:
        return once
    twice = rounded(_nearest(x, source, F32), target)
    return twice if via_f32 else z3.If(opaque("rounds twice", NAMED["bool"], x), twice, once)


def _resized(x: Element, source: DType, target: DType) -> Element:
    if z3.is_int(x):
        widens = all(fits(target, limit) for limit in limits(source))
        return x if widens else wrapped(target, x)
    extra = target.bits - source.bits
    if extra <= 0:
        return z3.Extract(target.bits - 1, 0, x)
    return (z3.SignExt if source.kind == "int" else z3.ZeroExt)(extra, x)


def _nearest(x: Element, source: DType, target: DType) -> Element:
    if source.is_integer:
        convert = z3.fpSignedToFP if source.kind == "int" else z3.fpUnsignedToFP
        x = convert(
            z3.RNE(), as_bits(source, x), sort_of(target)
        )  # An f16 holds all that fit an f8.
    return rounded(x, target)


def _whole_part(x: Element, target: DType) -> Element:
    whole, (least, greatest) = rounded(z3.fpRoundToIntegral(z3.RTZ(), x), F64), limits(target)
    inside = all_of([whole >= literal(F64, float(least)), whole < literal(F64, greatest + 1.0)])
    convert = z3.fpToSBV if target.kind == "int" else z3.fpToUBV
    exact = convert(z3.RTZ(), whole, sort_of(target))
    return z3.If(inside, exact, opaque(f"undefined {target}", target, whole))
