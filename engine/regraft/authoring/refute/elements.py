"""The values that specimens are tried on. Each theme stresses another kind of mistake."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from random import Random
from typing import Any

import ml_dtypes
import numpy as np

from regraft.ir.dtypes import DType
from regraft.ir.tensor import Tensor

# `ordinary` and `positive` hold no zero, so that integers can be divided by them.
TAME = ("ordinary", "positive", "round", "wide")
AWKWARD = ("special", "extreme")
# Rules about scaling often ask for a power of two, and go wrong at the ends of the range.
OF_CONSTANTS = (*TAME, *AWKWARD, "binary")

_MOST_ELEMENTS = 4096
_ROUND = (0, 0, 1, 1, -1, 2, 2, -2, 3, 4, 6, 8)
_FRACTIONS = (-0.0, -0.0, 0.5, -0.5, 0.25, 1.5, 2.5)
_SPECIAL = (math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0)
_TEXTS = (b"", b"a", b"B", b"ab ", b"0")


def draw(rng: Random, dtype: DType, shape: Sequence[int], theme: str) -> Tensor:
    if not dtype.numpy_name:
        raise ValueError(f"there are no values of type {dtype}")
    if math.prod(max(size, 1) for size in shape) > _MOST_ELEMENTS:
        raise ValueError("a specimen must be small")
    element = _source(rng, dtype, theme)
    items = [element() for _ in range(math.prod(shape))]
    with np.errstate(all="ignore"):
        return Tensor.of(np.array(items, dtype.numpy).reshape(shape), dtype)


def _source(rng: Random, dtype: DType, theme: str) -> Callable[[], Any]:
    if dtype.kind == "bool":
        return lambda: rng.random() < 0.5
    if dtype.kind == "string":
        return lambda: rng.choice(_TEXTS)
    if dtype.kind == "complex":
        return lambda: complex(_float(rng, dtype, theme), _float(rng, dtype, theme))
    if dtype.kind == "float":
        return lambda: _float(rng, dtype, theme)
    bounds = np.iinfo(dtype.numpy)
    return lambda: _integer(rng, int(bounds.min), int(bounds.max), theme)


def _float(rng: Random, dtype: DType, theme: str) -> float:
    if theme == "round":
        return float(rng.choice(_ROUND + _FRACTIONS))
    if theme == "special" and rng.random() < 0.85:
        return rng.choice(_SPECIAL)
    sign = 1 if theme == "positive" or rng.random() < 0.5 else -1
    if theme == "binary":
        lowest, highest = limits_of(dtype).minexp, limits_of(dtype).maxexp - 1
        return sign * math.pow(
            2, rng.choice((lowest, highest, -1, 1, rng.randint(lowest, highest)))
        )
    if theme == "extreme" and rng.random() < 0.75:
        return sign * rng.choice(_extremes(dtype))
    return sign * math.pow(2, rng.uniform(-10, 10) if theme == "wide" else rng.uniform(-2.5, 2))


@cache
def _extremes(dtype: DType) -> tuple[float, ...]:
    """The ends of the range, a denormal, what overflows when squared, and where integers end."""
    info = limits_of(dtype)
    most, least, whole = float(info.max), float(info.tiny), 2 / float(info.eps)
    ends = (most, most / 2, 2 / least, least, least / 4)
    return (*ends, 2 * most**0.5, least**0.5 / 64, whole, whole - 1, 100)


@cache
def limits_of(dtype: DType) -> Any:
    """NumPy's `finfo`, of a float or of the parts of a complex number."""
    return ml_dtypes.finfo(dtype.numpy)


def _integer(rng: Random, low: int, high: int, theme: str) -> int:
    if theme == "round":
        number = rng.choice(_ROUND)
    elif theme == "special":
        number = rng.choice((low, high, 0, 1, -1, -1))
    elif theme == "extreme":
        number = rng.choice((low or 1, low + 1, high, high - 1, high // 2 + 1, 2, 3, -3))
    elif theme == "wide":
        number = rng.randint(low, high) >> rng.randrange(high.bit_length()) or 1
    else:
        number = rng.randint(1, 9) * (1 if theme == "positive" else rng.choice((1, -1)))
    return number if number >= low else -number
