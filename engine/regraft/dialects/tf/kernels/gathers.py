"""Ops that read or write elements by index."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from regraft.dialects.tf.kernels.registry import KERNELS, SAME, check_types, kernel
from regraft.dialects.tf.kernels.types import ANY, INDEX, INT32, types
from regraft.ir.dtypes import Array
from regraft.ir.tensor import Tensor
from regraft.tensors.checks import axis_in, require
from regraft.tensors.kernels.evaluation import Attributes, array_of, reserve, tensor_of, unsure_if
from regraft.tensors.kernels.operands import require_within, scalar, vector, zeros

_GATHER_INDEX = INDEX | types("i16")
_INDEX_DEPTH = 7


@kernel("Gather", ANY, INDEX)
def _gather(attrs: Attributes, x: Array, indices: Array) -> Any:
    return _gather_v2({}, x, indices, np.array(0))


@kernel("GatherV2", ANY, _GATHER_INDEX, INDEX)
def _gather_v2(attrs: Attributes, x: Array, indices: Array, dimension: Array) -> Any:
    axis, batch = axis_in(scalar(dimension), x.ndim), attrs.get("batch_dims", 0)
    batch += indices.ndim if batch < 0 else 0
    require(0 <= batch <= min(axis, indices.ndim) and x.shape[:batch] == indices.shape[:batch])
    shape = (*x.shape[:axis], *indices.shape[batch:], *x.shape[axis + 1 :])
    reserve(shape, x)
    require_within(indices, x.shape[axis])  # TensorFlow does not look, if the result is empty.
    if 0 in shape:
        return np.empty(shape, x.dtype)
    if not batch:
        return x.take(indices, axis)
    count = math.prod(x.shape[:batch])
    rows = x.reshape(count, math.prod(x.shape[batch:axis]), x.shape[axis], -1)
    picked = rows[np.arange(count)[:, None], :, indices.reshape(count, -1)]
    return picked.swapaxes(1, 2).reshape(shape)


@kernel("GatherNd", ANY, _GATHER_INDEX)
def _gather_nd(attrs: Attributes, x: Array, indices: Array) -> Array:
    depth = indices.shape[-1]
    shape = (*indices.shape[:-1], *x.shape[depth:])
    reserve(shape, x)
    require(x.ndim >= 1 and (x.size or 0 in indices.shape[:-1]))
    rows, places = by_place(x, indices)
    return rows.take(places, 0).reshape(shape)


def by_place(x: Array, indices: Array) -> tuple[Array, Array]:
    """`x` with the axes that the last axis of `indices` spans made one, and the indices into it."""
    depth = indices.shape[-1]
    require(depth <= min(x.ndim, _INDEX_DEPTH))
    require_within(indices, x.shape[:depth])
    strides = np.array([math.prod(x.shape[at + 1 : depth]) for at in range(depth)], np.int64)
    return x.reshape(math.prod(x.shape[:depth]), *x.shape[depth:]), np.ravel(indices @ strides)


@kernel("TensorScatterUpdate", ANY, INDEX, ANY)
def _tensor_scatter_update(attrs: Attributes, x: Array, indices: Array, updates: Array) -> Array:
    require(x.dtype == updates.dtype and indices.ndim >= 2 and indices.shape[-1] and x.size)
    require(updates.shape == (*indices.shape[:-1], *x.shape[indices.shape[-1] :]))
    rows, places = by_place(x.copy(), indices)
    unsure_if(lambda: len(np.unique(places)) < len(places))  # Threads race for a repeated one.
    rows[places] = updates.reshape(len(places), *rows.shape[1:])
    return rows.reshape(x.shape)


@kernel("SparseToDense", INDEX, SAME, ANY, SAME)
def _sparse_to_dense(
    attrs: Attributes, indices: Array, shape: Array, values: Array, default: Array
) -> Array:
    require(indices.ndim <= 2 and default.ndim == 0)
    indices = indices if indices.ndim == 2 else indices.reshape(-1, 1)
    require(indices.shape[1] == shape.size > 0 and values.shape in ((), indices.shape[:1]))
    result = zeros(vector(shape), default)
    result[...] = default
    flat, places = by_place(result, indices)
    require(not attrs["validate_indices"] or (np.diff(places) > 0).all())
    flat[places] = values
    return result


@kernel("OneHot", INDEX | types("u8 i8"), INT32, ANY, SAME)
def _one_hot(attrs: Attributes, indices: Array, depth: Array, on: Array, off: Array) -> Array:
    axis, count = attrs["axis"], scalar(depth)
    require(-1 <= axis <= indices.ndim and on.ndim == off.ndim == 0)
    shape = (*indices.shape, count)
    reserve(shape)
    hot = indices[..., None] == np.arange(count) if indices.size else np.empty(shape, bool)
    return np.moveaxis(np.where(hot, on, off), -1, axis)


@kernel("DynamicPartition", ANY, INT32)
def _dynamic_partition(attrs: Attributes, x: Array, partitions: Array) -> list[Array]:
    require(x.shape[: partitions.ndim] == partitions.shape)
    require_within(partitions, attrs["num_partitions"])
    return [x[partitions == part] for part in range(attrs["num_partitions"])]


def _dynamic_stitch(attrs: Attributes, inputs: Sequence[Tensor]) -> list[Tensor]:
    count = len(inputs) // 2
    check_types((INT32, ...), inputs[:count])
    check_types((ANY, ...), inputs[count:])
    arrays = [array_of(tensor) for tensor in inputs]
    parts = list(zip(arrays[:count], arrays[count:], strict=True))
    row = arrays[count].shape[arrays[0].ndim :]
    length = max(int(indices.max(initial=-1)) for indices, _ in parts) + 1
    result = zeros((length, *row), arrays[count])
    written = np.zeros(length, bool)
    for indices, data in parts:
        require(data.shape == indices.shape + row)
        require_within(indices, length)
        result[indices.ravel()] = data.reshape(indices.size, *row)
        written[indices] = True
    require(written.all())  # The rest would be whatever the memory held.
    return [tensor_of(result)]


KERNELS["DynamicStitch"] = _dynamic_stitch
