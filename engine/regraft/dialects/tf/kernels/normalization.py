"""Softmax, and batch normalization as it is done in inference."""

from __future__ import annotations

import numpy as np

from regraft.dialects.tf.kernels.floats import (
    add,
    flush,
    is_narrow,
    like,
    multiply,
    precisely,
    rounded,
    subtract,
    widen,
)
from regraft.dialects.tf.kernels.registry import SAME, Attributes, kernel, require, unsure_if
from regraft.dialects.tf.kernels.types import FLOAT, FLOAT32, types
from regraft.ir.dtypes import Array

_STATISTICS = (FLOAT32, SAME, SAME, SAME)


def _shifted(logits: Array) -> Array:
    require(logits.ndim >= 1)
    # A narrow type's running sum is rounded at each step, in an order that varies.
    unsure_if(lambda: is_narrow(logits) and logits.shape[-1] > 2)
    logits = flush(logits)
    return subtract(logits, logits.max(-1, keepdims=True, initial=like(logits, -np.inf)))


@kernel("Softmax", FLOAT)
def _softmax(attrs: Attributes, logits: Array) -> Array:
    return precisely(lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True))(_shifted(logits))


@kernel("LogSoftmax", FLOAT)
def _log_softmax(attrs: Attributes, logits: Array) -> Array:
    shifted = _shifted(logits)
    total = precisely(lambda x: np.exp(x).sum(-1, keepdims=True))(shifted)
    return subtract(shifted, precisely(np.log)(total))


def _inverse_deviation(variance: Array, epsilon: float) -> Array:
    return precisely(lambda v: 1 / np.sqrt(v))(add(flush(variance), like(variance, epsilon)))


@kernel("FusedBatchNorm", FLOAT32, *_STATISTICS)
@kernel("FusedBatchNormV2", types("f16 bf16 f32"), *_STATISTICS)
def _fused_batch_norm(
    attrs: Attributes, x: Array, scale: Array, offset: Array, mean: Array, variance: Array
) -> list[Array]:
    data_format = attrs["data_format"]
    require(not attrs["is_training"] and x.ndim == len(data_format) and x.size)
    axis = data_format.index("C")
    image = np.moveaxis(widen(flush(x)), axis, -1)
    require(scale.shape == offset.shape == mean.shape == variance.shape == image.shape[-1:])
    factor = multiply(_inverse_deviation(variance, attrs["epsilon"]), flush(scale))
    y = add(multiply(subtract(image, flush(mean)), factor), flush(offset))
    return [np.moveaxis(rounded(y, x), -1, axis), mean, variance, mean, variance]


@kernel("FusedBatchNormV3", types("f16 bf16 f32"), *_STATISTICS)
def _fused_batch_norm_v3(attrs: Attributes, *inputs: Array) -> list[Array]:
    return [*_fused_batch_norm(attrs, *inputs), np.zeros((), np.float32)]


@kernel("BatchNormWithGlobalNormalization", types("f16 f32 f64"), SAME, SAME, SAME, SAME)
def _global_batch_norm(attrs: Attributes, x: Array, *statistics: Array) -> Array:
    require(x.ndim == 4 and all(array.shape == x.shape[-1:] for array in statistics))
    mean, variance, offset, scale = map(flush, statistics)
    factor = _inverse_deviation(variance, attrs["variance_epsilon"])
    if attrs["scale_after_normalization"]:
        factor = multiply(factor, scale)
    return add(multiply(subtract(flush(x), mean), factor), offset)
