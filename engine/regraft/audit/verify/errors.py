"""How far one answer is from another."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regraft.ir.dtypes import Array

TOLERANCE = 1e-4
_NARROW_TOLERANCES = {"float16": 1e-2, "bfloat16": 5e-2}  # a few units in their last place
_CHUNK = 2**20  # elements that are widened at a time


class Error(NamedTuple):
    absolute: float = 0.0  # the largest difference between two elements
    relative: float = 0.0  # that, as a share of the largest finite value that was expected
    tolerance: float = 0.0
    fault: str = ""  # what is wrong, where no number says it

    @property
    def is_acceptable(self) -> bool:
        return not self.fault and self.relative <= self.tolerance


def is_inexact(array: Array) -> bool:
    return "float" in array.dtype.name or array.dtype.kind == "c"


def measure(want: Array, got: Array, tolerance: float | None = None) -> Error:
    """Integers, truth values and strings must be equal; so must each NaN and each infinity."""
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return faulty(f"it is {_type(got)}, and was {_type(want)}")
    if not is_inexact(want):
        wrong = int(np.count_nonzero(want != got))
        return faulty(f"{wrong:,} of {want.size:,} elements differ") if wrong else Error()
    if tolerance is None:
        tolerance = _NARROW_TOLERANCES.get(want.dtype.name, TOLERANCE)
    scale, wrong = 0.0, 0
    for a, b in _widened(want, got):
        is_finite = np.isfinite(a)
        wrong += int(np.count_nonzero(~(is_finite & np.isfinite(b)) & ~_is_same(a, b)))
        scale = max(scale, float(np.abs(a[is_finite]).max(initial=0)))
    if wrong:
        return faulty(f"{wrong:,} of {want.size:,} elements differ in being NaN or infinite")
    absolute = largest_difference(want, got)
    return Error(absolute, absolute / scale if scale else math.inf if absolute else 0.0, tolerance)


def faulty(fault: str) -> Error:
    return Error(math.inf, math.inf, fault=fault)


def largest_difference(left: Array, right: Array) -> float:
    largest = 0.0
    for a, b in _widened(left, right):
        with np.errstate(all="ignore"):
            gaps = np.abs(a - b)[~_is_same(a, b)]
        largest = max(largest, float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0)))
    return largest


def _is_same(a: Array, b: Array) -> Array:
    same: Array = (a == b) | (np.isnan(a) & np.isnan(b))
    return same


def _widened(left: Array, right: Array) -> Iterator[tuple[Array, Array]]:
    wide = np.complex128 if left.dtype.kind == "c" else np.float64
    for start in range(0, left.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        with np.errstate(invalid="ignore"):  # A signalling NaN.
            pair = left.flat[part].astype(wide), right.flat[part].astype(wide)
        yield pair


def _type(array: Array) -> str:
    return f"{'string' if array.dtype.kind == 'O' else array.dtype.name}{list(array.shape)}"
