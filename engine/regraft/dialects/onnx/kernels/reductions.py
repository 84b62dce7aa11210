"""Ops that combine the elements along some axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regraft.dialects.onnx.kernels.registry import axes_in, kernel, require_exact
from regraft.ir.dtypes import Array
from regraft.tensors.checks import require
from regraft.tensors.kernels.evaluation import Attributes, unsure_if
from regraft.tensors.kernels.floats import is_exact, negative_zero
from regraft.tensors.kernels.operands import vector
from regraft.tensors.kernels.sums import summed

Axes = tuple[int, ...]
Reduction = Callable[[Array, Axes], Any]


def _count(x: Array, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def total(x: Array, axes: Axes) -> Any:
    """Like every reduction here, it keeps the axes. Integers pass through a double."""
    if is_exact(x):
        require_exact(np.abs(x.astype(float)).sum(axes), x)
        return x.sum(axes, x.dtype, keepdims=True)
    unsure_if(lambda: x.size and negative_zero(x).all(axes))
    return summed(lambda terms: terms.sum(axes, keepdims=True), x, terms=_count(x, axes))


def mean(x: Array, axes: Axes) -> Any:
    count = _count(x, axes)
    unsure_if(lambda: not count)
    return total(x, axes) / max(count, 1)


def _squares(x: Array, axes: Axes) -> Any:
    if is_exact(x):
        require_exact(x.astype(float) ** 2, x)
    return total(x * x, axes)


def _product(x: Array, axes: Axes) -> Any:
    """No order of the factors may overflow or vanish on the way."""
    sizes = np.abs(x.astype(float))
    if is_exact(x):
        require_exact(np.maximum(sizes, 1).prod(axes), x)
    else:
        unsure_if(lambda: np.abs(np.log2(np.where(sizes, sizes, 1))).sum(axes) > 120)
    return x.prod(axes, x.dtype, keepdims=True)


def _extreme(pick: np.ufunc, empty: float) -> Reduction:
    def reduce(x: Array, axes: Axes) -> Any:
        if x.dtype.kind == "b":
            return pick.reduce(x, axes, keepdims=True, initial=empty > 0)
        if is_exact(x):
            return pick.reduce(x, axes, keepdims=True)
        result = pick.reduce(x, axes, keepdims=True, initial=empty)
        unsure_if(lambda: np.isnan(x) | (negative_zero(x) & (result == 0)))
        # Either zero will do, so take the one that does not depend on the order.
        sign = pick.reduce(np.copysign(1, x), axes, keepdims=True, initial=empty)
        return np.where(result == 0, np.copysign(result, sign), result)

    return reduce


def _log_sum(x: Array, axes: Axes) -> Any:
    require(not is_exact(x))
    return np.log(total(x, axes))


def _log_sum_exp(x: Array, axes: Axes) -> Any:
    largest = x.max(axes, keepdims=True, initial=-np.inf, where=np.isfinite(x))
    shift = np.where(np.isfinite(largest), largest, 0)
    return _log_sum(np.exp(x - shift), axes) + shift


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceL1": lambda x, axes: total(np.abs(x), axes),
    "ReduceL2": lambda x, axes: np.sqrt(_squares(x, axes)),
    "ReduceLogSum": _log_sum,
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": _extreme(np.maximum, -np.inf),
    "ReduceMean": mean,
    "ReduceMin": _extreme(np.minimum, np.inf),
    "ReduceProd": _product,
    "ReduceSum": total,
    "ReduceSumSquare": _squares,
}


def _declare(op: str, reduction: Reduction) -> None:
    @kernel(op)
    def reduce(attrs: Attributes, x: Array, axes: Array | None = None) -> Any:
        chosen = tuple(set(axes_in(x.ndim, () if axes is None else vector(axes))))
        if not chosen and not attrs.get("noop_with_empty_axes"):
            chosen = tuple(range(x.ndim))
        result = np.asarray(reduction(x, chosen))
        return result if attrs["keepdims"] else result.squeeze(chosen)


for _op, _reduction in _REDUCTIONS.items():
    _declare(_op, _reduction)


def _space(x: Array) -> Axes:
    require(x.ndim > 2 and x.size)
    return tuple(range(2, x.ndim))


@kernel("GlobalAveragePool")
def _global_average(attrs: Attributes, x: Array) -> Any:
    return mean(x, _space(x))


@kernel("GlobalMaxPool")
def _global_max(attrs: Attributes, x: Array) -> Any:
    unsure_if(lambda: x == -np.inf)  # The search starts from a finite value.
    return _REDUCTIONS["ReduceMax"](x, _space(x))


@kernel("GlobalLpPool")
def _global_norm(attrs: Attributes, x: Array) -> Any:
    return total(np.abs(x) ** attrs["p"], _space(x)) ** (1 / attrs["p"])


def _place(find: Callable[..., Any], attrs: Attributes, x: Array) -> Any:
    unsure_if(lambda: x != x)
    axis, keep = attrs["axis"], bool(attrs["keepdims"])
    require(x.ndim)
    if attrs.get("select_last_index"):
        return x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=keep)
    return find(x, axis, keepdims=keep)


kernel("ArgMax")(lambda attrs, x: _place(np.argmax, attrs, x))
kernel("ArgMin")(lambda attrs, x: _place(np.argmin, attrs, x))


def _running(combine: np.ufunc, attrs: Attributes, x: Array, axis: Array) -> Any:
    direction = -1 if attrs["reverse"] else 1
    terms = np.moveaxis(x, axis.item(), 0)[::direction]
    if attrs["exclusive"]:
        terms = np.concatenate([np.full_like(terms[:1], combine.identity), terms[:-1]])
    return np.moveaxis(combine.accumulate(terms, dtype=x.dtype)[::direction], 0, axis.item())


kernel("CumSum")(lambda attrs, x, axis: _running(np.add, attrs, x, axis))
kernel("CumProd")(lambda attrs, x, axis: _running(np.multiply, attrs, x, axis))
