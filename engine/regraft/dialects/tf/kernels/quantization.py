"""Turning quantized weights back into floats."""

from __future__ import annotations

from typing import Any

import numpy as np

from regraft.dialects.tf.kernels.floats import flush
from regraft.dialects.tf.kernels.registry import (
    SAME,
    Attributes,
    array_of,
    require,
    tensor_kernel,
    tensor_of,
)
from regraft.dialects.tf.kernels.types import FLOAT32, QUANTIZED, types
from regraft.ir.dtypes import F32
from regraft.ir.tensor import Tensor


@tensor_kernel("Dequantize", QUANTIZED - types("qint32"), FLOAT32, SAME)
def _dequantize(attrs: Attributes, x: Tensor, *ends: Tensor) -> list[Tensor]:
    axis, mode = attrs.get("axis", -1), attrs["mode"]
    require(attrs.get("dtype", F32) is F32 and axis >= -1)
    require(axis == -1 or mode != "MIN_FIRST")
    require(all(end.shape == (() if axis == -1 else (x.shape[axis],)) for end in ends))
    trailing = () if axis == -1 else (1,) * (len(x.shape) - 1 - axis)
    low, high = (flush(array_of(end)).reshape(end.size, *trailing) for end in ends)
    require(np.isfinite(high - low).all())

    codes = array_of(x).astype(np.float32).reshape(x.shape or 1)
    bounds = np.iinfo(x.dtype.numpy)
    first, last = np.float32(bounds.min), np.float32(bounds.max)
    if mode == "SCALED":
        step = high / last
        if first:
            step = np.maximum(low / (first + np.float32(attrs["narrow_range"])), step)
        values = codes * flush(step)
    else:
        step = flush((high - low) / (last - first))
        if mode == "MIN_FIRST":  # The range is moved so that zero falls on a code.
            start = np.where(low == high, low, _round_half_away(low / step) * step)
            values = (start - first * step) + codes * step
        else:
            require(mode == "MIN_COMBINED")
            values = (codes - first) * step + low
    return [tensor_of(flush(values).reshape(x.shape))]


def _round_half_away(x: Any) -> Any:
    return np.trunc(x.astype(np.float64) + np.copysign(0.5, x)).astype(x.dtype)
