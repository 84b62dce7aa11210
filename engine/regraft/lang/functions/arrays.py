"""Functions on arrays. They do what NumPy's of the same name do."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from regraft.ir.dtypes import Array
from regraft.lang.functions.table import function
from regraft.lang.values import array, broadcast, integer, integers, items_of, plain, require_size

_ELEMENTWISE: dict[str, tuple[Any, str]] = {
    "abs(x)": (np.abs, "The magnitude of each element."),
    "sign(x)": (np.sign, "-1, 0 or 1 for each element."),
    "sqrt(x)": (np.sqrt, "The square root of each element."),
    "exp(x)": (np.exp, "e to the power of each element."),
    "log(x)": (np.log, "The natural logarithm of each element."),
    "log2(x)": (np.log2, "The binary logarithm of each element."),
    "floor(x)": (np.floor, "Each element rounded down."),
    "ceil(x)": (np.ceil, "Each element rounded up."),
    "round(x)": (np.rint, "Each element rounded to the nearest integer, ties to even."),
    "is_finite(x)": (np.isfinite, "Whether each element is neither NaN nor infinite."),
    "is_nan(x)": (np.isnan, "Whether each element is NaN."),
    "sign_bit(x)": (np.signbit, "Whether each element is negative or `-0.0`."),
    "clip(x, low, high)": (np.clip, "Each element brought into a range."),
    "select(condition, x, y)": (np.where, "`x` where the condition holds, and `y` elsewhere."),
}
for _heading, (_ufunc, _doc) in _ELEMENTWISE.items():
    function(_heading, _doc)(partial(broadcast, _ufunc))


@function("reshape(x, shape)", "The same elements in another shape. One size may be -1.")
def reshape(x: Any, shape: Any) -> Array:
    return array(x).reshape(integers(shape))


@function("transpose(x, axes?)", "The axes in another order; by default, reversed.")
def transpose(x: Any, *axes: Any) -> Array:
    return np.transpose(array(x), *map(integers, axes))


@function("flip(x, axes)", "The elements reversed along some axes.")
def flip(x: Any, axes: Any) -> Array:
    return np.flip(array(x), integers(axes))


@function("argsort(xs)", "The indices that would sort a vector: the inverse of a permutation.")
def argsort(xs: Any) -> Any:
    return plain(np.argsort(array(xs), kind="stable"))


@function("min_along(x, axes)", "The least elements along some axes, which stay with size 1.")
def min_along(x: Any, axes: Any) -> Any:
    return np.min(array(x), integers(axes), keepdims=True)


@function("max_along(x, axes)", "The greatest elements along some axes, which stay with size 1.")
def max_along(x: Any, axes: Any) -> Any:
    return np.max(array(x), integers(axes), keepdims=True)


@function("concat(arrays, axis?)", "Arrays joined along an axis; by default, the first.")
def concat(arrays: Any, axis: Any = 0) -> Array:
    pieces = [array(piece) for piece in items_of(arrays)]
    require_size(sum(piece.size for piece in pieces))
    return np.concatenate(
        [piece for piece in pieces if piece.shape != (0,)] or pieces, integer(axis)
    )


@function("stack(arrays, axis?)", "Arrays joined along a new axis.")
def stack(arrays: Any, axis: Any = 0) -> Array:
    return np.moveaxis(array(arrays), 0, integer(axis))


@function("broadcast_to(x, shape)", "`x` widened to a shape.")
def broadcast_to(x: Any, shape: Any) -> Array:
    require_size(math.prod(integers(shape)), array(x))
    return np.broadcast_to(array(x), integers(shape))


@function("tile(x, multiples)", "`x` repeated whole along each axis.")
def tile(x: Any, multiples: Any) -> Array:
    require_size(array(x).size * math.prod(integers(multiples)), array(x))
    return np.tile(array(x), integers(multiples))


@function("repeat(x, times, axis)", "Each element of `x` repeated along one axis.")
def repeat(x: Any, times: Any, axis: Any) -> Array:
    require_size(array(x).size * integer(times), array(x))
    return np.repeat(array(x), integer(times), integer(axis))


@function("pad(x, paddings)", "`x` with zeros around it: for each axis, how many before and after.")
def pad(x: Any, paddings: Any) -> Array:
    widths = [integers(pair) for pair in items_of(paddings)]
    sizes = zip(array(x).shape, widths, strict=True)
    require_size(math.prod(size + sum(pair) for size, pair in sizes), array(x))
    return np.pad(array(x), np.array(widths))
