"""Arithmetic on the elements of integer vectors that are only partly known.

One size is taken to fit in 32 bits. A product of sizes may wrap round, so it serves as a size, and
is equal to itself, but is never ordered, divided or widened.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

from regraft.dialects.tf.shapes.dims import difference, holding, items, require, same, total
from regraft.ir.dtypes import BOOL, I32, I64, DType
from regraft.ir.facts import Dim, Fact, Unknown, of_tensor, product, quotient
from regraft.ir.tensor import Tensor

_LARGEST_FACTOR = 2**20  # With a larger one, a product of modest sizes overflows.


def fitted(value: Dim, dtype: DType) -> Dim:
    """`value`, unless `dtype` cannot be relied on to hold it."""
    if isinstance(value, Unknown):
        return value if dtype in (I32, I64) and value.factor <= _LARGEST_FACTOR else None
    low = -(2 ** (8 * dtype.size - 1)) if dtype.kind == "int" else 0
    return value if value is not None and low <= value < low + 2 ** (8 * dtype.size) else None


def _unwrapped(value: Dim, dtype: DType | None) -> Dim:
    """`value`, unless it is a product that may have overflowed."""
    if isinstance(value, Unknown) and (len(value.atoms) > 1 or value.factor > 1):
        return value if dtype is I64 and len(value.atoms) == 1 else None
    return value


def _at_most(a: Dim, b: Dim) -> bool | None:
    if isinstance(a, int) and isinstance(b, int):
        return a <= b
    if same(a, b) or (isinstance(a, int) and a <= 0 and b is not None):
        return True
    return False if isinstance(b, int) and b < 0 and a is not None else None


def _not(verdict: bool | None) -> bool | None:
    return None if verdict is None else not verdict


def _equal(a: Dim, b: Dim) -> bool | None:
    return True if same(a, b) else False if False in (_at_most(a, b), _at_most(b, a)) else None


def larger(a: Dim, b: Dim) -> Dim:
    return b if _at_most(a, b) else a if _at_most(b, a) else None


def smaller(a: Dim, b: Dim) -> Dim:
    return a if _at_most(a, b) else b if _at_most(b, a) else None


def _floor_quotient(a: Dim, b: Dim) -> Dim:
    if isinstance(b, int):
        return a // b if isinstance(a, int) else quotient(a, b)
    return None


def _floor_remainder(a: Dim, b: Dim) -> Dim:
    if isinstance(b, int):
        return a % b if isinstance(a, int) else None if quotient(a, b) is None else 0
    return None


_WRAPPING: dict[str, Callable[[Dim, Dim], Dim]] = {
    "Add": lambda a, b: total((a, b)),
    "AddV2": lambda a, b: total((a, b)),
    "Mul": lambda a, b: product((a, b)),
    "Sub": difference,
}
_ORDERED: dict[str, Callable[[Dim, Dim], Dim]] = {
    "FloorDiv": _floor_quotient,
    "FloorMod": _floor_remainder,
    "Maximum": larger,
    "Minimum": smaller,
}
_COMPARISONS: dict[str, Callable[[Dim, Dim], bool | None]] = {
    "Equal": _equal,
    "Greater": lambda a, b: _not(_at_most(a, b)),
    "GreaterEqual": lambda a, b: _at_most(b, a),
    "Less": lambda a, b: _not(_at_most(b, a)),
    "LessEqual": _at_most,
    "NotEqual": lambda a, b: _not(_equal(a, b)),
}


def _paired(x: Fact, y: Fact) -> list[tuple[Dim, Dim]]:
    """The elements that meet when the two are broadcast."""
    left, right = x.elements or (), y.elements or ()
    require(x.dtype is y.dtype)
    if len(left) == 1:
        left *= len(right)
    elif len(right) == 1:
        right *= len(left)
    return list(zip(left, right, strict=True))


def computed(op: str, x: Fact, y: Fact, result: Fact) -> Fact:
    """`result`, the shape of a binary op, with what can be told of its elements."""
    dtype = result.dtype
    if dtype is None or not (op in _WRAPPING or op in _ORDERED):
        return result
    x, y = (f if f.fill is None else f._replace(elements=items(f)) for f in (x, y))
    if x.elements is None or y.elements is None:
        return result
    if op in _WRAPPING:
        values = [_WRAPPING[op](a, b) for a, b in _paired(x, y)]
    elif op.startswith("Floor") and 0 in y.elements:
        return result
    else:
        values = [
            _ORDERED[op](_unwrapped(a, dtype), _unwrapped(b, dtype)) for a, b in _paired(x, y)
        ]
    return holding(dtype, result.shape, [fitted(value, dtype) for value in values])


def compared(op: str, x: Fact, y: Fact, result: Fact) -> Fact:
    """`result`, the shape of a comparison, as a constant if every element is decided."""
    verdicts = [
        _COMPARISONS[op](*((0, 0) if same(a, b) else (_unwrapped(n, x.dtype) for n in (a, b))))
        for a, b in _paired(x, y)
    ]
    shape = result.static_shape
    if shape is None or None in verdicts:
        return result
    return of_tensor(Tensor(BOOL, shape, bytes(map(operator.truth, verdicts))))


def converted(x: Fact, dtype: DType) -> Fact:
    if x.elements is None or not dtype.is_integer:
        return x.like(dtype)
    values = x.elements if dtype.size <= 4 else [_unwrapped(n, x.dtype) for n in x.elements]
    return holding(dtype, x.shape, [fitted(value, dtype) for value in values])
