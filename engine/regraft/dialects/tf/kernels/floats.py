"""Arithmetic as TensorFlow's threads do it.

They set the processor to read and write denormals as zero. That reaches f32, f64, complex and
bf16, which is computed as f32. It does not reach f16, whose denormals are normal in f32.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from regraft.dialects.tf.kernels.registry import unsure_if
from regraft.ir import dtypes
from regraft.ir.dtypes import BF16, C64, C128, F16, F32, F64, Array

_SMALLEST_NORMAL = {F32: 2.0**-126, BF16: 2.0**-126, C64: 2.0**-126}
_SMALLEST_NORMAL |= {F64: 2.0**-1022, C128: 2.0**-1022}

# A sum this many times smaller than its terms is mostly the rounding of one order of additions.
_CANCELLATION = 256


def is_exact(x: Array) -> bool:
    return x.dtype.kind in "iubO"


def is_narrow(x: Array) -> bool:
    return dtypes.of_array(x) in (F16, BF16)


def flush(x: Array) -> Array:
    """`x` with each denormal replaced by a zero of its sign."""
    smallest = _SMALLEST_NORMAL.get(dtypes.of_array(x))
    if smallest is None:
        return x
    if x.dtype.kind == "c":
        return complex_of(flush(x.real), flush(x.imag))
    if x.size == 1 and not 0 < abs(x.item()) < smallest:
        return x
    small = np.abs(x) < x.dtype.type(smallest)
    return np.asarray(x * (~small).astype(x.dtype)) if np.count_nonzero(small) else x


def denormal(x: Array) -> Any:
    """Which elements `flush` would change."""
    flushed = flush(x)
    return flushed is not x and (flushed != x) & (x == x)


def negative_zero(x: Array) -> Any:
    return not is_exact(x) and (x == 0) & np.signbit(x)


def complex_of(real: Array, imag: Array) -> Array:
    """`real + 1j * imag` would lose signs of zero, and turn infinities into NaN."""
    result = np.empty(np.broadcast(real, imag).shape, f"c{2 * real.itemsize}")
    result.real, result.imag = real, imag
    return result


def like(x: Array, value: float) -> Any:
    """A number in the type of `x`. Versions of NumPy promote a plain one differently."""
    return x.dtype.type(value)


def widen(x: Array) -> Array:
    return x.astype(np.float32) if is_narrow(x) else x


def rounded(result: Array, x: Array) -> Array:
    """`result` in the type of `x`. The narrow types are reached by way of f32."""
    if is_narrow(x):
        result = flush(result.astype(np.float32, copy=False))
    return flush(result.astype(x.dtype, copy=False))


def round_half_away(x: Array) -> Any:
    return np.trunc(x.astype(np.float64) + np.copysign(0.5, x)).astype(x.dtype)


def precisely(function: Callable[..., Any]) -> Callable[..., Array]:
    """`function` in double precision, rounded once: the value that TensorFlow approximates."""

    def run(*arrays: Array) -> Array:
        double = np.complex128 if arrays[0].dtype.kind == "c" else np.float64
        return rounded(function(*[x.astype(double) for x in arrays]), arrays[0])

    return run


# Each step of a formula is rounded and flushed, in the narrow types too.


def add(x: Array, y: Array) -> Array:
    return flush(x + y)


def subtract(x: Array, y: Array) -> Array:
    return flush(x - y)


def multiply(x: Array, y: Array) -> Array:
    if x.dtype.kind != "c":
        return flush(x * y)
    # NumPy may fuse a product with the sum, and then rounds less than TensorFlow.
    real = subtract(multiply(x.real, y.real), multiply(x.imag, y.imag))
    return complex_of(real, add(multiply(x.real, y.imag), multiply(x.imag, y.real)))


def divide(x: Array, y: Array) -> Array:
    return flush(x / y)


def summed(
    function: Callable[..., Array], *factors: Array, terms: int, narrow_steps: bool = False
) -> Array:
    """`function`, which adds up at most `terms` products of `factors` for each result.

    TensorFlow's order of additions depends on the vector width and the number of threads. There
    is no answer where that shows: in overflow, underflow and cancellation, and in `narrow_steps`,
    which says that the running sum of a narrow type is not kept in f32.
    """
    first = factors[0]
    if is_exact(first):
        return function(*factors)
    wide = [widen(flush(x)) for x in factors]
    total = np.asarray(function(*wide))
    step = first.dtype if narrow_steps else total.dtype
    if terms * len(factors) > 2 and total.size:
        unsure_if(lambda: _order_shows(function, wide, total, step, first.dtype))
    if first.dtype.kind == "c":  # Implementations make different things of an infinite part.
        unsure_if(lambda: ~np.isfinite(total))
    return rounded(total, first)


def _order_shows(
    function: Callable[..., Array],
    factors: list[Array],
    total: Array,
    step: np.dtype[Any],
    result: np.dtype[Any],
) -> bool:
    finite = [np.where(np.isfinite(x), x, like(x, 0)) for x in factors]
    bound = np.max(function(*map(np.abs, finite)))
    precision = np.finfo(total.dtype)
    if not np.isfinite(bound.astype(result)) or 0 < bound < precision.tiny / precision.eps:
        return True
    if step.itemsize > 2 and bound <= _CANCELLATION * np.abs(total).max():
        return False
    # No sum is rounded if each term is a multiple of the last place of the largest.
    last_place = float(np.spacing(bound.astype(step).real))
    unit = 2.0 ** np.ceil(np.log2(last_place) / len(factors))
    parts = [part.astype(np.float64) for x in finite for part in (x.real, x.imag)]
    return bool(np.isfinite(total).any()) and any(np.fmod(part, unit).any() for part in parts)
