"""Elementwise arithmetic, comparisons and logic."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from regraft.dialects.onnx.kernels.registry import RESULTS, elementwise, plain, require_exact
from regraft.ir.dtypes import F16, Array
from regraft.tensors.checks import require
from regraft.tensors.kernels.evaluation import Attributes, unsure_if
from regraft.tensors.kernels.floats import is_exact, negative_zero
from regraft.tensors.kernels.functions import overflows, truncated_quotient


def _divisor(x: Array, y: Array) -> Array:
    """The processor traps on these."""
    require(y.all() and not overflows(x, y))
    return y


def _divide(x: Array, y: Array) -> Any:
    return truncated_quotient(x, _divisor(x, y)) if is_exact(x) else x / y


def _sum(combine: np.ufunc, attrs: Attributes, *terms: Array) -> Any:
    """ONNX Runtime hands an f16 sum on as f32, so a term that rounding would lose may come back."""
    result, dtype = reduce(combine, terms), attrs[RESULTS][0].dtype
    if dtype is F16:
        unsure_if(lambda: (result.astype(np.float16) != result) & (result == result))
    return result


elementwise("Add Sum")(partial(_sum, np.add))
elementwise("Sub")(partial(_sum, np.subtract))


@elementwise("Mod")
def _modulo(attrs: Attributes, x: Array, y: Array) -> Any:
    if not is_exact(x):
        unsure_if(lambda: not attrs["fmod"])  # It is an error in most opsets.
        return np.fmod(x, y) if attrs["fmod"] else np.mod(x, y)
    if attrs["fmod"]:
        require_exact(np.maximum(np.abs(x.astype(float)), np.abs(y.astype(float))))
    return (np.fmod if attrs["fmod"] else np.mod)(x, _divisor(x, y))


@elementwise("Pow")
def _power(attrs: Attributes, x: Array, y: Array) -> Any:
    if y.size == 1 and y.item() in (2, 3):
        return x * x if y.item() == 2 else x * x * x
    result = np.power(x.astype(float), y.astype(float))
    if is_exact(x):
        require_exact(result, x)
    else:
        unsure_if(lambda: (y == 0.5) & np.signbit(x))  # A square root may stand in for the power.
    return result


@elementwise("BitShift")
def _shift(attrs: Attributes, x: Array, y: Array) -> Any:
    return {"LEFT": np.left_shift, "RIGHT": np.right_shift}[attrs["direction"]](x, y)


def _extreme(pick: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    def of_two(x: Array, y: Array) -> Array:
        unsure_if(lambda: (x == y) & (negative_zero(x) != negative_zero(y)))
        return pick(x, y)

    return lambda *operands: reduce(of_two, operands)


@elementwise("Clip")
def _clip(attrs: Attributes, x: Array, low: Array | None = None, high: Array | None = None) -> Any:
    limits: Any = np.iinfo(x.dtype) if is_exact(x) else np.finfo(x.dtype)
    if attrs[RESULTS][0].dtype is F16:  # It has been widened.
        limits = np.finfo(np.float16)
    return _bounded(_bounded(x, np.less, low, limits.min), np.greater, high, limits.max)


def _bounded(x: Array, is_beyond: np.ufunc, bound: Array | None, default: Any) -> Array:
    """A missing bound is the largest finite value, but not in every runtime."""
    limit = np.array(default, x.dtype) if bound is None else bound
    require(limit.size == 1 or not x.size)
    unsure_if(lambda: is_beyond(x, limit) if bound is None else limit != limit)
    unsure_if(lambda: (x == limit) & (negative_zero(x) != negative_zero(limit)))
    return np.where(is_beyond(x, limit), limit, x)


@elementwise("IsInf")
def _is_infinite(attrs: Attributes, x: Array) -> Any:
    return np.isinf(x) & np.where(x > 0, attrs["detect_positive"], attrs["detect_negative"])


plain(
    Abs=np.abs,
    And=np.logical_and,
    BitwiseAnd=np.bitwise_and,
    BitwiseNot=np.invert,
    BitwiseOr=np.bitwise_or,
    BitwiseXor=np.bitwise_xor,
    Ceil=np.ceil,
    Div=_divide,
    Equal=np.equal,
    Floor=np.floor,
    Greater=np.greater,
    GreaterOrEqual=np.greater_equal,
    IsNaN=np.isnan,
    Less=np.less,
    LessOrEqual=np.less_equal,
    Max=_extreme(np.maximum),
    Mean=lambda *terms: reduce(np.add, terms) * terms[0].dtype.type(1 / len(terms)),
    Min=_extreme(np.minimum),
    Mul=np.multiply,
    Neg=np.negative,
    Not=np.logical_not,
    Or=np.logical_or,
    Reciprocal=lambda x: 1 / x,
    Round=np.rint,
    Sign=np.sign,
    Sqrt=np.sqrt,
    StringConcat=np.add,
    Xor=np.logical_xor,
)
